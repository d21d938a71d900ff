/** Submitting one task: `run`, `submit` and `execute`. */
import * as Effect from "effect/Effect";
import type { Pool } from "./core.ts";
import type { Job, JobExit, Owner } from "./job.ts";
import { JobFuture } from "./job_future.ts";
import type { SubmitOptions } from "./options.ts";
import { readReports } from "./reports.ts";
import { type AnyTask, deliverFairly, makeJob, submitAll, withdrawAll } from "./submission.ts";
import { Worker } from "./worker.ts";

/** Submits a job for the current fiber, which sleeps until `owner` resumes it. Interrupting it cancels the job. */
function submitAndWait<A>(
  pool: Pool,
  task: AnyTask,
  options: SubmitOptions | undefined,
  owner: (resume: (effect: Effect.Effect<A, unknown>) => void) => Owner,
): Effect.Effect<A, unknown> {
  return Effect.withFiber(({ context }) =>
    Effect.callback<A, unknown>((resume) => {
      const jobs = [makeJob(pool, task, pool.terms.make(context, options, "plain"), owner(resume))];
      submitAll(pool, jobs);
      // The result of a tiny task can be had for less than it costs to suspend the fiber.
      const { holder, owner: waiting } = jobs[0];
      if (waiting instanceof Caller && holder instanceof Worker && holder.thread?.awaitBriefly()) {
        pool.ctl.decide(() => readReports(pool, holder));
      }
      return Effect.sync(() => withdrawAll(pool, jobs));
    })
  );
}

class Caller implements Owner {
  readonly #pool: Pool;
  readonly #resume: (exit: JobExit) => void;

  constructor(pool: Pool, resume: (exit: JobExit) => void) {
    this.#pool = pool;
    this.#resume = resume;
  }

  settled(job: Job): void {
    deliverFairly(this.#pool, job, () => this.#resume(job.exit!));
  }
}

/** Submits and waits. */
export function run(pool: Pool, task: AnyTask, options?: SubmitOptions): Effect.Effect<unknown, unknown> {
  return submitAndWait(pool, task, options, (resume) => new Caller(pool, resume));
}

/** Submits, and gives the future once the pool has accepted or dropped the task. */
export function submit(
  pool: Pool,
  task: AnyTask,
  options: SubmitOptions | undefined,
  logged: boolean,
): Effect.Effect<JobFuture, unknown> {
  return submitAndWait<JobFuture>(pool, task, options, (resume) => new JobFuture(pool, logged, resume));
}
