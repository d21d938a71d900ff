import { Fifo, type Positioned } from "../../queue/fifo.ts";

/**
 * The default limit stays between these, and holds about this many bytes of inputs and results.
 * A larger one is slower, since what waits under it outlives the young generation of the heap.
 */
const SMALLEST_LIMIT = 16, LARGEST_LIMIT = 4096, MOST_BYTES = 4 * 1024 * 1024;

/** What the list needs to know of an input. */
export interface PendingItem extends Positioned {
  /** Undefined until its task has settled. */
  readonly exit: unknown;
  readonly resultBytes: number;
}

/** The inputs of a `map` that have been pulled and not yet emitted, and how many of them there may be. */
export class Pending<Item extends PendingItem> {
  readonly #items = new Fifo<Item>(Infinity);
  /** For results as they finish: the settled items, which have left `#items`. */
  readonly #finished: Fifo<Item> | undefined;
  /** Those whose tasks are kept from the pool while large results wait for the consumer. */
  readonly #heldBack = new Set<Item>();
  readonly #limit: number | undefined;
  #settled = 0;
  #mostByCount = SMALLEST_LIMIT;
  /** The encoded bytes of the results that are here. */
  #resultBytes = 0;
  /** Running averages, in encoded bytes. */
  #inputWeight = 0;
  #resultWeight = 0;

  /** `limit` is the `window` option. */
  constructor(ordered: boolean, limit: number | undefined) {
    this.#finished = ordered ? undefined : new Fifo(Infinity);
    this.#limit = limit;
  }

  get size(): number {
    return this.#items.size + (this.#finished?.size ?? 0);
  }

  /** True if at least half of the items that could settle have. */
  get isHalfSettled(): boolean {
    return this.#settled * 2 >= this.size - this.#heldBack.size;
  }

  /** True if the results that are here take more than the default limit allows. */
  get isOverweight(): boolean {
    return this.#resultBytes > MOST_BYTES && this.#limit === undefined;
  }

  /** The item to emit next, if it has settled. */
  get ready(): Item | undefined {
    const item = (this.#finished ?? this.#items).peek();
    return item?.exit !== undefined ? item : undefined;
  }

  /** The most items at a time. By default it starts small, since the size of the results is not yet known. */
  limit(parallelism: number): number {
    if (this.#limit !== undefined) return this.#limit;
    const byWeight = this.isOverweight ? 0 : MOST_BYTES / (this.#inputWeight + this.#resultWeight + 1);
    return Math.max(2 * parallelism, Math.floor(Math.min(this.#mostByCount, byWeight)));
  }

  /** How many more items there may be. */
  room(parallelism: number): number {
    return this.#heldBack.size === 0 ? this.limit(parallelism) - this.size : 0;
  }

  all(): Array<Item> {
    return [...this.#finished ?? [], ...this.#items];
  }

  add(item: Item, inputBytes: number): void {
    this.#items.offer(item);
    this.#inputWeight = average(this.#inputWeight, inputBytes);
  }

  weigh({ resultBytes }: Item): void {
    this.#resultBytes += resultBytes;
    this.#resultWeight = average(this.#resultWeight, resultBytes);
  }

  markSettled(item: Item): void {
    this.#settled++;
    if (item.resultBytes === 0 && this.#resultWeight > 1) this.#resultWeight = average(this.#resultWeight, 0);
    if (this.#mostByCount < LARGEST_LIMIT) this.#mostByCount += 8;
    if (this.#finished !== undefined && this.#items.remove(item)) this.#finished.offer(item);
  }

  /** Removes the item that is `ready`. */
  emit(): void {
    this.#resultBytes -= (this.#finished ?? this.#items).poll()!.resultBytes;
    this.#settled--;
  }

  /** The items beyond the limit that could be held back. */
  surplus(parallelism: number): Array<Item> {
    return this.all().slice(this.limit(parallelism)).filter((item) =>
      item.exit === undefined && !this.#heldBack.has(item)
    );
  }

  /** They will be taken in the order of the inputs, which those with equal `affinity` must keep. */
  holdBack(items: ReadonlyArray<Item>): void {
    const held = this.#heldBack, wasEmpty = held.size === 0;
    for (const item of items) held.add(item);
    if (!wasEmpty) { for (const item of this.#items) if (held.delete(item)) held.add(item); }
  }

  /** Takes the held items that there is room for. With none ready the oldest goes, as all may wait for it. */
  takeHeldBack(parallelism: number): Array<Item> {
    const held = this.#heldBack,
      oldest = this.#items.peek()!,
      taken = held.size > 0 && this.ready === undefined && held.delete(oldest) ? [oldest] : [];
    for (const item of held) {
      if (this.size - held.size >= this.limit(parallelism)) break;
      held.delete(item);
      taken.push(item);
    }
    return taken;
  }
}

/** Rises quickly and falls slowly, so that large values lower the limit before many are under it. */
function average(current: number, sample: number): number {
  return current + (sample - current) * (sample > current ? 1 / 4 : 1 / 256);
}
