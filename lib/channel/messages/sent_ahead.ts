import { now } from "../../platform/time/clock.ts";
import { type Cancel, realTimer } from "../../platform/time/timers.ts";
import type { Mirrored } from "../memory/window.ts";

/** A thread is sent about this much work ahead, in at most so many requests. */
const BATCH_MILLIS = 1, MOST_REQUESTS = 256;
/** Shorter runs are averaged, since a browser's clock may be coarser than they are. */
const SHORT_MILLIS = 0.25, AVERAGED_RUNS = 16;
/** What it has not begun by then is asked back, since it may be waiting behind a long task. */
export const RECALL_MILLIS = 4;

/**
 * The requests that the host has claimed from the window for a thread, and sent along with a hand-off. They are numbered
 * in order. The thread takes each by moving a count on, and its guard takes the rest back by moving that past them.
 */
export class SentAhead {
  readonly #askGuard: (end: number) => void;
  /** By task id, the milliseconds of a run. A long run raises that at once. */
  readonly #took: Array<number | undefined> = [];
  /** The latest batch, which ends at the number `#end`. Those that have been claimed or given back are forgotten. */
  #batch: Array<{ readonly request: Mirrored; readonly isJoined: boolean } | undefined> = [];
  #end = 0;
  /** How many of them have been neither reported as claimed nor given back. */
  #left = 0;
  #recall: "notAsked" | "asked" | "answered" = "notAsked";
  #recallAt = 0;
  /** One timer serves many batches. */
  #cancelTimer: Cancel | undefined;
  #millis = 0;
  #bytesLeft = 0;

  constructor(askGuard: (end: number) => void) {
    this.#askGuard = askGuard;
  }

  /** True while a request may yet come back. */
  get isInDoubt(): boolean {
    return this.#left > 0 && this.#recall !== "answered";
  }

  readonly hasRoomFor = (request: Mirrored): boolean =>
    this.#left < MOST_REQUESTS && request.payload.weight <= this.#bytesLeft &&
    this.#millis + this.#millisOf(request) < BATCH_MILLIS;

  noteTime(taskId: number, millis: number): void {
    const took = this.#took[taskId] ?? BATCH_MILLIS, isShort = Math.max(took, millis) < SHORT_MILLIS;
    this.#took[taskId] = isShort ? took + (millis - took) / AVERAGED_RUNS : Math.max(millis, took / 3);
  }

  /** `first` is the hand-off. False if the last batch is not over. */
  startBatch(first: Mirrored, mostBytes: number): boolean {
    if (this.#left > 0 || this.#recall === "asked") return false;
    [this.#batch, this.#bytesLeft, this.#millis, this.#recall] = [[], mostBytes, this.#millisOf(first), "notAsked"];
    return true;
  }

  /** Returns the request's number. */
  add(request: Mirrored, isJoined: boolean): number {
    if (this.#left++ === 0) {
      this.#recallAt = now() + RECALL_MILLIS;
      this.#cancelTimer ??= realTimer(RECALL_MILLIS, this.#onTimer, false);
    }
    this.#batch.push({ request, isJoined });
    this.#bytesLeft -= request.payload.weight;
    this.#millis += this.#millisOf(request);
    return (this.#end = this.#end + 1 | 0) - 1 | 0;
  }

  /** For the report of a claim. */
  claim(number: number): Mirrored {
    this.#left--;
    const index = this.#batch.length + (number - this.#end | 0), { request } = this.#batch[index]!;
    this.#batch[index] = undefined;
    return request;
  }

  /** True if the thread could have come to this request with no report. */
  isWithinReach(request: Mirrored): boolean {
    return this.#batch.find((it) => it !== undefined && (!it.isJoined || it.request === request))?.isJoined === true;
  }

  recall(): void {
    if (this.#left === 0 || this.#recall !== "notAsked") return;
    this.#recall = "asked";
    this.#askGuard(this.#end);
  }

  /** For the guard's answer, which is the first number that the thread has not taken. */
  takeBack(from: number): Array<Mirrored> {
    const start = this.#batch.length - (this.#end - from | 0);
    const requests = this.#batch.slice(start).map((it) => it!.request);
    this.#batch.fill(undefined, start);
    this.#recall = "answered";
    this.#left -= requests.length;
    return requests;
  }

  close(): void {
    this.#cancelTimer?.();
  }

  readonly #onTimer = (): void => {
    const millis = this.#left > 0 ? this.#recallAt - now() : 0;
    this.#cancelTimer = millis > 0 ? realTimer(millis, this.#onTimer, false) : undefined;
    if (millis <= 0) this.recall();
  };

  #millisOf({ definition }: Mirrored): number {
    return this.#took[definition.id] ?? BATCH_MILLIS;
  }
}
