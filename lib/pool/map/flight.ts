import { Fifo } from "../../queue/fifo.ts";
import type { Carried, Carrier, Recipient } from "./carrier.ts";

/**
 * The default window stays between these, and holds about this many bytes of inputs and results.
 * A larger one is slower, since what waits in it outlives the young generation of the heap.
 */
const SMALLEST_WINDOW = 16, LARGEST_WINDOW = 4096, WINDOW_BYTES = 4 * 1024 * 1024;

type Key = string | number;

/** Hears of a flight's progress. */
export interface FlightListener<T> {
  settled(task: T): void;
  /** The task before this one, with the same key, has ended. */
  unblocked(task: T): void;
}

/** One input of a `map`, from being pulled until it is emitted. */
export class Item<In, T extends Carried> implements Recipient {
  readonly input: In;
  task!: T;
  isSettled = false;
  position = 0;
  protected readonly flight: Flight<In, T>;

  constructor(flight: Flight<In, T>, input: In) {
    this.flight = flight;
    this.input = input;
  }

  settled(): void {
    this.flight.settled(this);
  }

  weighed(bytes: number): void {
    this.flight.weighed(bytes);
  }
}

/** An item in a chain of those with the same key. The next starts when this one has really stopped running. */
class KeyedItem<In, T extends Carried> extends Item<In, T> {
  successor: KeyedItem<In, T> | undefined;
  readonly #key: Key;

  constructor(flight: Flight<In, T>, input: In, key: Key) {
    super(flight, input);
    this.#key = key;
  }

  freed(): void {
    if (this.successor === undefined) this.flight.lastByKey.delete(this.#key);
    else this.flight.listener.unblocked(this.successor.task);
  }
}

/** The inputs of a `map` that have been pulled and not yet emitted, and how many of them there may be. */
export class Flight<In, T extends Carried> {
  readonly lastByKey: Map<Key, KeyedItem<In, T>> = new Map();
  readonly listener: FlightListener<T>;
  /** Settled and not emitted. */
  settledCount = 0;
  readonly #items = new Fifo<Item<In, T>>(Infinity);
  /** For results as they finish: the settled items, which have left `#items`. */
  readonly #finished: Fifo<Item<In, T>> | undefined;
  readonly #window: number | undefined;
  #completed = 0;
  /** Running averages, in encoded bytes. */
  #inputWeight = 0;
  #resultWeight = 0;

  constructor(listener: FlightListener<T>, ordered: boolean, window: number | undefined) {
    this.listener = listener;
    this.#finished = ordered ? undefined : new Fifo(Infinity);
    this.#window = window;
  }

  get size(): number {
    return this.#items.size + (this.#finished?.size ?? 0);
  }

  /** The item to emit next, if it has settled. */
  get ready(): Item<In, T> | undefined {
    const item = (this.#finished ?? this.#items).peek();
    return item?.isSettled ? item : undefined;
  }

  /** The most items at a time. By default it starts small, since the size of the results is not yet known. */
  window(parallelism: number): number {
    if (this.#window !== undefined) return this.#window;
    const byWeight = WINDOW_BYTES / (this.#inputWeight + this.#resultWeight + 1);
    return Math.max(
      2 * parallelism,
      Math.floor(Math.min(SMALLEST_WINDOW + 8 * this.#completed, LARGEST_WINDOW, byWeight)),
    );
  }

  /** Adds an input. Returns its task, unless that must wait for an earlier one with the same key. */
  add(carrier: Carrier<In, T>, input: In, key: Key | undefined): T | undefined {
    const keyed = key === undefined ? undefined : new KeyedItem(this, input, key),
      item = keyed ?? new Item(this, input);
    const task = item.task = carrier.prepare(input, item);
    this.#items.offer(item);
    this.#inputWeight = average(this.#inputWeight, carrier.weigh(task));
    if (keyed === undefined) return task;
    const before = this.lastByKey.get(key!);
    this.lastByKey.set(key!, keyed);
    if (before === undefined) return task;
    before.successor = keyed;
    return undefined;
  }

  settled(item: Item<In, T>): void {
    item.isSettled = true;
    this.settledCount++;
    this.#completed++;
    if (this.#finished !== undefined && this.#items.remove(item)) this.#finished.offer(item);
    this.listener.settled(item.task);
  }

  weighed(resultBytes: number): void {
    this.#resultWeight = average(this.#resultWeight, resultBytes);
  }

  /** Removes the item that is `ready`. */
  emit(): void {
    (this.#finished ?? this.#items).poll();
    this.settledCount--;
  }

  tasks(): Array<T> {
    return [...this.#finished ?? [], ...this.#items].map((item) => item.task);
  }
}

/** Rises quickly and falls slowly, so that large values narrow the window before many are in it. */
function average(current: number, sample: number): number {
  return current + (sample - current) / (sample > current ? 4 : 256);
}
