/** A thread's end of the message transport: what stands in there for the mailbox, the window and the report ring. */
import { newSharedBuffer } from "../../platform/shared_memory.ts";
import { ThreadMailbox } from "../memory/mailbox.ts";
import type { RequestCopy } from "../memory/request.ts";
import { Claim, Flag, type ForInbox, type Message, type Next, type Signal } from "../protocol.ts";
import { ThreadEnd } from "../thread_end.ts";
import { type ForGuard, type Frame, HANDED_OFF, JOINED, type ToMain } from "./letters.ts";

/** A mailbox that the thread's own event loop fills. */
export class MessageEnd extends ThreadMailbox {
  override readonly isShared = false;
  readonly end: ThreadEnd;
  readonly #signal: (signal: Signal) => void;
  readonly #inbox: Array<ForInbox> = [];
  readonly #window = new AheadWindow();
  #request: Frame | undefined;
  #limit = 1;
  #wake: (() => void) | undefined;

  /** The memory that a thread would share with the host goes to `tellGuard`. `fromGuard` takes what that has posted. */
  constructor(
    report: (frame: Frame) => void,
    tellGuard: (memory: ForGuard) => void,
    signal: (signal: Signal) => void,
    fromGuard?: () => unknown,
  ) {
    super();
    this.#signal = signal;
    const share = (memory: ForGuard): void => {
      tellGuard(memory);
      if ("deque" in memory) this.end.note({ sharedSet: 0, contents: [] }); // The host must know that there is one.
    };
    const reports = {
      written: 0,
      prepare: () => true,
      write(first: number, { kind, payload }: Message, second: Next, third: number, began: number, ended: number) {
        report({ kind, first, second, third, time: ended - began, payload });
        reports.written = reports.written + 1 | 0;
      },
    };
    this.end = new ThreadEnd({
      mailbox: this,
      reports,
      share,
      window: this.#window,
      receive: () => this.#inbox.shift() ?? fromGuard?.(),
    });
    tellGuard({ taken: this.#window.taken });
  }

  /** The host sends ahead only what the thread may claim. */
  override get claims(): number {
    return Claim.Common;
  }

  override get limit(): number {
    return this.#limit;
  }

  override get posted(): boolean {
    return this.#request !== undefined;
  }

  /** True if the last claim need not be reported yet. A task that has a time limit says when it begins. */
  get claimMayWait(): boolean {
    return this.#window.lastMayWait;
  }

  post(request: Frame): void {
    if (request.kind !== HANDED_OFF) return this.#window.add(request);
    this.#request = request;
    this.#wake?.();
  }

  /** Begins none of the requests that were sent ahead. The host takes them back once the thread has parked. */
  dropAhead(): void {
    this.#window.clear();
  }

  hear(letter: ToMain): void {
    if ("signal" in letter) this.#signal(letter.signal);
    else if ("limit" in letter) this.#limit = letter.limit;
    else this.#inbox.push(letter.forInbox);
  }

  override sleep(): Promise<void> {
    return new Promise((resolve) => this.#wake = resolve);
  }

  override take(copy: RequestCopy): number {
    const { first, second, payload } = this.#request!;
    this.#request = undefined;
    copy.borrow(first, second, payload);
    return 0;
  }
}

/** The requests that were sent ahead. They stand in for the window. */
class AheadWindow {
  /** One word: the number of the first request that neither this nor the guard has taken. */
  readonly taken: SharedArrayBuffer = newSharedBuffer(4);
  readonly #words = new Int32Array(this.taken);
  readonly #requests: Array<Frame> = [];
  #lastMayWait = false;

  get lastMayWait(): boolean {
    return this.#lastMayWait;
  }

  add(request: Frame): void {
    this.#requests.push(request);
  }

  clear(): void {
    this.#requests.length = 0;
  }

  seek(): void {}

  /** Returns the request's number, or undefined if there is none. */
  claim(copy: RequestCopy): number | undefined {
    for (let request; (request = this.#requests.shift()) !== undefined;) {
      const { first, second, third: number, time, payload } = request;
      if (time < Infinity && Date.now() > time) continue;
      if (Atomics.compareExchange(this.#words, 0, number, number + 1) !== number) continue;
      copy.borrow(first, second, payload);
      this.#lastMayWait = request.kind === JOINED || (second & Flag.Timed) !== 0;
      return number;
    }
    return undefined;
  }
}
