import { type FutureStatus, type ScheduledFuture, TaskCancelled } from "@spindle/executor";
import * as Cause from "effect/Cause";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";

/** How a job or a series ended. */
export type Ending = Exit.Exit<unknown, unknown>;

/** The ending of what was removed from Redis. */
export const CANCELLED: Ending = Exit.fail(new TaskCancelled({ message: "The task was cancelled" }));

/** The status of a future that has settled. */
export function statusOf(exit: Ending): FutureStatus {
  if (Exit.isSuccess(exit)) return "succeeded";
  return Cause.squash(exit.cause) instanceof TaskCancelled ? "cancelled" : "failed";
}

/** Something in Redis whose end the client waits for. The abstract methods reject with `RedisUnavailable`. */
export abstract class Ticket {
  exit: Ending | undefined;
  readonly #listeners = new Set<(exit: Ending) => void>();

  /** Asks Redis whether it has ended, and settles if so. */
  abstract probe(): Promise<void>;
  /** Removes it if it can be. True if that is what settled the ticket. */
  abstract withdraw(): Promise<boolean>;
  protected abstract locate(): Promise<FutureStatus>;
  /** When the next run is due, by the wall clock. */
  protected abstract due(): Promise<number>;

  /** The first exit holds. */
  settle(exit: Ending): void {
    if (this.exit !== undefined) return;
    this.exit = exit;
    for (const listener of this.#listeners) listener(exit);
    this.#listeners.clear();
  }

  /** Calls `listener` with the exit, now or later. Returns the way to stop listening. */
  listen(listener: (exit: Ending) => void): () => void {
    if (this.exit !== undefined) listener(this.exit);
    else this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** A future has no error channel but `await`, so an absent Redis settles the ticket. */
  ask<A>(question: () => Promise<A>, ifSettled: A): Promise<A> {
    if (this.exit !== undefined) return Promise.resolve(ifSettled);
    return question().catch((error) => {
      this.settle(Exit.fail(error));
      return ifSettled;
    });
  }

  /** The user's view. `onSeen` is called whenever a waiter is given the exit. */
  future(onSeen?: () => void): ScheduledFuture<unknown, unknown> {
    return {
      await: Effect.callback((resume) =>
        Effect.sync(this.listen((exit) => {
          onSeen?.();
          resume(exit);
        }))
      ),
      status: Effect.promise(async () => {
        const status = await this.ask(() => this.locate(), "failed");
        return this.exit === undefined ? status : statusOf(this.exit);
      }),
      delay: Effect.promise(async () => Duration.millis(Math.max(0, await this.ask(() => this.due(), 0) - Date.now()))),
      cancel: () => Effect.promise(() => this.ask(() => this.withdraw(), false)),
    };
  }
}
