import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import { Ctl, type RunState } from "../lifecycle/ctl.ts";
import type { UnseenFailures } from "../lifecycle/unseen.ts";
import type { Delayed, DelayQueue } from "./delay_queue.ts";

/** A scheduler's entries, each delayed or running, and the ctl that ends when none is left. */
export class Entries<T extends Delayed> {
  readonly #ctl = new Ctl();
  readonly #delayed: DelayQueue<T>;
  /** Those whose run is with the pool, in the order they were due. */
  readonly #running = new Set<T>();
  readonly #unseen: UnseenFailures;
  readonly #terminated = Deferred.makeUnsafe<void>();
  #made = 0;

  constructor(delayed: DelayQueue<T>, unseen: UnseenFailures) {
    this.#delayed = delayed;
    this.#unseen = unseen;
  }

  get state(): RunState {
    return this.#ctl.state;
  }

  get awaitTermination(): Effect.Effect<void> {
    return Deferred.await(this.#terminated);
  }

  /** The order of a new entry. */
  nextOrder(): number {
    return this.#made++;
  }

  /** In the order they are due. */
  delayed(): Array<T> {
    return this.#delayed.sorted();
  }

  running(): Array<T> {
    return [...this.#running];
  }

  isDelayed(entry: T): boolean {
    return this.#delayed.has(entry);
  }

  /** Adds a new entry, or one whose run has ended. */
  delay(entry: T): void {
    this.#running.delete(entry);
    this.#delayed.add(entry);
  }

  /** Moves the first entry that is due at `now` to those that are running. */
  startDue(now: number): T | undefined {
    const entry = this.#delayed.takeDue(now);
    if (entry !== undefined) this.#running.add(entry);
    return entry;
  }

  /** Follow it with `tryTerminate`, once the entry's future has settled. */
  remove(entry: T): void {
    if (!this.#delayed.remove(entry)) this.#running.delete(entry);
  }

  /** Accepts nothing more. */
  advance(event: "shutdown" | "stop"): void {
    this.#ctl.apply(event);
  }

  tryTerminate(): void {
    if (this.state === "RUNNING" || this.#running.size + this.#delayed.size > 0 || !this.#ctl.apply("tidy")) return;
    this.#unseen.logAll();
    this.#ctl.apply("terminate");
    Deferred.doneUnsafe(this.#terminated, Effect.void);
  }
}
