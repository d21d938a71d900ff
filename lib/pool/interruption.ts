/** Settling a job before its thread does, and getting the thread back. */
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { TaskTimedOut } from "../errors.ts";
import type { Pool, Tally } from "./core.ts";
import { retire } from "./headcount.ts";
import type { Job, JobExit } from "./job.ts";
import { realTimer } from "./timers.ts";
import type { Worker } from "./worker.ts";

/** Takes a job from wherever it is and settles it. False if it had settled already. */
export function abort(pool: Pool, job: Job, exit: JobExit, tally: Tally, interrupt = true): boolean {
  if (job.exit !== undefined) return false;
  if (job.state === "queued" && !pool.backlog.takeBack(job)) {
    pool.backlog.queue.remove(job);
    if (interrupt) job.state = "overtaken";
    job.stopTimer();
  }
  job.holder?.withdraw(job, interrupt);
  pool.settle(job, exit, tally);
  return true;
}

/** Aborts many jobs. Those that wait go first, or the threads of the others would claim them. */
export function abortAll(pool: Pool, jobs: ReadonlyArray<Job>, exitOf: (job: Job) => JobExit, tally: Tally): void {
  for (const started of [false, true]) {
    for (const job of jobs) {
      if (job.exit === undefined && job.hasStarted === started) abort(pool, job, exitOf(job), tally);
    }
  }
}

/** Starts the limit on a job's waiting. */
export function limitWaiting(pool: Pool, job: Job): void {
  const limit = job.terms.queueTimeout;
  if (limit === Infinity || job.hasStarted || job.exit !== undefined) return;
  job.cancelTimer = pool.timers.after(limit, () =>
    pool.ctl.decide(() => {
      // A job that a thread has claimed is no longer waiting, though its report may not say so yet.
      if (job.state === "queued" && !pool.backlog.takeBack(job)) return;
      job.holder?.withdraw(job, true);
      const message = `Task ${job.label} waited for more than ${limit} ms`;
      pool.fail(job, new TaskTimedOut({ phase: "queued", message }));
    }));
}

/** Starts the limit on a job's running, from zero. */
export function limitRunning(pool: Pool, job: Job, worker?: Worker): void {
  const limit = job.terms.timeout;
  if (limit === Infinity) return;
  job.stopTimer();
  job.cancelTimer = pool.timers.after(limit, () =>
    pool.ctl.decide(() => {
      worker?.thread?.read(worker);
      const error = new TaskTimedOut({ phase: "running", message: `Task ${job.label} ran for more than ${limit} ms` });
      // A task that was cancelled without interruption has settled, but its limit still holds.
      if (!abort(pool, job, Exit.fail(error), "failed")) job.holder?.withdraw(job, true);
    }));
}

/** Interrupts a worker's task, and starts the grace after which its thread is stopped. */
export function interrupt(pool: Pool, worker: Worker): void {
  if (worker.state === "inHooks") {
    const hook = worker.job !== undefined && worker.hooks.length === 0 ? worker.hook : undefined;
    return pool.ctl.later(() => hook?.interruptUnsafe());
  }
  if (worker.state !== "busy" || worker.cancelGrace !== undefined) return;
  worker.thread!.interrupt("current");
  startGrace(pool, worker, "interruptGrace");
}

/** After `shutdownNow`: interrupts the running hook if it outlasts the grace, so that termination does not hang on it. */
export function limitHook(pool: Pool, worker: Worker): void {
  const { hook } = worker;
  if (hook === undefined || hook.pollUnsafe() !== undefined) return;
  if (worker.hooksAreOverdue) return hook.interruptUnsafe();
  hook.addObserver(realTimer(pool.fixtures.interruptGrace, () => {
    worker.hooksAreOverdue = true;
    hook.interruptUnsafe();
  }));
}

function startGrace(pool: Pool, worker: Worker, grace: "interruptGrace" | "cleanupGrace"): void {
  const job = worker.job!, thread = worker.thread!;
  worker.cancelGrace = realTimer(pool.fixtures[grace], () =>
    pool.ctl.decide(() => {
      thread.read(worker);
      if (worker.job !== job || worker.isLeaving) return;
      if (worker.cancelStartLimit !== undefined) {
        // Loading has its own limit, and other tasks will need the module. Only a shutdown cuts it short.
        if (pool.ctl.state !== "RUNNING" && thread.condemn("loading")) return retire(pool, worker, "stalled");
        return startGrace(pool, worker, "interruptGrace");
      }
      if (grace === "interruptGrace" && thread.answered) return startGrace(pool, worker, "cleanupGrace");
      // If the thread wins, its report is on the way.
      if (!thread.condemn("running")) return startGrace(pool, worker, "interruptGrace");
      thread.stop();
      retire(pool, worker, "condemned");
      const reason = `task ${job.label} was still running after its ${grace} of ${pool.fixtures[grace]} ms`;
      pool.log(Effect.logWarning(`Stopping thread ${worker.label}: ${reason}`));
    }));
}
