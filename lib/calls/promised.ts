/** Running one task for a promise, with no fiber. */
import * as Cause from "effect/Cause";
import type * as Context from "effect/Context";
import { TaskCancelled, TaskThrew } from "../errors.ts";
import type { TaskExit } from "../lifecycle/future.ts";
import type { AnyTask } from "../lifecycle/input.ts";
import type { SubmitOptions } from "../lifecycle/submission.ts";
import { recently } from "../platform/clock.ts";
import { nextTurn, othersWait, turnIsOver } from "../platform/turns.ts";
import type { Job, Owner } from "../pool/job.ts";
import { makeJob, type Pool, submissionOf } from "./pool.ts";

/** A pool's own `run`, as a function that gives a promise. */
export interface PromisedRun {
  /** The services that stand in for a submitter's. */
  readonly context: Context.Context<never>;
  readonly run: (task: AnyTask, options?: SubmitOptions) => Promise<unknown>;
}

/** By the `run` that each is equal to. A wrapper that has a `run` of its own is not here, and so is not passed by. */
export const promisedRuns: WeakMap<object, PromisedRun> = new WeakMap();

export function promisedRun(pool: Pool, context: Context.Context<never>): PromisedRun {
  const run: PromisedRun["run"] = (task, options) =>
    new Promise((resolve, reject) => {
      const job = makeJob(pool, task, submissionOf(context, options, "single"), new WaitingPromise(resolve, reject));
      pool.executor.submit([job]);
      pool.executor.awaitBriefly(job);
    });
  return { context, run };
}

/** What a promise rejects with: what the handler threw or failed with, the signal's reason, or the pool's error. */
export function reasonOf(cause: Cause.Cause<unknown>, signal: AbortSignal | undefined): unknown {
  const error = Cause.squash(cause);
  if (error instanceof TaskThrew) return error.cause;
  return error instanceof TaskCancelled && signal?.aborted ? signal.reason : error;
}

class WaitingPromise implements Owner {
  readonly #resolve: (value: unknown) => void;
  readonly #reject: (reason: unknown) => void;

  constructor(resolve: (value: unknown) => void, reject: (reason: unknown) => void) {
    this.#resolve = resolve;
    this.#reject = reject;
  }

  /** Results and the submissions that they lead to could otherwise follow one another in microtasks for good. */
  settled(job: Job): void {
    const exit = job.exit!, { signal } = job.submission.options;
    if (othersWait() || turnIsOver(recently())) this.#settleNextTurn(exit, signal);
    else this.#settle(exit, signal);
  }

  #settleNextTurn(exit: TaskExit, signal: AbortSignal | undefined): void {
    nextTurn(() => this.#settle(exit, signal));
  }

  #settle(exit: TaskExit, signal: AbortSignal | undefined): void {
    if (exit._tag === "Success") this.#resolve(exit.value);
    else this.#reject(reasonOf(exit.cause, signal));
  }
}
