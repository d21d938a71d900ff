import type { Cancel } from "../platform/time/timers.ts";
import { nextTurn, soon } from "../platform/time/turns.ts";
import { Heap } from "./heap.ts";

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

/** The time that a delay queue goes by. */
export interface DelayClock {
  /** In whole microseconds. */
  now(): number;
  /** It may call back early, but never from within. */
  after(millis: number, callback: () => void): Cancel;
  mustGiveWay(): boolean;
}

/** A heap by due time, with one timer for all. Most items are removed first, and a timer each would cost far more. */
export class DelayQueue<T extends Delayed> {
  readonly #heap = new Heap<T>({
    before: (a, b) =>
      a.roughDue !== b.roughDue ? a.roughDue < b.roughDue : a.due === b.due ? a.order < b.order : a.due < b.due,
    indexOf: (item) => item.position,
    setIndex: (item, index) => item.position = index,
  });
  readonly #clock: DelayClock;
  readonly #onDue: (item: T) => void;
  #ringsAt = Infinity;
  #cancelTimer: Cancel | undefined;
  #isSetting = false;
  #isStopping = false;

  /** `onDue` is given each item that is due, once it has left the queue. */
  constructor(clock: DelayClock, onDue: (item: T) => void) {
    this.#clock = clock;
    this.#onDue = onDue;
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
    this.#ringBy(item.due);
  }

  /** False if the item is not in the queue. */
  remove(item: T): boolean {
    if (!this.#heap.remove(item)) return false;
    if (this.#hasDueTime || this.#isStopping) return true;
    // The timer holds the process. It stays for a moment, since the next call of a loop would set it again.
    this.#isStopping = true;
    nextTurn(() => this.stopIfEmpty());
    return true;
  }

  /** The items, in the order they are due. */
  sorted(): Array<T> {
    return this.#heap.sorted();
  }

  stopIfEmpty(): void {
    this.#isStopping = false;
    if (this.#hasDueTime) return;
    this.#cancelTimer?.();
    this.#ringsAt = Infinity;
  }

  /** An item that is never due needs no timer. */
  get #hasDueTime(): boolean {
    return this.size > 0 && this.#heap.peek()!.due < Infinity;
  }

  /** Sets the timer once for a whole burst of changes. */
  #ringBy(due: number): void {
    if (due >= this.#ringsAt) return;
    this.#ringsAt = due;
    if (!this.#isSetting) soon(this.#setTimer);
    this.#isSetting = true;
  }

  readonly #setTimer = (): void => {
    this.#isSetting = false;
    this.#cancelTimer?.();
    if (this.#ringsAt === Infinity) return;
    this.#cancelTimer = this.#clock.after((this.#ringsAt - this.#clock.now()) / 1000, this.#ring);
  };

  readonly #ring = (): void => {
    const heap = this.#heap;
    try {
      for (let head; (head = heap.peek()) !== undefined && head.due <= this.#clock.now();) {
        if (this.#clock.mustGiveWay()) return nextTurn(this.#ring);
        heap.remove(head);
        this.#onDue(head);
      }
    } catch (error) {
      nextTurn(this.#ring); // The other items must not wait for good.
      throw error;
    }
    this.#ringsAt = Infinity;
    this.#ringBy(heap.peek()?.due ?? Infinity);
  };
}
