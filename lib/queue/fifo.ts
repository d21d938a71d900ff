const MIN_SLOTS = 16;
/** A ring up to this long is not worth shrinking. */
const SMALL_RING = 8192;

/** An item that remembers its slot in the one queue that holds it. */
export interface Positioned {
  position: number;
}

/** A place in a queue that moves from its head towards its tail. */
export interface QueueCursor<T> {
  /** The first item that `advance` has not passed. */
  upcoming(): T | undefined;
  /** Passes the item that `upcoming` returned. */
  advance(): void;
  /** False to have the cursor stay where it is for now. */
  readonly mayAdvance?: boolean;
  /**
   * For a queue in which a newcomer can overtake. After each `offer`, it goes back over the items that the newcomer
   * comes before, from the last, for as long as `takeBack` is true of them.
   */
  retreat?(newcomer: T, takeBack: (item: T) => boolean): void;
}

/**
 * A first-in, first-out queue on an array ring. Removing from the middle leaves a gap, and the ring
 * is rebuilt when it is full or mostly gaps, so every operation is amortised O(1).
 */
export class Fifo<T extends Positioned> implements QueueCursor<T> {
  readonly ignoresTasks = true;
  readonly windowCursor: QueueCursor<T> = this;
  capacity: number;
  #size = 0;
  #slots: Array<T | undefined> = new Array(MIN_SLOTS).fill(undefined);
  #head = 0;
  /** The slots in use from the head on, gaps included. */
  #span = 0;
  /** The slots from the head on that `advance` has passed. */
  #passed = 0;

  constructor(capacity: number) {
    this.capacity = capacity;
  }

  get size(): number {
    return this.#size;
  }

  offer(item: T): boolean {
    if (this.#size >= this.capacity) return false;
    if (this.#span === this.#slots.length) this.#rebuild();
    item.position = this.#slotAt(this.#span++);
    this.#slots[item.position] = item;
    this.#size++;
    return true;
  }

  peek(): T | undefined {
    return this.#slots[this.#head];
  }

  peekLast(): T | undefined {
    while (this.#span > 0 && this.#slots[this.#slotAt(this.#span - 1)] === undefined) this.#span--;
    this.#passed = Math.min(this.#passed, this.#span);
    return this.#span === 0 ? undefined : this.#slots[this.#slotAt(this.#span - 1)];
  }

  poll(): T | undefined {
    const item = this.peek();
    if (item !== undefined) this.#clear(this.#head);
    return item;
  }

  remove(item: T): boolean {
    if (this.#slots[item.position] !== item) return false;
    this.#clear(item.position);
    return true;
  }

  #clear(position: number): void {
    const slots = this.#slots;
    slots[position] = undefined;
    this.#size--;
    while (this.#span > 0 && slots[this.#head] === undefined) {
      this.#head = this.#slotAt(1);
      this.#span--;
      if (this.#passed > 0) this.#passed--;
    }
    if (slots.length > SMALL_RING && this.#size * 16 < slots.length) this.#rebuild();
  }

  upcoming(): T | undefined {
    for (; this.#passed < this.#span; this.#passed++) {
      const item = this.#slots[this.#slotAt(this.#passed)];
      if (item !== undefined) return item;
    }
    return undefined;
  }

  advance(): void {
    this.#passed++;
  }

  *[Symbol.iterator](): IterableIterator<T> {
    for (let i = 0; i < this.#span; i++) {
      const item = this.#slots[this.#slotAt(i)];
      if (item !== undefined) yield item;
    }
  }

  #slotAt(offset: number): number {
    return this.#head + offset & this.#slots.length - 1;
  }

  #rebuild(): void {
    let length = MIN_SLOTS, count = 0, passed = 0;
    while (length < this.#size * 2) length *= 2;
    const slots = new Array(length).fill(undefined);
    for (let i = 0; i < this.#span; i++) {
      const item = this.#slots[this.#slotAt(i)];
      if (item === undefined) continue;
      slots[item.position = count++] = item;
      if (i < this.#passed) passed++;
    }
    this.#slots = slots;
    this.#head = 0;
    this.#span = count;
    this.#passed = passed;
  }
}
