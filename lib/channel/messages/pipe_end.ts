/** A child process's end of its pipes: what stands in there for the mailbox, the window and the report ring. */
import { decode } from "../../codec/decode.ts";
import { recycle } from "../../codec/encode.ts";
import { NO_CLASSES } from "../../definition.ts";
import { now } from "../../platform/time/clock.ts";
import { type Frame, FrameWriter } from "./frames.ts";
import { HostMailbox, ThreadMailbox } from "../memory/mailbox.ts";
import type { ForGuard } from "./pipe_protocol.ts";
import { Claim, Kind, type Message, Next, type Note } from "../protocol.ts";
import type { ReportSink } from "../memory/reporter.ts";
import type { RequestCopy } from "../memory/request.ts";

/** A mailbox that the child's own event loop fills. */
export class PipeMailbox extends ThreadMailbox {
  override readonly isShared = false;
  readonly #own: HostMailbox;
  readonly #onLeaving: () => void;
  #request: Frame | undefined;
  #wake: (() => void) | undefined;

  constructor(onLeaving: () => void) {
    const own = new HostMailbox();
    super(own.buffer);
    this.#own = own;
    this.#onLeaving = onLeaving;
  }

  /** The host sends ahead only what the child may claim. */
  override get claims(): number {
    return Claim.Shared;
  }

  override get posted(): boolean {
    return this.#request !== undefined;
  }

  post(request: Frame): void {
    this.#request = request;
    this.#wake?.();
  }

  setLimit(slots: number): void {
    this.#own.setLimit(slots);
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

  override markLeaving(): void {
    this.#onLeaving();
  }
}

/** The requests that were sent ahead. They stand in for the window. */
export class PipeWindow {
  /** One word: the number of the first request that neither this nor the guard has taken. */
  readonly taken: SharedArrayBuffer = new SharedArrayBuffer(4);
  readonly #words = new Int32Array(this.taken);
  readonly #requests: Array<Frame> = [];

  add(request: Frame): void {
    this.#requests.push(request);
  }

  seek(): void {}

  /** Returns the request's number, or undefined if there is none. */
  claim(copy: RequestCopy): number | undefined {
    for (let request; (request = this.#requests.shift()) !== undefined;) {
      const { first, second, third: number, payload } = request;
      if (Atomics.compareExchange(this.#words, 0, number, number + 1) !== number) continue;
      copy.borrow(first, second, payload);
      return number;
    }
    return undefined;
  }
}

/** Takes back the requests before `end` from the child of this `PipeWindow.taken`. Returns the number of the first. */
export function recallFrom(taken: SharedArrayBuffer, end: number): number {
  return Atomics.exchange(new Int32Array(taken), 0, end);
}

/** Each report is in the pipe before the child goes on, so none dies with it, and a slow host holds it back. */
export class PipeReporter implements ReportSink {
  readonly #frames = new FrameWriter();
  readonly #writeAll: (bytes: Uint8Array) => void;
  readonly #tellGuard: (memory: ForGuard) => void;
  #written = 0;

  constructor(writeAll: (bytes: Uint8Array) => void, tellGuard: (memory: ForGuard) => void) {
    this.#writeAll = writeAll;
    this.#tellGuard = tellGuard;
  }

  get written(): number {
    return this.#written;
  }

  prepare(): boolean {
    return true;
  }

  write(slot: number, { kind, payload }: Message, next: Next, claimed: number, began: number, ended: number): void {
    this.#writeAll(
      this.#frames.frame({ kind, first: slot, second: next, third: claimed, time: ended - began, payload }),
    );
    this.#written = this.#written + 1 | 0;
    recycle(payload);
  }

  /** The memory that a thread would share with the host is for the guard. */
  send(slot: number, message: Message): void {
    const { kind, payload } = message;
    if (kind === Kind.NewSlots) return this.#tellGuard({ page: decode(payload, NO_CLASSES) as SharedArrayBuffer });
    const note = kind === Kind.Note ? decode(payload, NO_CLASSES) as Note : undefined;
    if (note !== undefined && "deque" in note) return this.#tellGuard(note);
    const time = now();
    this.write(slot, message, Next.Stays, 0, time, time);
  }
}
