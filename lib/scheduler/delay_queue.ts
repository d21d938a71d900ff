import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import { ClockTimers } from "../platform/time/clock_timers.ts";
import { giveWay, Wakeup } from "../platform/effect/fibers.ts";
import { soon } from "../platform/time/turns.ts";
import { Heap } from "../queue/heap.ts";
import type { Time } from "./time.ts";

/** Something that waits for a time. */
export interface Delayed {
  /** In monotonic microseconds. It must not change while in the queue. */
  due: number;
  /** The same in whole milliseconds, set by the queue. A small integer is compared without a further read of memory. */
  roughDue: number;
  /** Settles ties: first in, first out. A series keeps its place. */
  readonly order: number;
  position: number;
}

/** A heap by due time, and the one fiber that sleeps until its head is due. */
export class DelayQueue<T extends Delayed> {
  readonly #heap = new Heap<T>({
    before: (a, b) =>
      a.roughDue !== b.roughDue ? a.roughDue < b.roughDue : a.due === b.due ? a.order < b.order : a.due < b.due,
    indexOf: (item) => item.position,
    setIndex: (item, index) => item.position = index,
  });
  readonly #time: Time;
  readonly #timers: ClockTimers;
  readonly #wakeup = new Wakeup();
  /** The due time that the fiber is sleeping for. */
  #alarm = Infinity;
  #checkIsDue = false;

  constructor(time: Time, context: Context.Context<never>) {
    this.#timers = new ClockTimers(context);
    this.#time = time;
  }

  get size(): number {
    return this.#heap.size;
  }

  has(item: T): boolean {
    return this.#heap.has(item);
  }

  add(item: T): void {
    item.roughDue = Math.max(0, Math.min(item.due / 1000, 2 ** 30 - 1)) | 0;
    this.#heap.add(item);
    this.#checkHead();
  }

  /** False if the item is not in the queue. */
  remove(item: T): boolean {
    if (!this.#heap.remove(item)) return false;
    this.#checkHead();
    return true;
  }

  /** Removes and returns the head, if it is due at `now`. */
  takeDue(now: number): T | undefined {
    const head = this.#heap.peek();
    return head !== undefined && head.due <= now && this.remove(head) ? head : undefined;
  }

  /** The items, in the order they are due. */
  sorted(): Array<T> {
    return this.#heap.sorted();
  }

  /** Calls `onDue` whenever the head is due, until interrupted. */
  serve(onDue: () => void): Effect.Effect<void> {
    const round = Effect.suspend(() => {
      const wait = (this.#alarm = this.#headDue()) - this.#time.monotonic();
      if (wait <= 0) return Effect.andThen(Effect.sync(onDue), giveWay);
      if (wait === Infinity) return this.#wakeup.await;
      return Effect.ensuring(this.#wakeup.await, Effect.sync(this.#timers.sleep(wait / 1000, this.#wakeup.signal)));
    });
    return Effect.forever(round, { disableYield: true });
  }

  #headDue(): number {
    return this.#heap.peek()?.due ?? Infinity;
  }

  /** Wakes the fiber if the head's time has changed, once for a whole burst of changes. */
  #checkHead(): void {
    if (this.#checkIsDue || this.#headDue() === this.#alarm) return;
    this.#checkIsDue = true;
    soon(() => {
      this.#checkIsDue = false;
      if (this.#headDue() !== this.#alarm) this.#wakeup.signal();
    });
  }
}
