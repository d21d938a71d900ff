import { type Cancel, realTimer } from "../../platform/time/timers.ts";

/** A child is sent about this much work ahead, in at most so many requests and bytes. */
const BATCH_MILLIS = 1, MOST_REQUESTS = 128, MOST_BYTES = 64 * 1024;
/** What it has not begun by then is asked back, since it may be waiting behind a long task. */
const RECALL_MILLIS = 4;

/**
 * The requests that the host has claimed from the window for a child, and sent along with a hand-off. They are numbered
 * in order. The child takes each by moving a count on, and its guard takes the rest back by moving that past them.
 */
export class SentAhead {
  readonly #askGuard: (end: number) => void;
  /** The sequence numbers in the window of the latest batch, which ends at the number `#end`. */
  #sequences: Array<number> = [];
  #end = 0;
  /** How many of them have been neither reported as claimed nor given back. */
  #left = 0;
  #recall: "notAsked" | "asked" | "answered" = "notAsked";
  #cancelTimer: Cancel | undefined;
  /** The milliseconds of a run. It rises at once, and falls slowly. */
  #took = BATCH_MILLIS;
  #bytes = 0;

  constructor(askGuard: (end: number) => void) {
    this.#askGuard = askGuard;
  }

  /** True while a request may yet come back. */
  get isInDoubt(): boolean {
    return this.#left > 0 && this.#recall !== "answered";
  }

  get hasRoom(): boolean {
    return this.#left < Math.min(MOST_REQUESTS, BATCH_MILLIS / this.#took - 1) && this.#bytes < MOST_BYTES;
  }

  noteTime(millis: number): void {
    this.#took = Math.max(millis, this.#took / 2);
  }

  /** False if the last is not over. */
  startBatch(): boolean {
    if (this.#left > 0 || this.#recall === "asked") return false;
    [this.#sequences, this.#bytes, this.#recall] = [[], 0, "notAsked"];
    return true;
  }

  /** Returns the request's number. */
  add(sequence: number, bytes: number): number {
    if (this.#left++ === 0) this.#cancelTimer = realTimer(RECALL_MILLIS, () => this.recall(), false);
    this.#sequences.push(sequence);
    this.#bytes += bytes;
    return (this.#end = this.#end + 1 | 0) - 1 | 0;
  }

  /** For the report of a claim. Returns its sequence number. */
  claim(number: number): number {
    if (--this.#left === 0) this.#cancelTimer!();
    return this.#sequences.at(number - this.#end | 0)!;
  }

  recall(): void {
    if (this.#left === 0 || this.#recall !== "notAsked") return;
    this.#recall = "asked";
    this.#askGuard(this.#end);
  }

  /** For the guard's answer, which is the first number that the child has not taken. Returns their sequence numbers. */
  takeBack(from: number): Array<number> {
    const sequences = this.#sequences.slice(this.#sequences.length - (this.#end - from | 0));
    this.#recall = "answered";
    this.#left -= sequences.length;
    this.close();
    return sequences;
  }

  close(): void {
    this.#cancelTimer?.();
  }
}
