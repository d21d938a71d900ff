import { Fifo } from "../queue/fifo.ts";
import type { Job, Owner } from "./job.ts";

/** The default window stays between these, and holds about this many bytes of inputs and results. */
const SMALLEST_WINDOW = 16, LARGEST_WINDOW = 2048, WINDOW_BYTES = 4 * 1024 * 1024;

/** Hears of a flight's progress. */
export interface FlightListener {
  settled(job: Job): void;
  /** The job before this one, with the same key, has ended. */
  unblocked(job: Job): void;
}

/** One input of a `map`, from being pulled until it is emitted. */
export class Item<In> implements Owner {
  readonly input: In;
  job!: Job;
  isSettled = false;
  position = 0;
  protected readonly flight: Flight<In>;

  constructor(flight: Flight<In>, input: In) {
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
class KeyedItem<In> extends Item<In> {
  key: string | number = 0;
  successor: KeyedItem<In> | undefined;

  freed(): void {
    if (this.successor === undefined) this.flight.lastByKey.delete(this.key);
    else this.flight.listener.unblocked(this.successor.job);
  }
}

/** The inputs of a `map` that have been pulled and not yet emitted, and how many of them there may be. */
export class Flight<In> {
  readonly lastByKey: Map<string | number, Item<In>> = new Map();
  readonly listener: FlightListener;
  /** Settled and not emitted. */
  settledCount = 0;
  readonly #items = new Fifo<Item<In>>(Infinity);
  /** For results as they finish: the settled items, which have left `#items`. */
  readonly #finished: Fifo<Item<In>> | undefined;
  readonly #window: number | undefined;
  #completed = 0;
  /** Running averages, in encoded bytes. */
  #inputWeight = 0;
  #resultWeight = 0;

  constructor(listener: FlightListener, ordered: boolean, window: number | undefined) {
    this.listener = listener;
    this.#finished = ordered ? undefined : new Fifo(Infinity);
    this.#window = window;
  }

  get size(): number {
    return this.#items.size + (this.#finished?.size ?? 0);
  }

  /** The item to emit next, if it has settled. */
  get ready(): Item<In> | undefined {
    const item = (this.#finished ?? this.#items).peek();
    return item?.isSettled ? item : undefined;
  }

  /** The most items at a time. By default it starts small, since the size of the results is not yet known. */
  window(threads: number): number {
    if (this.#window !== undefined) return this.#window;
    const byWeight = WINDOW_BYTES / (this.#inputWeight + this.#resultWeight + 1);
    return Math.max(2 * threads, Math.floor(Math.min(SMALLEST_WINDOW + 8 * this.#completed, LARGEST_WINDOW, byWeight)));
  }

  /** Adds an input. Returns its job, unless that must wait for an earlier one with the same key. */
  add(input: In, key: string | number | undefined, makeJob: (input: In, owner: Owner) => Job): Job | undefined {
    const item = key === undefined ? new Item(this, input) : new KeyedItem(this, input);
    const job = item.job = makeJob(input, item);
    this.#items.offer(item);
    this.#inputWeight = average(this.#inputWeight, job.payload.weight);
    if (!(item instanceof KeyedItem)) return job;
    const before = this.lastByKey.get(item.key = key!) as KeyedItem<In> | undefined;
    this.lastByKey.set(key!, item);
    if (before === undefined) return job;
    before.successor = item;
    return undefined;
  }

  settled(item: Item<In>): void {
    item.isSettled = true;
    this.settledCount++;
    this.#completed++;
    if (this.#finished !== undefined && this.#items.remove(item)) this.#finished.offer(item);
    this.listener.settled(item.job);
  }

  weighed(resultBytes: number): void {
    this.#resultWeight = average(this.#resultWeight, resultBytes);
  }

  /** Removes the item that is `ready`. */
  emit(): void {
    (this.#finished ?? this.#items).poll();
    this.settledCount--;
  }

  jobs(): Array<Job> {
    return Array.from(this.#items, (item) => item.job);
  }
}

/** Rises at once and falls slowly, so that large values narrow the window before many are in it. */
function average(current: number, sample: number): number {
  return current + (sample - current) / (sample > current ? 4 : 256);
}
