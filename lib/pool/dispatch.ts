/** Adding workers, giving them tasks, and letting them go. */
import * as Effect from "effect/Effect";
import type { Pool } from "./core.ts";
import type { Job } from "./job.ts";
import type { Farewell, Worker } from "./worker.ts";

/** Starts a worker if the pool has fewer than `limit`. After `shutdown` it does so only for a queue to empty. */
export function addWorker(pool: Pool, limit: number): Worker | undefined {
  const { state, workers } = pool.ctl;
  const wanted = state === "RUNNING" || (state === "SHUTDOWN" && pool.backlog.size > 0);
  return wanted && workers < limit ? startWorker(pool) : undefined;
}

function startWorker(pool: Pool): Worker {
  const ids = new Set(pool.workers.map((worker) => worker.id));
  let id = 0;
  while (ids.has(id)) id++;
  const worker = pool.launch(pool, `${pool.fixtures.name}-thread-${++pool.threadsStarted}`, id);
  pool.workers.push(worker);
  pool.ctl.count(1);
  pool.largestPoolSize = Math.max(pool.largestPoolSize, pool.ctl.workers);
  return worker;
}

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
    if (pool.backlog.size > 0 || pool.ctl.workers < coreFloor(pool)) addWorker(pool, pool.settings.maxSize);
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
  if (worker.hooks.push(guardHook(pool, name, hook)) === 1) pool.ctl.later(worker.wakeup.signal);
}

/** A user's hook, whose failure is logged and goes no further. */
export function guardHook(pool: Pool, name: string, hook: () => Effect.Effect<void>): Effect.Effect<void> {
  return Effect.catchCause(
    Effect.suspend(hook),
    (cause) => Effect.sync(() => pool.log(Effect.logError(`The ${name} hook failed`, cause))),
  );
}

/** Asks a thread for its next reports. */
export function watch(pool: Pool, worker: Worker): void {
  // Half of the thread's share of the window, so that the host is back before the window runs dry.
  const share = worker.state === "busy" ? (pool.backlog.window?.size ?? 0) / (2 * pool.ctl.workers) : 0;
  worker.thread?.watch(worker.state === "idle" ? 0 : 1 + share);
}

/** Starts an idle worker's keep-alive from zero, if the pool could do without it. */
export function startKeepAlive(pool: Pool, worker: Worker): void {
  worker.expiresAt = Infinity;
  if (pool.ctl.workers <= coreFloor(pool)) return;
  if (pool.settings.keepAlive === 0) return retire(pool, worker, "retired");
  worker.expiresAt = pool.timers.now() + pool.settings.keepAlive;
  // A timer from an earlier idle spell serves again, so that a busy thread does not set one per task.
  if (worker.cancelKeepAlive === undefined) armKeepAlive(pool, worker, pool.settings.keepAlive);
}

function armKeepAlive(pool: Pool, worker: Worker, millis: number): void {
  const expire = (): void => {
    worker.cancelKeepAlive = undefined;
    if (worker.state !== "idle" || worker.expiresAt === Infinity) return;
    const left = worker.expiresAt - pool.timers.now();
    if (left > 0.001) armKeepAlive(pool, worker, left);
    else if (pool.ctl.workers > coreFloor(pool)) retire(pool, worker, "retired");
  };
  worker.cancelKeepAlive = pool.timers.after(millis, () => pool.ctl.decide(expire), false);
}

function coreFloor({ settings }: Pool): number {
  return settings.allowCoreTimeout ? 0 : settings.coreSize;
}

/** Ends a worker's loop. A thread that is parked or dead stops counting now; any other, once it has gone. */
export function retire(pool: Pool, worker: Worker, farewell: Farewell): void {
  if (worker.state === "idle") pool.idle.splice(pool.idle.lastIndexOf(worker), 1);
  worker.state = farewell;
  worker.stopLimits();
  worker.cancelKeepAlive?.();
  if (farewell === "retired" || farewell === "dead") uncount(pool, worker);
  pool.ctl.later(worker.wakeup.signal);
}

/** Takes a worker out of the ctl's count. */
export function uncount(pool: Pool, worker: Worker): void {
  if (worker.counted) pool.ctl.count(-1);
  worker.counted = false;
}

/** Starts a thread in place of one that was lost, and gives it the jobs that were pinned to that one. */
export function replace(pool: Pool, lost: Worker): void {
  if (lost.pinned.length === 0) return void addWorker(pool, pool.settings.maxSize);
  const worker = startWorker(pool);
  for (const job of lost.pinned.splice(0)) worker.pin(job);
}
