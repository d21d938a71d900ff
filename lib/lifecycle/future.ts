import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { type PoolError, TaskCancelled } from "../errors.ts";
import { suspend } from "../platform/effect/fibers.ts";
import { framelessError } from "../platform/stacks.ts";
import { optionNames, Validator } from "../validate.ts";
import type { FailureLog, UnseenFailures } from "./unseen.ts";

/** Where a future is in its life. */
export type FutureStatus = "queued" | "running" | "succeeded" | "failed" | "cancelled";

/** The options of a future's `cancel`. */
export interface CancelOptions {
  /** Interrupts a task that is running. Default: true. */
  readonly interrupt?: boolean;
  /** Leaves a task alone that a thread has been given, so that true means that it never runs. Default: false. */
  readonly ifQueued?: boolean;
}

/** The result of a submitted task, now or later. */
export interface Future<out A, out E = never> {
  /** Any number of fibers may wait, at any time. Interrupting a waiter leaves the task alone. */
  readonly await: Effect.Effect<A, E | PoolError>;
  /** Where the task is now. */
  readonly status: Effect.Effect<FutureStatus>;
  /** True if this call settled the future. */
  cancel(options?: CancelOptions): Effect.Effect<boolean>;
  /**
   * Waits until the future has settled and its task is not running, which after a cancellation or a time limit is
   * later. With `hurry`, the wait counts as that of a task for the thread. A pool's futures have this method.
   */
  stopped?(options?: { readonly hurry?: boolean }): Effect.Effect<void>;
}

const NO_OPTIONS: CancelOptions = {};
const CANCEL_OPTIONS = optionNames<CancelOptions>({ interrupt: true, ifQueued: true });
const check = new Validator("cancel");

/** How a task ended. */
export type TaskExit = Exit.Exit<unknown, unknown>;

/** A success that is not yet an `Exit`. Making and reading one of those is a tenth of what a tiny task costs the host. */
export class Success {
  readonly value: unknown;

  constructor(value: unknown) {
    this.value = value;
  }

  get _tag(): "Success" {
    return "Success";
  }
}

/** How a task ended, for code that gives users only its value. */
export type PlainExit = TaskExit | Success;

export function toExit(exit: PlainExit): TaskExit {
  return exit instanceof Success ? Exit.succeed(exit.value) : exit;
}

let cancellation: TaskExit | undefined;

/**
 * The one exit of every cancelled future, as an error of its own would cost more than the rest of a cancellation. If it
 * were made at the top level, Deno would parse the whole module again, which for the npm package takes 5 ms.
 */
export function cancelled(): TaskExit {
  return cancellation ??= Exit.fail(framelessError(() => new TaskCancelled({ message: "The task was cancelled" })));
}

/** True for the exit of a task that was cancelled, which is no failure to report. */
export function isCancellation(exit: TaskExit): boolean {
  const reason = Exit.isFailure(exit) ? exit.cause.reasons[0] : undefined;
  return reason?._tag === "Fail" && reason.error instanceof TaskCancelled;
}

/** True for an exit that must be seen, or else logged. */
export function isFailure(exit: PlainExit | undefined): exit is Exit.Failure<unknown, unknown> {
  return exit?._tag === "Failure" && !isCancellation(exit);
}

/** The status of a future that has settled. */
export function statusOf(exit: TaskExit): FutureStatus {
  return Exit.isSuccess(exit) ? "succeeded" : isCancellation(exit) ? "cancelled" : "failed";
}

/** What all futures share: one exit, its listeners, and the duty to have a failure seen. */
export abstract class Completion implements Future<unknown, unknown> {
  #exit: TaskExit | undefined;
  /** Before the exit, its listeners. After a failure, the way to say whether a waiter has had it. */
  #audience: Set<(exit: TaskExit) => void> | ((isSeen: boolean) => void) | undefined;

  /** Says where a task that has not settled is. */
  protected abstract locate(): Effect.Effect<FutureStatus>;
  /** Cancels a task that has not settled. */
  protected abstract withdraw(options: CancelOptions): Effect.Effect<boolean>;

  /** Undefined until the future has settled. */
  get exit(): TaskExit | undefined {
    return this.#exit;
  }

  /** See {@linkcode Future.await}. */
  get await(): Effect.Effect<unknown, unknown> {
    return suspend((resume) => {
      const stopListening = this.onExit((exit) => {
        this.#markSeen(true);
        resume(exit);
      });
      // A waiter can be interrupted after the exit has come, while the event loop has its turn.
      return () => this.#exit === undefined ? stopListening() : this.#markSeen(false);
    });
  }

  /** See {@linkcode Future.status}. */
  get status(): Effect.Effect<FutureStatus> {
    const unlessSettled = (status: FutureStatus): FutureStatus => this.#exit ? statusOf(this.#exit) : status;
    return Effect.suspend(() =>
      this.#exit === undefined ? Effect.map(this.locate(), unlessSettled) : Effect.succeed(statusOf(this.#exit))
    );
  }

  /** See {@linkcode Future.cancel}. */
  cancel(options: CancelOptions = NO_OPTIONS): Effect.Effect<boolean> {
    return Effect.suspend(() => {
      check.options(options, CANCEL_OPTIONS);
      return this.#exit === undefined ? this.withdraw(options) : Effect.succeed(false);
    });
  }

  /** Calls `listener` with the exit, now or later, which does not count as seeing it. Returns the way to stop. */
  onExit(listener: (exit: TaskExit) => void): () => void {
    if (this.#exit !== undefined) {
      listener(this.#exit);
      return () => {};
    }
    const listeners = (this.#audience ??= new Set()) as Set<typeof listener>;
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }

  #markSeen(isSeen: boolean): void {
    if (typeof this.#audience === "function") this.#audience(isSeen);
  }

  /** Settles the future, unless it has been. With `unseen`, a failure that no waiter comes for goes to `log`. */
  protected complete(exit: TaskExit, unseen?: UnseenFailures, log?: FailureLog): void {
    if (this.#exit !== undefined) return;
    const listeners = this.#audience as Set<(exit: TaskExit) => void> | undefined;
    this.#exit = exit;
    this.#audience = unseen && isFailure(exit) ? unseen.add(this, log!, exit.cause) : undefined;
    listeners?.forEach((listener) => listener(exit));
  }
}
