/** Giving workers their tasks. */
import * as Effect from "effect/Effect";
import type { Pool } from "./core.ts";
import { addWorker, retire } from "./headcount.ts";
import type { Job } from "./job.ts";
import { startKeepAlive } from "./keep_alive.ts";
import type { Worker } from "./worker.ts";

/** Decides what a parked thread does next: run a task, leave, or idle. */
export function getTask(pool: Pool, worker: Worker): void {
  if (pool.fixtures.beforeExecute !== undefined && worker.hasHooks) {
    // The next task's hook would wait behind these, so the task is better off with another thread.
    worker.state = "inHooks";
    return;
  }
  if (worker.pinned.length > 0) return runTask(pool, worker, worker.pinned.shift()!);
  if (pool.ctl.workers > pool.settings.maxSize) return retire(pool, worker, "retired");
  if (worker.tasksRun >= pool.fixtures.maxTasksPerThread) {
    retire(pool, worker, "retired");
    if (pool.backlog.size > 0 || pool.ctl.workers < pool.leastThreads) addWorker(pool, pool.settings.maxSize);
    return;
  }
  const job = pool.backlog.size > 0 ? pool.backlog.poll() : undefined;
  if (job !== undefined) return runTask(pool, worker, job);
  worker.state = "idle";
  pool.idle.push(worker);
  watch(pool, worker);
  startKeepAlive(pool, worker);
}

/** Gives a job to a parked thread. */
export function runTask(pool: Pool, worker: Worker, job: Job): void {
  occupy(worker, job);
  const { beforeExecute } = pool.fixtures;
  if (beforeExecute === undefined) return handOff(pool, worker, job);
  worker.state = "inHooks";
  addHook(pool, worker, "beforeExecute", () => job.exit ? Effect.void : beforeExecute(job.task, worker.name));
}

/** Records that a job is with a worker's thread. */
export function occupy(worker: Worker, job: Job): void {
  worker.state = "busy";
  worker.job = job;
  job.state = "running";
  job.holder = worker;
  job.stopTimer();
}

/** Sends a worker's job to its thread. */
export function handOff(pool: Pool, worker: Worker, job: Job): void {
  const recall = worker.pinned.length > 0 || pool.ctl.workers > pool.settings.maxSize;
  worker.state = "busy";
  worker.thread!.handOff(job, pool.backlog.window?.head ?? 0, recall);
  watch(pool, worker);
}

/** Takes its job from a worker whose thread is done with it. The job must have settled. */
export function vacate(pool: Pool, worker: Worker): void {
  const job = worker.job!, { afterExecute } = pool.fixtures;
  worker.job = undefined;
  worker.stopLimits();
  pool.release(job);
  if (afterExecute !== undefined) addHook(pool, worker, "afterExecute", () => afterExecute(job.task, job.exit!));
}

function addHook(pool: Pool, worker: Worker, name: string, hook: () => Effect.Effect<void>): void {
  if (worker.hooks.push(pool.guard(name, hook)) === 1) pool.ctl.later(worker.wakeup.signal);
}

/** Asks a thread for its next reports. */
export function watch(pool: Pool, worker: Worker): void {
  // Half of the thread's share of the window, so that the host is back before the window runs dry.
  const share = worker.state === "busy" ? (pool.backlog.window?.size ?? 0) / (2 * pool.ctl.workers) : 0;
  worker.thread?.watch(worker.state === "idle" ? 0 : 1 + share);
}
