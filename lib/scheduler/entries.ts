import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import { Ctl, type RunState } from "../lifecycle/ctl.ts";
import type { UnseenFailures } from "../lifecycle/unseen.ts";
import { type DelayClock, type Delayed, DelayQueue } from "../queue/delay_queue.ts";

/** A scheduler's entries, each in the delay queue or running, and the ctl that ends when none is left. */
export class Entries<T extends Delayed & { fire(): void }> extends DelayQueue<T> {
  readonly #ctl = new Ctl();
  /** Those whose run is with the pool, in the order they were due. */
  readonly #running = new Set<T>();
  readonly #unseen: UnseenFailures;
  readonly #terminated = Deferred.makeUnsafe<void>();
  #made = 0;

  constructor(clock: DelayClock, unseen: UnseenFailures) {
    super(clock, (entry) => {
      this.#running.add(entry);
      entry.fire();
    });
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

  running(): Array<T> {
    return [...this.#running];
  }

  /** Adds a new entry, or one whose run has ended. */
  override add(entry: T): void {
    this.#running.delete(entry);
    super.add(entry);
  }

  /** Follow it with `tryTerminate`, once the entry's future has settled. */
  override remove(entry: T): boolean {
    return super.remove(entry) || this.#running.delete(entry);
  }

  /** Accepts nothing more. */
  advance(event: "shutdown" | "stop"): void {
    this.#ctl.apply(event);
  }

  tryTerminate(): void {
    if (this.state === "RUNNING" || this.#running.size + this.size > 0 || !this.#ctl.apply("tidy")) return;
    this.stopIfEmpty();
    this.#unseen.logAll();
    this.#ctl.apply("terminate");
    Deferred.doneUnsafe(this.#terminated, Effect.void);
  }
}
