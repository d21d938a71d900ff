/** How a heap orders its items, and where each item remembers its index. */
export interface HeapOrder<T> {
  before(a: T, b: T): boolean;
  indexOf(item: T): number;
  setIndex(item: T, index: number): void;
}

/** A binary min-heap whose items know their index, so that any of them is removed in O(log n). */
export class Heap<T> {
  readonly #items: Array<T> = [];
  readonly #order: HeapOrder<T>;

  constructor(order: HeapOrder<T>) {
    this.#order = order;
  }

  get size(): number {
    return this.#items.length;
  }

  peek(): T | undefined {
    return this.#items[0];
  }

  has(item: T): boolean {
    const index = this.#order.indexOf(item);
    return index >= 0 && this.#items[index] === item;
  }

  add(item: T): void {
    this.#rise(item, this.#items.length);
  }

  /** False if the item is not in this heap. */
  remove(item: T): boolean {
    const items = this.#items, index = this.#order.indexOf(item);
    if (index < 0 || items[index] !== item) return false;
    const last = items.pop()!;
    if (last !== item) this.#rise(last, this.#sinkHole(index));
    return true;
  }

  /** The items, first to last. */
  sorted(): Array<T> {
    return this.#items.toSorted((a, b) => this.#order.before(a, b) ? -1 : 1);
  }

  /** Moves a hole down to a leaf. The item that fills it came from a leaf, so this takes half the comparisons. */
  #sinkHole(hole: number): number {
    const items = this.#items, order = this.#order;
    for (let child = 2 * hole + 1; child < items.length; child = 2 * hole + 1) {
      if (child + 1 < items.length && order.before(items[child + 1], items[child])) child++;
      this.#put(items[child], hole);
      hole = child;
    }
    return hole;
  }

  #rise(item: T, hole: number): void {
    while (hole > 0) {
      const above = hole - 1 >> 1, parent = this.#items[above];
      if (!this.#order.before(item, parent)) break;
      this.#put(parent, hole);
      hole = above;
    }
    this.#put(item, hole);
  }

  #put(item: T, index: number): void {
    this.#items[index] = item;
    this.#order.setIndex(item, index);
  }
}
