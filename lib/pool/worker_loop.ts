/** The fiber that runs each thread. */
import type * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import type * as Scope from "effect/Scope";
import { StartFailed } from "../errors.ts";
import type { Pool } from "./core.ts";
import { vacate, watch } from "./dispatch.ts";
import { fork, repeatWhile } from "./fibers.ts";
import { addWorker, replace, retire, uncount } from "./headcount.ts";
import { runHooks } from "./hooks.ts";
import { abortAll, interrupt } from "./interruption.ts";
import { hear, readReports } from "./reports.ts";
import { type Departure, endThread, startThread } from "./thread_life.ts";
import { type Cancel, realTimer } from "./timers.ts";
import { Worker } from "./worker.ts";

/** With this many hooks behind, a thread's reports are left unread, which in time holds the thread back. */
const MAX_PENDING_HOOKS = 1024;
/** Unless one hook takes this long: it may be waiting for a task of this very thread. */
const STUCK_HOOK_MILLIS = 100;

/** Makes a worker, and starts its fiber in `scope` once the current decision is complete. */
export function launchWorker(pool: Pool, scope: Scope.Scope, name: string, id: number): Worker {
  const worker = new Worker(name, id, {
    hear: (worker, report) => hear(pool, worker, report),
    interrupt: (worker) => interrupt(pool, worker),
  });
  pool.ctl.later(() => Fiber.runIn(fork(pool.context, runWorker(pool, worker)), scope));
  return worker;
}

/**
 * Owns one thread from start to end. Each round waits for the thread, then reads a batch of its
 * reports. That settles their futures and, if the thread has parked, gets it a task, lets it idle
 * or retires it. The hooks that fall due come last.
 */
function runWorker(pool: Pool, worker: Worker): Effect.Effect<void> {
  const wake = (): void => {
    if (worker.stray?.ended === undefined) worker.wakeup.signal();
    else pool.ctl.decide(() => processStrayExit(pool, worker));
  };
  let cancelPause: Cancel | undefined;
  const awaitReports = Effect.suspend(() => {
    if (worker.hooks.length < MAX_PENDING_HOOKS) watch(pool, worker);
    else cancelPause = realTimer(STUCK_HOOK_MILLIS, () => watch(pool, worker));
    return worker.wakeup.await;
  });
  const round = Effect.map(awaitReports, () => {
    cancelPause?.();
    // A hook's end wakes the fiber too, and leaves the reports alone while many more hooks are behind.
    if (worker.hook !== undefined || worker.hooks.length < MAX_PENDING_HOOKS) {
      pool.ctl.decide(() => readReports(pool, worker));
    }
    if (worker.hooks.length > 0) runHooks(pool, worker);
  });
  const lastHooks = Effect.suspend(() => {
    runHooks(pool, worker);
    return worker.hasHooks ? worker.wakeup.await : Effect.void;
  });

  const release = Effect.gen(function* () {
    const departure = yield* endThread(pool, worker);
    pool.ctl.decide(() => processWorkerExit(pool, worker, departure));
    yield* repeatWhile(() => worker.hasHooks, lastHooks);
    pool.ctl.decide(() => pool.workers.splice(pool.workers.indexOf(worker), 1));
  });
  const loop = Effect.catchCause(
    repeatWhile(() => !worker.isLeaving, round),
    (cause) => Effect.sync(() => breakDown(pool, worker, cause)),
  );
  return Effect.acquireUseRelease(startThread(pool, worker, wake), () => loop, () => release);
}

/** A decision threw, as a faulty custom queue can make it. The worker's jobs get the defect, and its thread goes. */
function breakDown(pool: Pool, worker: Worker, cause: Cause.Cause<never>): void {
  pool.log(Effect.logFatal(`The loop of thread ${worker.label} failed`, cause));
  pool.ctl.decide(() => {
    if (!worker.isLeaving) retire(pool, worker, "stalled");
    abortAll(pool, worker.jobs, () => Exit.failCause(cause), "failed");
  });
}

/** Accounts for a thread that has gone, or been given up on. */
function processWorkerExit(pool: Pool, worker: Worker, departure: Departure): void {
  const { name: thread, onStarted } = worker, { strays } = pool;
  if (worker.state === "retired" && !worker.wasReady) pool.ctl.later(() => onStarted?.());
  if (worker.job !== undefined) vacate(pool, worker);
  if (departure === "abandoned") worker.stray = worker.thread;
  worker.thread = undefined;

  if (departure === "abandoned") {
    pool.counts.abandonedThreads++;
    pool.emit({ _tag: "ThreadAbandoned", thread });
    pool.log(Effect.logError(`Abandoned thread ${worker.label}: it could not be stopped, and may run on`));
    // Past this many, each one keeps its place, or runaway tasks could add threads without end.
    if (++strays.running > pool.settings.maxSize && worker.counted) {
      strays.counted++;
      worker.counted = false;
    }
  } else if (departure === "stopped" || worker.state === "stalled") {
    pool.counts.stoppedThreads++;
    pool.emit({ _tag: "ThreadStopped", thread });
  } else if (worker.state === "retired" && worker.wasReady) pool.emit({ _tag: "ThreadRetired", thread });

  const lost = worker.counted && worker.wasReady;
  uncount(pool, worker);
  if (lost) replace(pool, worker);
  else if (worker.pinned.length > 0) {
    const error = new StartFailed({ message: `Thread ${worker.label} was abandoned, and not replaced` });
    abortAll(pool, [...worker.pinned], () => Exit.fail(error), "failed");
  }
}

/** Accounts for an abandoned thread that has ended after all. */
function processStrayExit(pool: Pool, worker: Worker): void {
  worker.stray = undefined;
  pool.strays.running--;
  if (pool.strays.counted === 0) return;
  pool.strays.counted--;
  pool.ctl.count(-1);
  addWorker(pool, pool.settings.coreSize);
}
