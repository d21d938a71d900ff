import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { identity } from "effect/Function";
import { nextTurn, turnIsOver } from "../channel/waiting.ts";
import { repeatWhile } from "../pool/fibers.ts";
import { liveClock } from "../pool/timers.ts";
import { Wakeup } from "../pool/wakeup.ts";
import { Heap } from "../queue/heap.ts";
import type { Time } from "./time.ts";

/** Something that waits for a time. */
export interface Delayed {
  /** In monotonic microseconds. It must not change while in the queue. */
  due: number;
  /** Settles ties: first in, first out. A series keeps its place. */
  readonly order: number;
  position: number;
}

/** Lets timers and I/O in, however many entries are due. A test's Clock must find them all sent off instead. */
const thenShareTheLoop = Effect.andThen(Effect.callback<void>((resume) => {
  if (turnIsOver(performance.now())) nextTurn(() => resume(Effect.void));
  else resume(Effect.void);
}));

/** A heap by due time, and the one fiber that sleeps until its head is due. */
export class DelayQueue<T extends Delayed> {
  readonly #heap = new Heap<T>({
    before: (a, b) => a.due === b.due ? a.order < b.order : a.due < b.due,
    indexOf: (item) => item.position,
    setIndex: (item, index) => item.position = index,
  });
  readonly #time: Time;
  readonly #headChanged = new Wakeup();
  /** The due time that the fiber is sleeping for. */
  #alarm = Infinity;
  #checkIsDue = false;

  constructor(time: Time) {
    this.#time = time;
  }

  get size(): number {
    return this.#heap.size;
  }

  add(item: T): void {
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
      if (wait <= 0) return Effect.sync(onDue).pipe(this.#time.clock === liveClock ? thenShareTheLoop : identity);
      if (wait === Infinity) return this.#headChanged.await;
      return Effect.raceFirst(this.#headChanged.await, this.#time.clock.sleep(Duration.micros(BigInt(wait))));
    });
    return repeatWhile(() => true, round);
  }

  #headDue(): number {
    return this.#heap.peek()?.due ?? Infinity;
  }

  /** Wakes the fiber if the head's time has changed, once for a whole burst of changes. */
  #checkHead(): void {
    if (this.#checkIsDue || this.#headDue() === this.#alarm) return;
    this.#checkIsDue = true;
    queueMicrotask(() => {
      this.#checkIsDue = false;
      if (this.#headDue() !== this.#alarm) this.#headChanged.signal();
    });
  }
}
