/** The host's end of the pipes to one child process. */
import { Buffer } from "node:buffer";
import { decode } from "../codec/decode.ts";
import { encodeOwn, nothing } from "../codec/encode.ts";
import { Payload } from "../codec/payload.ts";
import type { SharedInput } from "../codec/shared_input.ts";
import { type Address, addressOf, NO_CLASSES } from "../definition.ts";
import { now } from "../platform/clock.ts";
import { type Frame, FrameReader, FrameWriter, letterIn } from "./frames.ts";
import { Inlet } from "./inlet.ts";
import { Outbox } from "./outbox.ts";
import { type FromGuard, HANDED_OFF, SENT_AHEAD, type Stolen, type ToGuard, type ToMain } from "./pipe_protocol.ts";
import { endsRun, hasClaimed, Kind, Next, type Note, type Report, type Request } from "./protocol.ts";
import { PipeSlot } from "./pipe_slot.ts";
import { SentAhead } from "./sent_ahead.ts";
import type { Mirrored } from "./window.ts";

/** With this many bytes of reports unread, the pipe is left to fill, which holds the child back. */
const MOST_UNREAD_BYTES = 512 * 1024, REPORT_BYTES = 128;

/** A child reads twenty times as fast as this. */
const BYTES_PER_MILLI = 25_000;

/** The streams that lead to a child. */
export interface Pipes {
  readonly reports: { pause(): void; resume(): void };
  readonly requests: { write(bytes: Uint8Array): void };
  readonly guard: { write(bytes: Uint8Array): void };
}

/** It keeps the reports that have come until the pool reads them. */
export class PipeHost {
  readonly #pipes: Pipes;
  readonly #frames = new FrameWriter();
  readonly #reportFrames = new FrameReader();
  readonly #guardFrames = new FrameReader();
  readonly #outbox: Outbox;
  readonly #slots: Array<PipeSlot> = [];
  readonly #ahead = new SentAhead((recall) => this.tellGuard({ recall }));
  /** The frames of the requests that go with the next hand-off. */
  readonly #unsent: Array<Uint8Array> = [];
  /** The sequence numbers of those that have come back. */
  readonly #returned: Array<number> = [];
  #unread: Array<Report> = [];
  #next = 0;
  #unreadBytes = 0;
  #received = 0;
  #inlet: Inlet | undefined;
  /** While the guard is asked for a subtask: what the child has reported since, and what the guard has sent. */
  #theft: { readonly withdrawn: Set<unknown>; hasForked?: true; stolen?: Stolen } | undefined;
  #readBy = 0;
  #isLeaving = false;
  #isOverLimit = false;
  #hasEnded = false;

