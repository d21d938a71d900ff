/** Running a worker's `beforeExecute` and `afterExecute` hooks. */
import * as Effect from "effect/Effect";
import type { Pool } from "./core.ts";
import { getTask, handOff, vacate } from "./dispatch.ts";
import { fork } from "./fibers.ts";
import { limitHook } from "./interruption.ts";
import type { Worker } from "./worker.ts";

/**
 * Runs the hooks that are due, in order, until one suspends. The worker's fiber is woken when that
 * one ends, and is free meanwhile: a slow hook must delay neither results nor the thread's replacement.
 */
export function runHooks(pool: Pool, worker: Worker): void {
  // The hook may cancel its own task before `fork` returns, and its fiber must be known by then.
  const next = Effect.withFiber((fiber) => {
    worker.hook = fiber;
    return worker.hooks.shift()!;
  });
  while (worker.hook === undefined && worker.hooks.length > 0) {
    const hook = fork(pool.context, next);
    if (pool.ctl.state === "STOP") limitHook(pool, worker);
    hook.addObserver(() => pool.ctl.decide(() => hookEnded(pool, worker)));
  }
}

/** After the last hook, the task that `beforeExecute` held back goes ahead, or the thread gets another. */
function hookEnded(pool: Pool, worker: Worker): void {
  worker.hook = undefined;
  pool.ctl.later(worker.wakeup.signal);
  if (worker.state !== "inHooks" || worker.hooks.length > 0) return;
  const { job } = worker;
  if (job !== undefined && job.exit === undefined) return handOff(pool, worker, job);
  if (job !== undefined) vacate(pool, worker);
  getTask(pool, worker);
}
