import { Fifo, type QueueCursor } from "./fifo.ts";
import { Heap } from "./heap.ts";

/** An item that remembers its places in the one priority queue that holds it. */
export interface Ranked {
  readonly priority: number;
  readonly order: number;
  position: number;
  reversePosition: number;
}

export const moreUrgent = (a: Ranked, b: Ranked): boolean =>
  a.priority === b.priority ? a.order < b.order : a.priority < b.priority;

/** After a newcomer has overtaken, the cursor passes this many, and then one more for each that leaves. */
const LEAST_REACH = 4;

/**
 * Lower `priority` first, then lower `order`. The items that the cursor has passed are in a list, and the others in
 * a heap. In a queue that can fill, a second, reversed heap finds the least urgent item.
 */
export class PriorityQueue<T extends Ranked> implements QueueCursor<T> {
  readonly ignoresTasks = true;
  readonly windowCursor: QueueCursor<T> = this;
  readonly aging: number;
  capacity: number;
  readonly #passed = new Fifo<T>(Infinity);
  readonly #rest = new Heap<T>({
    before: moreUrgent,
    indexOf: (item) => item.position,
    setIndex: (item, index) => item.position = index,
  });
  readonly #reversed: Heap<T> | undefined;
  /** How many the cursor may have passed. What it passes in vain is thus paid for by what has left. */
  #reach = LEAST_REACH;

  constructor(capacity: number, aging = Infinity) {
    this.aging = aging;
    this.capacity = capacity;
    if (capacity === Infinity) return;
    this.#reversed = new Heap<T>({
      before: (a, b) => moreUrgent(b, a),
      indexOf: (item) => item.reversePosition,
      setIndex: (item, index) => item.reversePosition = index,
    });
  }

  get size(): number {
    return this.#passed.size + this.#rest.size;
  }

  offer(item: T): boolean {
    if (this.size >= this.capacity) return false;
    this.#rest.add(item);
    this.#reversed?.add(item);
    return true;
  }

  peek(): T | undefined {
    return this.#passed.peek() ?? this.#rest.peek();
  }

  poll(): T | undefined {
    const item = this.peek();
    if (item !== undefined) this.remove(item);
    return item;
  }

  remove(item: T): boolean {
    if (this.#passed.remove(item)) this.#reach++;
    else if (!this.#rest.remove(item)) return false;
    this.#reversed?.remove(item);
    return true;
  }

  /** The least urgent item, unless the newcomer is less urgent still. */
  victim(newcomer: T): T | undefined {
    const last = this.#reversed?.peek();
    return last !== undefined && last.priority >= newcomer.priority ? last : undefined;
  }

  upcoming(): T | undefined {
    return this.#rest.peek();
  }

  get mayAdvance(): boolean {
    return this.#passed.size < this.#reach;
  }

  advance(): void {
    const item = this.#rest.peek()!;
    this.#rest.remove(item);
    this.#passed.offer(item);
  }

  retreat(newcomer: T, takeBack: (item: T) => boolean): void {
    for (let last; (last = this.#passed.peekLast()) !== undefined && moreUrgent(newcomer, last) && takeBack(last);) {
      this.#passed.remove(last);
      this.#rest.add(last);
      this.#reach = Math.min(this.#reach, this.#passed.size + LEAST_REACH);
    }
  }

  [Symbol.iterator](): Iterator<T> {
    return [...this.#passed, ...this.#rest.sorted()].values();
  }
}