  constructor(pipes: Pipes) {
    this.#pipes = pipes;
    this.#outbox = new Outbox(
      { postMessage: (forInbox) => this.tell({ forInbox }) },
      { postMessage: (signal) => this.tell({ signal }) },
    );
  }

  get hasUnread(): boolean {
    if (this.#returned.length > 0) return true;
    if (this.#next === this.#unread.length) return false;
    // A child that has parked must get no later task while earlier ones may yet come back.
    const mustWait = this.#unread[this.#next].next === Next.Parked && this.#ahead.isInDoubt && !this.#hasEnded;
    if (mustWait) this.#ahead.recall();
    return !mustWait;
  }

  /** True while a child that is not blocked may still be reading what it was sent. */
  get mayBeReading(): boolean {
    return now() < this.#readBy;
  }

  get isLeaving(): boolean {
    return this.#isLeaving;
  }

  /** True if the guard has ended the child for its memory. */
  get isOverLimit(): boolean {
    return this.#isOverLimit;
  }

  /** True once the child is dead, and all that it wrote has come. */
  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  /** Absent until the child's first subtask. */
  get inlet(): Inlet | undefined {
    return this.#inlet;
  }

  slot(index: number): PipeSlot {
    return this.#slots[index] ??= new PipeSlot(index, this);
  }

  tell(letter: ToMain): void {
    this.#write(this.#frames.letter(letter));
  }

  tellGuard(letter: ToGuard): void {
    this.#pipes.guard.write(this.#frames.letter(letter));
  }

  introduce(address: Address): void {
    this.tell({ forInbox: addressOf(address) });
  }

  /** Claims requests to go with the next hand-off, if the child's tasks are so short that a trip for each would show. */
  takeAhead(claim: () => Mirrored | undefined): void {
    const ahead = this.#ahead;
    if (!ahead.startBatch()) return;
    for (let request; ahead.hasRoom && (request = claim()) !== undefined;) {
      this.#unsent.push(this.#frameOf(SENT_AHEAD, request, ahead.add(request.sequence!, request.payload.length)));
    }
  }

  recall(): void {
    this.#ahead.recall();
  }

  handOff(request: Request): void {
    const frame = this.#frameOf(HANDED_OFF, request, 0);
    this.#write(this.#unsent.length === 0 ? frame : Buffer.concat([...this.#unsent.splice(0), frame]));
  }

  forget(input: SharedInput): void {
    this.#outbox.forget(input);
  }

  receiveReports(chunk: Uint8Array): void {
    this.#reportFrames.read(chunk, this.#onReport);
    if (this.#unreadBytes > MOST_UNREAD_BYTES) this.#pipes.reports.pause();
  }

  receiveFromGuard(chunk: Uint8Array): void {
    this.#guardFrames.read(chunk, (frame) => this.#hear(letterIn(frame) as FromGuard));
  }

  /** The next report, until there is none. Once it has given one that ends a run, the slot's next run is current. */
  nextReport(): Report | undefined {
    if (this.#returned.length > 0) {
      const claimed = this.#returned.shift()!;
      return { kind: Kind.Returned, payload: nothing(), slot: 0, next: Next.Stays, claimed, began: 0, took: 0 };
    }
    while (this.hasUnread) {
      const report = this.#unread[this.#next++], { kind } = report;
      if (kind === Kind.Leaving) this.#isLeaving = true;
      else if (kind === Kind.Note) this.#note(decode(report.payload, NO_CLASSES) as Note);
      else {
        this.slot(report.slot).follow(report);
        if (endsRun(kind)) this.#ahead.noteTime(report.took);
        return hasClaimed(report.next) ? { ...report, claimed: this.#ahead.claim(report.claimed) } : report;
      }
    }
    if (this.#next === 0 || this.#next < this.#unread.length) return undefined;
    if (this.#unreadBytes > MOST_UNREAD_BYTES) this.#pipes.reports.resume();
    [this.#unread, this.#next, this.#unreadBytes] = [[], 0, 0];
    return undefined;
  }

  markEnded(): void {
    this.#hasEnded = true;
  }

  close(): void {
    this.#inlet?.close();
    this.#ahead.close();
  }

  #write(bytes: Uint8Array): void {
    if (bytes.length > BYTES_PER_MILLI) this.#readBy = Math.max(this.#readBy, now()) + bytes.length / BYTES_PER_MILLI;
    this.#pipes.requests.write(bytes);
  }

  #frameOf(kind: number, { definition, flags, payload }: Request, number: number): Uint8Array {
    if (payload.attachments !== undefined) this.#outbox.sendShared(payload, "new");
    return this.#frames.frame({ kind, first: definition.id, second: flags, third: number, time: 0, payload });
  }

  readonly #onReport = ({ kind, first, second, third, time, payload }: Frame): void => {
    this.#add(kind as Kind, first, second as Next, time, payload, third);
    this.#received = this.#received + 1 | 0;
    if (this.#theft === undefined) return;
    if (kind === Kind.Withdrawn) this.#theft.withdrawn.add(decode(payload, NO_CLASSES));
    else if (kind === Kind.Forked) this.#theft.hasForked = true;
    this.#passStolen();
  };

  #add(kind: Kind, slot: number, next: Next, took: number, payload: Payload, claimed = 0): void {
    this.#unread.push({ kind, payload, slot, next, claimed, began: now() - took, took });
    this.#unreadBytes += REPORT_BYTES + payload.weight;
  }

  #note(note: Note): void {
    // The deque is out of reach. The guard takes one subtask at a time from it, which comes as if it had spilled.
    const deque = { size: 0, want: () => this.#askForSubtask(), steal: () => undefined };
    (this.#inlet ??= new Inlet(deque, { hasRead: () => true }, this.#outbox.signals)).note(note);
  }

  #askForSubtask(): true {
    if (this.#theft === undefined) this.tellGuard({ steal: true });
    this.#theft ??= { withdrawn: new Set() };
    return true;
  }

  #hear(news: FromGuard): void {
    if ("slot" in news) this.#slots[news.slot].hear(news);
    else if ("isOverLimit" in news) this.#isOverLimit = true;
    else if ("recalledFrom" in news) this.#returned.push(...this.#ahead.takeBack(news.recalledFrom));
    else if (news.stolen !== undefined) {
      this.#theft!.stolen = news.stolen;
      this.#passStolen();
    } else {
      // The guard has asked to be told of the next push, but that report may have overtaken this answer.
      const wasOvertaken = this.#theft!.hasForked;
      this.#theft = undefined;
      if (wasOvertaken) this.#askForSubtask();
    }
  }

  /** Puts a stolen subtask among the reports, after those that say whose it is. Its parent may have ended since. */
  #passStolen(): void {
    const { stolen, withdrawn } = this.#theft!;
    if (stolen === undefined || (stolen.reported - this.#received | 0) > 0) return;
    this.#theft = undefined;
    if (withdrawn.has(stolen.ticket)) return void this.#askForSubtask();
    const { input, ...spilled } = stolen;
    this.#add(Kind.Note, 0, Next.Stays, 0, encodeOwn({ spilled }));
    this.#add(Kind.Spilled, stolen.slot, Next.Stays, 0, Payload.fromPort(input));
  }
}
