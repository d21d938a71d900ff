/** Retiring threads that have idled for `keepAlive`. */
import type { Pool } from "./core.ts";
import { retire } from "./headcount.ts";
import type { Worker } from "./worker.ts";

/** Starts an idle worker's keep-alive from zero, if the pool could do without it. */
export function startKeepAlive(pool: Pool, worker: Worker): void {
  worker.expiresAt = Infinity;
  if (pool.ctl.workers <= pool.leastThreads) return;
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
    else if (pool.ctl.workers > pool.leastThreads) retire(pool, worker, "retired");
  };
  worker.cancelKeepAlive = pool.timers.after(millis, () => pool.ctl.decide(expire), false);
}
