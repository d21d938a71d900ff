/** Submitting one task: `run`, `submit` and `execute`. */
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { nextTurn, turnIsOver } from "../channel/waiting.ts";
import type { Address } from "../definition.ts";
import { NotCloneable, TaskRejected } from "../errors.ts";
import type { Pool } from "./core.ts";
import { CANCELLED, Completion, type FutureStatus, isCancellation, statusOf } from "./future.ts";
import { abort } from "./interruption.ts";
import type { Job, JobExit, Owner } from "./job.ts";
import type { SubmitOptions } from "./options.ts";
import { readAllReports, readReports } from "./reports.ts";
import { type AnyTask, makeJob, submitAll, withdrawAll } from "./submission.ts";
import type { Terms } from "./terms.ts";
import { Worker } from "./worker.ts";

/**
 * Delivers a result now, or after the event loop's turn if that is due. Submitting reads reports, which
 * resumes fibers, which submit: with enough of them, that would otherwise go on for good.
 */
function deliverFairly(pool: Pool, { exit }: Job, deliver: () => void): void {
  if (exit!._tag === "Success" && turnIsOver(pool.submittedAt) && pool.factory.spawn !== "inline") nextTurn(deliver);
  else deliver();
}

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

/** The future of a job. With `logged`, nobody will hold it, so a failure is logged at once. */
class JobFuture extends Completion<unknown, unknown> implements Owner {
  readonly #pool: Pool;
  readonly #logged: boolean;
  /** Dropped on settling, so that a future that is kept does not keep the input. */
  #job: Job | undefined;
  #submitter: ((effect: Effect.Effect<JobFuture, unknown>) => void) | undefined;

  constructor(pool: Pool, logged: boolean, submitter: (effect: Effect.Effect<JobFuture, unknown>) => void) {
    super();
    this.#pool = pool;
    this.#logged = logged;
    this.#submitter = submitter;
  }

  accepted(job: Job): void {
    if (this.exit === undefined) this.#job = job;
    this.#answer(Effect.succeed(this));
  }

  settled(job: Job): void {
    deliverFairly(this.#pool, job, () => this.#deliver(job));
  }

  #deliver(job: Job): void {
    this.#job = undefined;
    if (this.#submitter !== undefined && wasRefused(job)) return this.#answer(job.exit as Exit.Exit<never, unknown>);
    const unseen = this.complete(job.exit!);
    if (unseen !== undefined) {
      const log = failureLog(this.#pool, job.definition, job.terms, unseen);
      if (this.#logged) log();
      else this.expectWaiter(this.#pool.unseen, log);
    }
    this.#answer(Effect.succeed(this));
  }

  protected locate(): FutureStatus {
    const job = this.#job!;
    this.#pool.ctl.decide(() => readAllReports(this.#pool));
    return job.exit !== undefined ? statusOf(job.exit) : job.hasStarted ? "running" : "queued";
  }

  protected cancelNow(interrupt: boolean): boolean {
    const pool = this.#pool, job = this.#job!;
    return pool.ctl.decide(() => {
      readAllReports(pool);
      return abort(pool, job, CANCELLED, "cancelled", interrupt);
    });
  }

  #answer(effect: Effect.Effect<JobFuture, unknown>): void {
    const submitter = this.#submitter;
    this.#submitter = undefined;
    submitter?.(effect);
  }
}

/** True if the submitter, rather than the future, is to get the job's error. */
function wasRefused({ state, exit }: Job): boolean {
  if ((state !== "new" && state !== "waiting") || isCancellation(exit!)) return false;
  const error = Cause.squash((exit as Exit.Failure<never, unknown>).cause);
  if (error instanceof TaskRejected) return error.reason !== "discarded";
  return error instanceof NotCloneable || Exit.hasDies(exit!);
}

/** Logs a job's failure when called. It holds neither the job nor its future. */
export function failureLog(pool: Pool, { name }: Address, { context }: Terms, cause: Cause.Cause<unknown>): () => void {
  return () => pool.log(Effect.logError(`Task ${JSON.stringify(name)} failed, and nothing awaited it`, cause), context);
}

/** Submits, and gives the future once the pool has accepted or dropped the task. */
export function submit(pool: Pool, task: AnyTask, options: SubmitOptions | undefined, logged: boolean): Effect.Effect<
  Completion<unknown, unknown>,
  unknown
> {
  return submitAndWait<JobFuture>(pool, task, options, (resume) => new JobFuture(pool, logged, resume));
}
