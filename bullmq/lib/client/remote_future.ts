import { type CancelOptions, type FutureStatus, InvalidConfig } from "@spindle/executor";
import { checkCount, Completion, type FailureLog, type TaskExit, type UnseenFailures } from "@spindle/executor/remote";
import type { Queue } from "bullmq";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type { Link } from "../link.ts";
import type { Room } from "./room.ts";

/** What a client's futures are made with. */
export interface FutureSetup {
  readonly link: Link;
  readonly queue: Queue;
  readonly room: Room;
  readonly unseen: UnseenFailures;
  /** Has closing wait for a cancellation, which must not reject. */
  finishBeforeClosing(cancellation: Promise<unknown>): void;
}

/** Something in Redis whose end the client waits for. The abstract methods reject with `RedisUnavailable`. */
export abstract class RemoteFuture extends Completion {
  protected readonly setup: FutureSetup;
  readonly #log: FailureLog | undefined;

  /** With `log`, a failure that no waiter comes for is logged. */
  constructor(setup: FutureSetup, log?: FailureLog) {
    super();
    this.setup = setup;
    this.#log = log;
  }

  /** Asks Redis whether it has ended, and settles if so. */
  abstract probe(): Promise<void>;
  /** Cancels it in Redis. True if that is what settled the future. */
  abstract stop(options: CancelOptions): Promise<boolean>;
  protected abstract find(): Promise<FutureStatus>;
  /** When the next run is due, by the wall clock. */
  protected abstract due(): Promise<number>;
  /** Up to so many of the coming due times. */
  protected abstract dueTimes(count: number): Promise<Array<number>>;

  get delay(): Effect.Effect<Duration.Duration> {
    return Effect.promise(async () => Duration.millis(Math.max(0, await this.ask(() => this.due(), 0) - Date.now())));
  }

  upcoming(count: number): Effect.Effect<Array<Date>> {
    return Effect.suspend(() => {
      checkCount(count);
      return Effect.promise(async () => (await this.ask(() => this.dueTimes(count), [])).map((due) => new Date(due)));
    });
  }

  /** The type has neither this nor `resume`, but `deno run` checks no types. */
  get pause(): Effect.Effect<never> {
    const message = "Cannot pause or resume what is scheduled in Redis; cancel it, and schedule it again later";
    return Effect.die(new InvalidConfig({ message }));
  }

  get resume(): Effect.Effect<never> {
    return this.pause;
  }

  /** The first exit holds. */
  settle(exit: TaskExit, isNews = true): void {
    this.complete(exit, isNews && this.#log !== undefined ? this.setup.unseen : undefined, this.#log);
  }

  /** A future has no error channel but `await`, so an absent Redis settles it. */
  ask<A>(question: () => Promise<A>, ifSettled: A): Promise<A> {
    if (this.exit !== undefined) return Promise.resolve(ifSettled);
    return question().catch((error) => {
      this.settle(Exit.fail(error));
      return ifSettled;
    });
  }

  protected locate(): Effect.Effect<FutureStatus> {
    return Effect.promise(() => this.ask(() => this.find(), "failed"));
  }

  protected withdraw(options: CancelOptions): Effect.Effect<boolean> {
    return Effect.promise(() => this.ask(() => this.stop(options), false));
  }
}
