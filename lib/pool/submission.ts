/** What every way of submitting shares: making a job, sending it in, and delivering or cancelling it. */
import { Payload } from "../channel/codec/payload.ts";
import { nextTurn, turnIsOver } from "../channel/waiting.ts";
import { Call } from "../definition.ts";
import type { NotCloneable } from "../errors.ts";
import type { Task } from "../task.ts";
import { nothing } from "../thread/outcome.ts";
import { execute } from "./admission.ts";
import type { Pool } from "./core.ts";
import { CANCELLED } from "./future.ts";
import { abort, abortAll } from "./interruption.ts";
import { copyInput, Job, type Owner } from "./job.ts";
import { readAllReports } from "./reports.ts";
import type { Terms } from "./terms.ts";

const SUBMISSIONS_PER_READ = 128;

/** A task of either kind. */
export type AnyTask = Pick<Task, "name" | "input">;

/** Makes a job, reading its input. That can run users' getters, so it is no part of a decision. */
export function makeJob(pool: Pool, task: AnyTask, terms: Terms, owner: Owner): Job {
  const definition = Call.definitionOf(task), input = copyInput(task, terms);
  if (!(input instanceof Payload)) {
    return Object.assign(new RefusedJob(definition, nothing(), terms, owner), { refusal: input });
  }
  const job = new Job(definition, input, terms, owner);
  if (pool.showsTasks) job.original = task as Task;
  return job;
}

/** A job whose input cannot cross. It fails when it is submitted, so that its owner hears of it as of any other. */
class RefusedJob extends Job {
  refusal: NotCloneable | undefined;
}

/** Submits jobs in order, in one decision. The bulk calls and the scheduler come in this way, on patient terms. */
export function submitAll(pool: Pool, jobs: ReadonlyArray<Job>): void {
  const now = pool.submittedAt = performance.now();
  pool.ctl.decide(() => {
    for (const job of jobs) {
      if (job.exit !== undefined) continue; // It was cancelled on its way here.
      if (job instanceof RefusedJob) pool.fail(job, job.refusal);
      else execute(pool, job, now);
    }
    if (pool.submissions - pool.submissionsAtRead < SUBMISSIONS_PER_READ) return;
    // A submitter that never yields must not leave threads parked, for want of reading that they are.
    pool.backlog.mirror();
    readAllReports(pool);
  });
}

/**
 * Delivers a result now, or after the event loop's turn if that is due. Submitting reads reports, which
 * resumes fibers, which submit: with enough of them, that would otherwise go on for good.
 */
export function deliverFairly(pool: Pool, { exit }: Job, deliver: () => void): void {
  if (exit!._tag === "Success" && turnIsOver(pool.submittedAt) && pool.factory.spawn !== "inline") nextTurn(deliver);
  else deliver();
}

/** Cancels a job. False if it had ended. */
export function cancel(pool: Pool, job: Job, interrupt: boolean): boolean {
  return pool.ctl.decide(() => {
    readAllReports(pool);
    return abort(pool, job, CANCELLED, "cancelled", interrupt);
  });
}

/** Cancels those of the jobs that have not ended, with interruption. */
export function withdrawAll(pool: Pool, jobs: ReadonlyArray<Job>): void {
  pool.ctl.decide(() => {
    readAllReports(pool);
    abortAll(pool, jobs, () => CANCELLED, "cancelled");
  });
}
