/**
 * How a thread learns that answers are in its inbox, even in the middle of a loop.
 *
 * ```text
 * word 0 POSTED   host   counts the batches of answers; a thread that may ask no more waits here
 *      1 WANTED   both   SIGNAL if the thread has gone back to its event loop, or NOTIFY if it blocks
 * ```
 */
import { newSharedBuffer } from "../platform/shared_memory.ts";
import type { SendSignal } from "./protocol.ts";
import { Spinner } from "./spinner.ts";

const POSTED = 0, WANTED = 1;
const NOTHING = 0, SIGNAL = 1, NOTIFY = 2;

/** The host's side, or its guard's. Call it after posting a batch. */
export function announceReplies(words: Int32Array, signal: SendSignal): void {
  Atomics.add(words, POSTED, 1);
  const wanted = Atomics.exchange(words, WANTED, NOTHING);
  if (wanted === SIGNAL) signal({ type: "readInbox" });
  else if (wanted === NOTIFY) Atomics.notify(words, POSTED);
}

/** A thread's side. */
export class ReplyWords {
  readonly buffer: SharedArrayBuffer = newSharedBuffer(8);
  readonly #words = new Int32Array(this.buffer);
  readonly #spinner = new Spinner();
  #seen = 0;

  /** True if a batch has come since the last call. */
  take(): boolean {
    const seen = this.#seen;
    return (this.#seen = Atomics.load(this.#words, POSTED)) !== seen;
  }

  /** True if one comes within a moment. */
  spin(): boolean {
    return this.#spinner.spin(this.#hasNews);
  }

  /** Asks to be signalled of the next. False if that has come already. */
  sleep(): boolean {
    Atomics.store(this.#words, WANTED, SIGNAL);
    return !this.#hasNews();
  }

  block(millis: number): void {
    Atomics.store(this.#words, WANTED, NOTIFY);
    Atomics.wait(this.#words, POSTED, this.#seen, millis);
  }

  readonly #hasNews = (): boolean => Atomics.load(this.#words, POSTED) !== this.#seen;
}
