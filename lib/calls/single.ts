/** Submitting one task: `run`, `submit` and `execute`. */
import * as Effect from "effect/Effect";
import type * as Exit from "effect/Exit";
import { type CancelOptions, Completion, type FutureStatus, isFailure, statusOf } from "../lifecycle/future.ts";
import type { AnyTask } from "../lifecycle/input.ts";
import type { SubmitOptions } from "../lifecycle/submission.ts";
import { logUnseen } from "../lifecycle/unseen.ts";
import { type Resume, suspend } from "../platform/effect/fibers.ts";
import type { Executor } from "../pool/executor.ts";
import type { Job, Owner } from "../pool/job.ts";
import { Validator } from "../validate.ts";
import { failureLogOf, leave, makeJob, submissionOf } from "./jobs.ts";

const check = new Validator("wait for a task to stop");

/** Submits and waits. Interrupting the fiber cancels the job. */
export function run(pool: Executor, task: AnyTask, options?: SubmitOptions): Effect.Effect<unknown, unknown> {
  return suspend((resume, { context }) => {
    const job = makeJob(pool, task, submissionOf(context, options, "single"), new WaitingFiber(resume));
    pool.submit([job]);
    pool.awaitBriefly(job);
    return () => leave(pool, [job]);
  });
}

/** Submits, and answers once the pool has accepted or dropped the task: with its future, unless a failure is `logged`. */
export function submit(
  pool: Executor,
  task: AnyTask,
  options: SubmitOptions | undefined,
  logged: boolean,
): Effect.Effect<JobFuture | void, unknown> {
  return suspend((resume, { context }) => {
    const future = new JobFuture(pool, logged, resume);
    const job = makeJob(pool, task, submissionOf(context, options, "single"), future);
    pool.submit([job]);
    // Even once it has been answered, the fiber may wait for the event loop's turn, and be interrupted meanwhile.
    return () => pool.cancel(job, {});
  });
}

class WaitingFiber implements Owner {
  readonly #resume: Resume;

  constructor(resume: Resume) {
    this.#resume = resume;
  }

  settled(job: Job): void {
    this.#resume(job.exit!);
  }
}

/** The future of a job. It is also the job's owner, which keeps a million of them small. */
class JobFuture extends Completion implements Owner {
  readonly #pool: Executor;
  readonly #logged: boolean;
  /** Dropped once it has stopped, so that a future that is kept does not keep the input. */
  #job: Job | undefined;
  /** The fiber that waits for the pool's answer. */
  #submitter: Resume<JobFuture | void> | undefined;
  /** Each with whether it is in a hurry. */
  #stopWaiters: Map<Resume<void, never>, boolean> | undefined;

  constructor(pool: Executor, logged: boolean, submitter: Resume<JobFuture | void>) {
    super();
    this.#pool = pool;
    this.#logged = logged;
    this.#submitter = submitter;
  }

  get awaitsStop(): boolean {
    return [...this.#stopWaiters?.values() ?? []].includes(true);
  }

  stopped(options?: { readonly hurry?: boolean }): Effect.Effect<void> {
    return suspend((resume) => {
      check.options(options, ["hurry"]);
      if (this.exit !== undefined && this.#job === undefined) return resume(Effect.void);
      const waiters = this.#stopWaiters ??= new Map();
      waiters.set(resume, options?.hurry ?? false);
      return () => waiters.delete(resume);
    });
  }

  accepted(job: Job): void {
    if (this.exit === undefined) this.#job = job;
    this.#answer();
  }

  refused(job: Job): void {
    this.#answer(job.exit as Exit.Exit<never, unknown>);
  }

  settled(job: Job): void {
    const exit = job.exit!;
    this.#job = job;
    if (!isFailure(exit)) this.complete(exit);
    else {
      const log = failureLogOf(this.#pool, job);
      if (this.#logged) logUnseen(log, exit.cause);
      this.complete(exit, this.#logged ? undefined : this.#pool.parts.unseen, log);
    }
    if (!job.mayBeRunning) this.released();
    this.#answer();
  }

  released(): void {
    if (this.exit === undefined) return;
    const waiters = this.#stopWaiters;
    this.#job = this.#stopWaiters = undefined;
    waiters?.forEach((_, resume) => resume(Effect.void));
  }

  protected locate(): Effect.Effect<FutureStatus> {
    const job = this.#job!;
    this.#pool.refresh();
    return Effect.succeed(job.exit !== undefined ? statusOf(job.exit) : job.isWaiting ? "queued" : "running");
  }

  protected withdraw(options: CancelOptions): Effect.Effect<boolean> {
    return Effect.succeed(this.#pool.cancel(this.#job!, options));
  }

  #answer(refusal?: Exit.Exit<never, unknown>): void {
    const submitter = this.#submitter;
    this.#submitter = undefined;
    submitter?.(refusal ?? (this.#logged ? Effect.void : Effect.succeed(this)));
  }
}
