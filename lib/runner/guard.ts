/**
 * The thread beside a child process's main one. It does for the host what that would do through shared memory, and
 * ends the child when it has too much memory or no host, whatever its task is doing. Importing it does nothing.
 */
import process from "node:process";
import { setInterval, setTimeout } from "node:timers";
import { HostDeque } from "../channel/subtasks/deque.ts";
import { FrameReader, FrameWriter, letterIn } from "../channel/messages/frames.ts";
import { recallFrom } from "../channel/messages/pipe_end.ts";
import {
  type ForGuard,
  type FromGuard,
  Pipe,
  type RunNumber,
  type Stolen,
  type ToGuard,
} from "../channel/messages/pipe_protocol.ts";
import { receive, type Signal } from "../channel/protocol.ts";
import { HostSlotWords, SLOTS_PER_PAGE } from "../channel/memory/slot_words.ts";
import { killSelf, openPipe } from "../platform/process/pipes.ts";

/** Where a child finds this module. */
export const GUARD_URL: string = import.meta.url;

/** How often it looks at the memory, if that has a limit, and at a run that it has interrupted. */
const LOOK_MILLIS = 10;

export interface GuardStart {
  /** Brings shared memory from the main thread, and takes signals to it. */
  readonly port: MessagePort;
  /** The bytes that the process may take beyond what it has now. */
  readonly limit: number;
  /** For the top level of an entry. */
  readonly argv: ReadonlyArray<string>;
}

export function main({ port, limit }: GuardStart): void {
  const guard = new Guard(port), most = process.memoryUsage.rss() + limit;
  if (limit < Infinity) setInterval(() => process.memoryUsage.rss() > most && guard.endForMemory(), LOOK_MILLIS);
  port.postMessage("ready");
}

class Guard {
  readonly #port: MessagePort;
  readonly #pipe = openPipe(Pipe.Guard);
  readonly #frames = new FrameWriter();
  readonly #pages: Array<SharedArrayBuffer> = [];
  readonly #slots: Array<{ readonly words: HostSlotWords; run: number }> = [];
  #taken: SharedArrayBuffer | undefined;
  #deque: HostDeque | undefined;

  constructor(port: MessagePort) {
    const frames = new FrameReader();
    this.#port = port;
    this.#pipe.on("close", killSelf);
    this.#pipe.on("data", (chunk: Uint8Array) => frames.read(chunk, (frame) => this.#obey(letterIn(frame) as ToGuard)));
  }

  endForMemory(): void {
    this.#tell({ isOverLimit: true }, killSelf);
  }

  #obey(order: ToGuard): void {
    // The host has heard of a slot or a subtask only after its memory was posted here.
    for (let memory; (memory = receive(this.#port) as ForGuard | undefined);) {
      if ("page" in memory) this.#pages.push(memory.page);
      else if ("taken" in memory) this.#taken = memory.taken;
      else this.#deque = new HostDeque(memory.deque);
    }
    if ("recall" in order) return this.#tell({ recalledFrom: recallFrom(this.#taken!, order.recall) });
    if ("steal" in order) return this.#tell({ stolen: this.#steal() });
    const { slot, run } = order, words = this.#wordsOf(order);
    if ("revoke" in order) this.#tell({ slot, run, revoked: words.revoke() });
    else if ("grant" in order) words.grant(order.grant) && this.#signal({ type: "grant", slot });
    else {
      words.interrupt(order.interrupt);
      this.#signal({ type: "interrupt", slot });
      this.#awaitAnswer(order, false);
    }
  }

  #wordsOf({ slot, run }: RunNumber): HostSlotWords {
    const page = this.#pages[Math.floor(slot / SLOTS_PER_PAGE)];
    const known = this.#slots[slot] ??= { words: new HostSlotWords(page, slot), run: 0 };
    for (; known.run < run; known.run++) known.words.advance();
    return known.words;
  }

  /** Tells the host when the main thread's event loop has seen an interruption, and when the handler listens for it. */
  #awaitAnswer({ slot, run }: RunNumber, hadAnswered: boolean): void {
    const { words, run: latest } = this.#slots[slot];
    if (latest !== run || words.phase === "ended") return;
    const { answered, listens } = words;
    if (answered && (listens || !hadAnswered)) this.#tell({ slot, run, answered, listens });
    if (!answered || !listens) setTimeout(() => this.#awaitAnswer({ slot, run }, answered), LOOK_MILLIS);
  }

  /** With none to take, the main thread reports its next. */
  #steal(): Stolen | undefined {
    let reported = 0;
    const accepts = (_: number, reportedBefore: number): boolean => (reported = reportedBefore, true);
    let stolen;
    while ((stolen = this.#deque!.steal(accepts)) === undefined) if (this.#deque!.want()) return undefined;
    const { label, request: { id, flags, payload } } = stolen;
    return { ...label, id, flags, reported, input: payload.toPort() };
  }

  #signal(signal: Signal): void {
    this.#port.postMessage(signal);
  }

  #tell(news: FromGuard, then?: () => void): void {
    this.#pipe.write(this.#frames.letter(news), then);
  }
}
