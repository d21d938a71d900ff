import { Heap } from "./heap.ts";

/** An item that remembers its places in the one priority queue that holds it. */
export interface Ranked {
  readonly priority: number;
  readonly order: number;
  position: number;
  reversePosition: number;
}

const moreUrgent = (a: Ranked, b: Ranked): boolean =>
  a.priority === b.priority ? a.order < b.order : a.priority < b.priority;

/** Lower `priority` first, then lower `order`. A second, reversed heap finds the least urgent item. */
export class PriorityQueue<T extends Ranked> {
  capacity: number;
  readonly #first = new Heap<T>({
    before: moreUrgent,
    indexOf: (item) => item.position,
    setIndex: (item, index) => item.position = index,
  });
  readonly #last = new Heap<T>({
    before: (a, b) => moreUrgent(b, a),
    indexOf: (item) => item.reversePosition,
    setIndex: (item, index) => item.reversePosition = index,
  });

  constructor(capacity: number) {
    this.capacity = capacity;
  }

  get size(): number {
    return this.#first.size;
  }

  get ignoresTasks(): boolean {
    return true;
  }

  offer(item: T): boolean {
    if (this.size >= this.capacity) return false;
    this.#first.add(item);
    this.#last.add(item);
    return true;
  }

  peek(): T | undefined {
    return this.#first.peek();
  }

  poll(): T | undefined {
    const item = this.peek();
    if (item !== undefined) this.remove(item);
    return item;
  }

  remove(item: T): boolean {
    return this.#first.remove(item) && this.#last.remove(item);
  }

  /** The least urgent item, unless the newcomer is less urgent still. */
  victim(newcomer: T): T | undefined {
    const last = this.#last.peek();
    return last !== undefined && last.priority >= newcomer.priority ? last : undefined;
  }

  [Symbol.iterator](): Iterator<T> {
    return this.#first.sorted().values();
  }
}
