import type { Socket } from "node:net";
import { builtIn } from "../../platform/process.ts";
import { writeStderrLater } from "../../platform/threads/output.ts";
import { type Cancel, realTimer } from "../../platform/time/timers.ts";
import { giveWay } from "../../platform/time/turns.ts";

const { stripVTControlCharacters } = builtIn("node:util");

/** How much of its end is kept, to say why the child died. */
const KEPT_CHARACTERS = 2000;
/** Beyond this, the child waits for the reader. */
const MOST_UNWRITTEN_BYTES = 2 ** 20;
/** A reader that has stalled must not keep the pool from hearing a child. With the wait for silence, under a second. */
const LONGEST_WAIT_MILLIS = 500;

/** Takes the text of one of a child's streams. */
export type Listener = (text: string, stream: "stdout" | "stderr") => void;

/** Passes what a child prints on to a listener. With none, its stderr goes to the host's, without blocking the host. */
export class ChildOutput {
  readonly #listener: Listener | undefined;
  readonly #isRunning: () => boolean;
  readonly #waiting: Array<() => void> = [];
  #cancelWait: Cancel | undefined;
  #text = "";
  #unwritten = 0;

  constructor(listener: Listener | undefined, isRunning: () => boolean) {
    this.#listener = listener;
    this.#isRunning = isRunning;
  }

  /** What a dead child has left in the pipe is read at once, as it may say why. */
  read(pipe: Socket, stream: "stdout" | "stderr"): void {
    const decoder = new TextDecoder();
    pipe.on("data", (chunk: Uint8Array) => {
      const text = decoder.decode(chunk, { stream: true });
      if (stream === "stderr") this.#text = (this.#text + text).slice(-KEPT_CHARACTERS);
      if (this.#listener === undefined) {
        if (this.#unwritten + chunk.length > MOST_UNWRITTEN_BYTES && this.#isRunning()) pipe.pause();
        this.#holdFor(writeStderrLater(chunk), chunk.length, pipe);
      } else {
        this.#holdFor(Promise.resolve(), 1);
        if (text !== "") this.#listener(text, stream);
      }
    });
  }

  get tail(): string {
    return stripVTControlCharacters(this.#text).trim();
  }

  /** Calls back, in order, once all that has come is written. So what a task prints comes before its result. */
  afterWriting(callback: () => void): void {
    // Output that was printed first may still be in its pipe.
    if (this.#listener !== undefined) this.#holdFor(Promise.resolve(), 1);
    if (this.#unwritten === 0) return callback();
    if (this.#waiting.push(callback) === 1) this.#cancelWait = realTimer(LONGEST_WAIT_MILLIS, () => this.#endWait());
  }

  /** More may be in the pipe. Between two turns of the event loop, it is read. */
  #holdFor(writing: Promise<void>, bytes: number, paused?: Socket): void {
    this.#unwritten += bytes;
    writing.then(giveWay).then(giveWay).then(() => {
      if ((this.#unwritten -= bytes) <= MOST_UNWRITTEN_BYTES) paused?.resume();
      if (this.#unwritten === 0) this.#endWait();
    });
  }

  #endWait(): void {
    this.#cancelWait?.();
    for (const callback of this.#waiting.splice(0)) callback();
  }
}
