/** The message transport: the host's end of a thread that it shares no memory with. A carrier takes the bytes there. */
import { Buffer } from "node:buffer";
import { decode } from "../codec/decode.ts";
import { encodeOwn, nothing } from "../codec/encode.ts";
import { Payload } from "../codec/payload.ts";
import type { SharedInput } from "../codec/shared_input.ts";
import { type Address, addressOf, NO_CLASSES } from "../definition.ts";
import { now } from "../platform/time/clock.ts";
import { ProcessHold } from "../platform/time/timers.ts";
import { soon } from "../platform/time/turns.ts";
import { type Frame, FrameReader, FrameWriter, letterIn } from "../channel/messages/frames.ts";
import { Inlet } from "../channel/subtasks/inlet.ts";
import { Outbox } from "../channel/outbox.ts";
import {
  type ChildStart,
  type FromGuard,
  HANDED_OFF,
  SENT_AHEAD,
  type Stolen,
  type ToGuard,
  type ToMain,
} from "../channel/messages/pipe_protocol.ts";
import { endsRun, hasClaimed, Kind, Next, type Note, type Report, type Request } from "../channel/protocol.ts";
import { PipeSlot } from "../channel/messages/pipe_slot.ts";
import { SentAhead } from "../channel/messages/sent_ahead.ts";
import type { Mirrored } from "../channel/memory/window.ts";
import type { RunsApart, SendsAhead, Thread } from "./thread.ts";

/** With this many bytes of reports unread, the pipe is left to fill, which holds the child back. */
const MOST_UNREAD_BYTES = 512 * 1024, REPORT_BYTES = 128;

/** A child reads twenty times as fast as this. */
const BYTES_PER_MILLI = 25_000;

/** The way to one thread, such as the pipes to a child process. */
export interface Carrier {
  /** To the thread's event loop. */
  send(bytes: Uint8Array): void;
  /** To its guard, which listens while a task computes. */
  sendToGuard(bytes: Uint8Array): void;
  /** Stops reading the thread's reports, which in time holds it back, or goes on. */
  setPaused(isPaused: boolean): void;
  /** Ends the thread by force. */
  stop(): void;
  close(): void;
}

/** What a carrier tells its thread's host. */
export interface Recipient {
  /** True if the guard has ended the thread for its memory. */
  readonly isOverLimit: boolean;
  receiveReports(chunk: Uint8Array): void;
  receiveFromGuard(chunk: Uint8Array): void;
  /** Once the thread is dead, and all that it wrote has come. */
  markEnded(ended: NonNullable<Thread["ended"]>): void;
}

/** It keeps the reports that have come until the pool reads them. */
export class MessageThread implements Thread, RunsApart, SendsAhead, Recipient {
  readonly apart: RunsApart = this;
  readonly sendAhead: SendsAhead = this;
  readonly #carrier: Carrier;
  readonly #wake: () => void;
  readonly #hold: ProcessHold;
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
  #ended: Thread["ended"];

  /** Throws what `open` throws. */
  constructor(open: (recipient: Recipient) => Carrier, start: ChildStart, wake: () => void) {
    this.#carrier = open(this);
    this.#wake = wake;
    this.#hold = new ProcessHold();
    this.#tell({ start });
    this.#outbox = new Outbox(
      { postMessage: (forInbox) => this.#tell({ forInbox }) },
      { postMessage: (signal) => this.#tell({ signal }) },
    );
  }

  get #hasUnread(): boolean {
    if (this.#returned.length > 0) return true;
    if (this.#next === this.#unread.length) return false;
    // A child that has parked must get no later task while earlier ones may yet come back.
    const mustWait = this.#unread[this.#next].next === Next.Parked && this.#ahead.isInDoubt && !this.#ended;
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

  get isOverLimit(): boolean {
    return this.#isOverLimit;
  }

  get ended(): Thread["ended"] {
    return this.#ended;
  }

  get subtasks(): Inlet | undefined {
    return this.#inlet;
  }

  slot(index: number): PipeSlot {
    return this.#slots[index] ??= new PipeSlot(index, this);
  }

  tellGuard(letter: ToGuard): void {
    this.#carrier.sendToGuard(this.#frames.letter(letter));
  }

  introduce(address: Address): void {
    this.#tell({ forInbox: addressOf(address) });
  }

  /** Only if the child's tasks are so short that a trip for each would show. */
  take(claim: () => Mirrored | undefined): void {
    const ahead = this.#ahead;
    if (!ahead.startBatch()) return;
    for (let request; ahead.hasRoom && (request = claim()) !== undefined;) {
      this.#unsent.push(this.#frameOf(SENT_AHEAD, request, ahead.add(request.sequence!, request.payload.length)));
    }
  }

  recall(): void {
    this.#ahead.recall();
  }

  /** It has only the pool's window, so any change loses that. */
  setClaims(): void {
    this.recall();
  }

  watch(expected: number): void {
    this.#hold.set(expected > 0);
    if (this.#hasUnread) soon(this.#wake);
  }

  setLimit(limit: number): void {
    this.#tell({ limit });
    this.#tell({ signal: { type: "room" } });
  }

  reply(id: number, payload: Payload): void {
    this.#tell({ signal: { type: "reply", id, ...payload.toPort() } });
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
    if (this.#unreadBytes > MOST_UNREAD_BYTES) this.#carrier.setPaused(true);
    if (this.#hasUnread) this.#wake();
  }

  receiveFromGuard(chunk: Uint8Array): void {
    this.#guardFrames.read(chunk, (frame) => this.#hear(letterIn(frame) as FromGuard));
    if (this.#hasUnread) this.#wake();
  }

  nextReport(): Report | undefined {
    if (this.#returned.length > 0) {
      const claimed = this.#returned.shift()!;
      return { kind: Kind.Returned, payload: nothing(), slot: 0, next: Next.Stays, claimed, began: 0, took: 0 };
    }
    while (this.#hasUnread) {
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
    if (this.#unreadBytes > MOST_UNREAD_BYTES) this.#carrier.setPaused(false);
    [this.#unread, this.#next, this.#unreadBytes] = [[], 0, 0];
    return undefined;
  }

  markEnded(ended: NonNullable<Thread["ended"]>): void {
    this.#ended ??= ended;
    soon(this.#wake);
  }

  leave(): void {
    this.#tell({ signal: { type: "leave" } });
  }

  stop(): void {
    this.#carrier.stop();
  }

  close(): void {
    this.#hold.close();
    this.#inlet?.close();
    this.#ahead.close();
    this.#carrier.close();
  }

  #tell(letter: ToMain): void {
    this.#write(this.#frames.letter(letter));
  }

  #write(bytes: Uint8Array): void {
    if (bytes.length > BYTES_PER_MILLI) this.#readBy = Math.max(this.#readBy, now()) + bytes.length / BYTES_PER_MILLI;
    this.#carrier.send(bytes);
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
