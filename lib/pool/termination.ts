/** From RUNNING to TERMINATED. */
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { TaskCancelled } from "../errors.ts";
import type { Task } from "../task.ts";
import { refuse } from "./admission.ts";
import { releaseCaller } from "./caller_runs.ts";
import type { Pool } from "./core.ts";
import { fork } from "./fibers.ts";
import { retire } from "./headcount.ts";
import { abortAll, interrupt, limitHook } from "./interruption.ts";
import type { Job } from "./job.ts";
import { readAllReports } from "./reports.ts";

/** Accepts nothing more. Jobs that wait for room were never accepted, so they are rejected. */
export function shutdown(pool: Pool): void {
  pool.advance("SHUTDOWN");
  for (let waiter = pool.waiters.poll(); waiter !== undefined; waiter = pool.waiters.poll()) {
    waiter.job.holder = undefined;
    refuse(pool, waiter.job, "shutdown");
  }
}

/** Empties the queue and interrupts the rest. Returns the tasks that were queued, and how many were interrupted. */
export function shutdownNow(pool: Pool): { readonly queued: Array<Task>; readonly interrupted: number } {
  pool.advance("STOP");
  shutdown(pool);
  // Threads stop claiming first, so that what is handed back is the queue's whole tail.
  for (const worker of pool.workers) worker.thread?.recall();
  const stopped = Exit.fail(new TaskCancelled({ message: `Pool ${pool.label} was stopped by shutdownNow` }));
  const unclaimed: Array<Job> = [];
  for (let job = pool.backlog.poll(); job !== undefined; job = pool.backlog.poll()) {
    unclaimed.push(job);
    pool.settle(job, stopped, "cancelled");
  }
  const pinned = pool.workers.flatMap((worker) => worker.pinned);
  abortAll(pool, pinned, () => stopped, "cancelled");
  readAllReports(pool);

  const held = pool.workers.flatMap((worker) => worker.jobs);
  const running = [...pool.backlog.jobs(), ...held].filter((job) => job.exit === undefined);
  abortAll(pool, running, () => stopped, "cancelled");
  for (const worker of pool.workers) {
    if (worker.state === "busy") worker.thread!.interrupt("all");
    interrupt(pool, worker);
    pool.ctl.later(() => limitHook(pool, worker));
  }
  return { queued: unclaimed.map((job) => job.asSubmitted()), interrupted: pinned.length + running.length };
}

/** After shutdown: sends spare threads away, and terminates once nothing is left. */
export function tryTerminate(pool: Pool): void {
  if (pool.backlog.size > 0 || pool.ctl.hasReached("TIDYING")) return;
  for (const worker of pool.workers) {
    const spare = worker.state === "idle" || (worker.state === "starting" && worker.pinned.length === 0);
    if (spare) retire(pool, worker, "retired");
  }
  if (pool.usableThreads > 0 || pool.workers.length > 0) return;

  for (; pool.strays.counted > 0; pool.strays.counted--) pool.ctl.count(-1);
  pool.advance("TIDYING");
  const tidy = Effect.andThen(
    Effect.promise(() => releaseCaller(pool)),
    pool.guard("terminated", () => pool.fixtures.terminated ?? Effect.void),
  );
  const finish = (): void => {
    pool.unseen.logAll();
    pool.advance("TERMINATED");
    pool.ctl.later(() => Deferred.doneUnsafe(pool.terminated, Exit.void));
  };
  pool.ctl.later(() => fork(pool.context, tidy).addObserver(() => pool.ctl.decide(finish)));
}
