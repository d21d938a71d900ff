import type { Socket } from "node:net";
import { stripVTControlCharacters } from "node:util";
import { writeStderrLater } from "../../platform/threads/output.ts";
import { type Cancel, realTimer } from "../../platform/time/timers.ts";
import { giveWay } from "../../platform/time/turns.ts";

/** How much of its end is kept, to say why the child died. */
const KEPT_CHARACTERS = 2000;
/** Beyond this, the child waits for the reader. */
const MOST_UNWRITTEN_BYTES = 2 ** 20;
/** A reader that has stalled must not keep the pool from hearing a child. With the wait for silence, under a second. */
const LONGEST_WAIT_MILLIS = 500;

/** Passes a child's stderr on to the host's, without blocking the host. */
export class ChildStderr {
  readonly #waiting: Array<() => void> = [];
  #cancelWait: Cancel | undefined;
  #text = "";
  #unwritten = 0;

  /** What a dead child has left in the pipe is read at once, as it may say why. */
  constructor(pipe: Socket, isRunning: () => boolean) {
    const decoder = new TextDecoder();
    pipe.on("data", (chunk: Uint8Array) => {
      this.#text = (this.#text + decoder.decode(chunk, { stream: true })).slice(-KEPT_CHARACTERS);
      if ((this.#unwritten += chunk.length) > MOST_UNWRITTEN_BYTES && isRunning()) pipe.pause();
      // More may be in the pipe. Between two turns of the event loop, it is read.
      writeStderrLater(chunk).then(giveWay).then(giveWay).then(() => {
        if ((this.#unwritten -= chunk.length) <= MOST_UNWRITTEN_BYTES) pipe.resume();
        if (this.#unwritten === 0) this.#endWait();
      });
    });
  }

  get tail(): string {
    return stripVTControlCharacters(this.#text).trim();
  }

  /** Calls back, in order, once all that has come is written. So what a task prints comes before its result. */
  afterWriting(callback: () => void): void {
    if (this.#unwritten === 0) return callback();
    if (this.#waiting.push(callback) === 1) this.#cancelWait = realTimer(LONGEST_WAIT_MILLIS, () => this.#endWait());
  }

  #endWait(): void {
    this.#cancelWait?.();
    for (const callback of this.#waiting.splice(0)) callback();
  }
}
