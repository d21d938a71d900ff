/** Adding workers and letting them go. */
import type { Pool } from "./core.ts";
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
