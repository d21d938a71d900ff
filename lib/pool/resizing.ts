/** Changing a running pool's size and settings. */
import * as Effect from "effect/Effect";
import type { StartFailed } from "../errors.ts";
import { Validator } from "../validate.ts";
import type { Pool } from "./core.ts";
import { addWorker, retire } from "./headcount.ts";
import { startKeepAlive } from "./keep_alive.ts";
import type { PoolSettings } from "./options.ts";
import { readAllReports } from "./reports.ts";
import { checkSettings } from "./settings.ts";

const check = new Validator("reconfigure pool");

/** Applies all of the changes, or throws `InvalidConfig` and applies none. */
export function reconfigure(pool: Pool, changes: Partial<PoolSettings> & { readonly capacity?: number }): void {
  const before = pool.settings, after = checkSettings(check, changes, before), { queue } = pool.backlog;
  check.options(changes, ["capacity"]);
  if (changes.capacity !== undefined) {
    if (queue.capacity === 0 || queue.capacity === Infinity) {
      check.refuse("capacity", "be left out unless the queue is bounded", changes.capacity);
    }
    queue.capacity = check.integer("capacity", changes.capacity, 1);
  }
  readAllReports(pool);
  pool.settings = after;
  warnIfMaxIsUnreachable(pool);

  while (pool.ctl.workers > after.maxSize && pool.idle.length > 0) retire(pool, pool.idle[0], "retired");
  // Whichever thread ends its task first must leave, so none may claim another.
  if (pool.ctl.workers > after.maxSize) pool.workers.forEach((worker) => worker.thread?.recall());

  const sooner = after.keepAlive < before.keepAlive || (after.allowCoreTimeout && !before.allowCoreTimeout);
  if (sooner || (changes.coreSize !== undefined && pool.ctl.workers > after.coreSize)) {
    for (const worker of [...pool.idle]) {
      worker.cancelKeepAlive?.();
      worker.cancelKeepAlive = undefined;
      startKeepAlive(pool, worker);
    }
  }

  const eager = after.growth === "threadsFirst";
  let wanted = eager ? queue.size : Math.min(after.coreSize - before.coreSize, queue.size);
  while (wanted-- > 0 && addWorker(pool, eager ? after.maxSize : after.coreSize) !== undefined);
}

/** Warns, once, of the trap that Java leaves silent: a queue that never fills never adds a thread above core. */
export function warnIfMaxIsUnreachable(pool: Pool): void {
  const { coreSize, maxSize, growth } = pool.settings;
  if (growth !== "queueFirst" || pool.backlog.queue.capacity < Infinity || maxSize <= Math.max(coreSize, 1)) return;
  const remedy = `Bound the queue, or set growth: "threadsFirst".`;
  pool.warnOnce("maxSize", `will never reach its maxSize of ${maxSize}, as its queue is unbounded. ${remedy}`);
}

/** Starts up to `most` core threads, and succeeds with their number once they are ready. */
export function prestart(pool: Pool, most: number): Effect.Effect<number, StartFailed> {
  return Effect.callback((resume) =>
    pool.ctl.decide(() => {
      let started = 0, ready = 0;
      while (started < most) {
        const worker = addWorker(pool, pool.settings.coreSize);
        if (worker === undefined) break;
        started++;
        worker.onStarted = (failure) => {
          if (failure !== undefined) resume(Effect.fail(failure));
          else if (++ready === started) resume(Effect.succeed(started));
        };
      }
      if (started === 0) resume(Effect.succeed(0));
    })
  );
}
