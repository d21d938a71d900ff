import type * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { type PoolError, TaskCancelled } from "../errors.ts";
import type { JobExit } from "./job.ts";
import type { UnseenFailures } from "./unseen.ts";

/** Where a future is in its life. */
export type FutureStatus = "queued" | "running" | "succeeded" | "failed" | "cancelled";

/** The result of a submitted task, now or later. */
export interface Future<out A, out E = never> {
  /** Any number of fibers may wait, at any time. Interrupting a waiter leaves the task alone. */
  readonly await: Effect.Effect<A, E | PoolError>;
  /** Where the task is now. */
  readonly status: Effect.Effect<FutureStatus>;
  /** True if this call settled the future. `interrupt` defaults to true. */
  cancel(options?: { readonly interrupt?: boolean }): Effect.Effect<boolean>;
}

type Resume = (exit: JobExit) => void;

/** The exit of every cancelled future. An error with a stack of its own would cost more than the rest of a cancellation. */
export const CANCELLED: JobExit = Exit.fail(new TaskCancelled({ message: "The task was cancelled" }));

/** True for the exit of a task that was cancelled, which is no failure to report. */
export function isCancellation(exit: JobExit): boolean {
  const reason = Exit.isFailure(exit) ? exit.cause.reasons[0] : undefined;
  return reason?._tag === "Fail" && reason.error instanceof TaskCancelled;
}

/** The status of a future that has settled. */
export function statusOf(exit: JobExit): FutureStatus {
  return Exit.isSuccess(exit) ? "succeeded" : isCancellation(exit) ? "cancelled" : "failed";
}

/** What the futures of pools and schedulers share: one exit, its waiters, and the duty to have a failure seen. */
export abstract class Completion<A, E> implements Future<A, E> {
  #exit: JobExit | undefined;
  /** Before the exit, the waiters. After a failure that found none, the way to say that one has come. */
  #audience: Set<Resume> | (() => void) | undefined;

  /** Reads the threads' reports, and says where the task is. */
  protected abstract locate(): FutureStatus;
  protected abstract cancelNow(interrupt: boolean): boolean;

  protected get exit(): JobExit | undefined {
    return this.#exit;
  }

  get await(): Effect.Effect<A, E | PoolError> {
    return Effect.callback((resume: Resume) => {
      if (this.#exit !== undefined) {
        if (typeof this.#audience === "function") this.#audience();
        return resume(this.#exit);
      }
      const waiters = (this.#audience ??= new Set()) as Set<Resume>;
      waiters.add(resume);
      return Effect.sync(() => waiters.delete(resume));
    }) as Effect.Effect<A, E | PoolError>;
  }

  get status(): Effect.Effect<FutureStatus> {
    return Effect.sync(() => this.#exit === undefined ? this.locate() : statusOf(this.#exit));
  }

  cancel(options?: { readonly interrupt?: boolean }): Effect.Effect<boolean> {
    return Effect.sync(() => this.#exit === undefined && this.cancelNow(options?.interrupt ?? true));
  }

  /** Settles the future and runs its waiters. Returns the cause of a failure that none of them has received. */
  protected complete(exit: JobExit): Cause.Cause<unknown> | undefined {
    const waiters = this.#audience as Set<Resume> | undefined;
    const unseen = Exit.isFailure(exit) && !waiters?.size && !isCancellation(exit) ? exit.cause : undefined;
    this.#exit = exit;
    this.#audience = undefined;
    waiters?.forEach((resume) => resume(exit));
    return unseen;
  }

  /** Has `log` called unless a waiter comes. */
  protected expectWaiter(failures: UnseenFailures, log: () => void): void {
    failures.add(this, log);
    this.#audience = () => failures.seen(log);
  }
}
