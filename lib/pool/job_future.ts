import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type { Address } from "../definition.ts";
import { NotCloneable, TaskRejected } from "../errors.ts";
import type { Pool } from "./core.ts";
import { Completion, type FutureStatus, isCancellation, statusOf } from "./future.ts";
import type { Job, Owner } from "./job.ts";
import { readAllReports } from "./reports.ts";
import { cancel, deliverFairly } from "./submission.ts";
import type { Terms } from "./terms.ts";

/** The future of a job. With `logged`, nobody will hold it, so a failure is logged at once. */
export class JobFuture extends Completion<unknown, unknown> implements Owner {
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
    return cancel(this.#pool, this.#job!, interrupt);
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
