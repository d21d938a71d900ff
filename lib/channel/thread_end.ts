import { encodeOwn, nothing } from "../codec/encode.ts";
import { attachmentsOf, type Payload } from "../codec/payload.ts";
import type { Address } from "../definition.ts";
import { now } from "../platform/time/clock.ts";
import { Inbox } from "./inbox.ts";
import type { ThreadMailbox } from "./memory/mailbox.ts";
import { RequestCopy } from "./memory/request.ts";
import { newPage, SLOTS_PER_PAGE, ThreadSlotWords } from "./memory/slot_words.ts";
import type { ThreadWindow } from "./memory/window.ts";
import {
  Claim,
  DEPTH_SHIFT,
  Flag,
  Kind,
  type Message,
  Next,
  type Note,
  type ReportSink,
  type Request,
  type ThreadMemory,
} from "./protocol.ts";
import { Stopwatch } from "./stopwatch.ts";

const TASKS = Claim.Common | Claim.Own;
/** A run with any of these flags, or a subtask, is never given an estimated time. */
const EXACTLY_TIMED = Flag.Stream | Flag.Timed | Flag.Traced | -1 << DEPTH_SHIFT;

/** What a transport gives a thread. */
interface EndParts {
  readonly mailbox: ThreadMailbox;
  readonly reports: ReportSink;
  readonly window: Pick<ThreadWindow, "seek" | "claim"> | undefined;
  /** Takes the next message for the inbox, if there is one. */
  receive(): unknown;
  /** Default: the host is sent it, in a note. */
  readonly share?: (memory: ThreadMemory) => void;
}

/** A thread's end of the channel. It owns the slots: which are in use, and which one is parked. */
export class ThreadEnd {
  readonly mailbox: ThreadMailbox;
  readonly inbox: Inbox;
  readonly share: (memory: ThreadMemory) => void;
  readonly #reports: ReportSink;
  readonly #window: EndParts["window"];
  readonly #free: Array<SlotEnd> = [];
  #page!: SharedArrayBuffer;
  /** The slot whose input is being decoded. */
  #reader!: SlotEnd;
  #slotsMade = 0;
  #slotsInUse = 0;
  /** A thread has one parked slot at most, since its mailbox holds one request. */
  #hasParked = false;

  constructor({ mailbox, reports, window, receive, share }: EndParts) {
    this.share = share ?? ((memory) => this.note(memory));
    this.mailbox = mailbox;
    this.#reports = reports;
    this.#window = window;
    this.inbox = new Inbox(receive, () => this.#awaitInput(this.#reader));
  }

  /** How far the reports have got. */
  get reported(): number {
    return this.#reports.written;
  }

  /** True while one slot is in use, as is always so for a thread that holds one task at a time. */
  get usesOneSlot(): boolean {
    return this.#slotsInUse === 1;
  }

  /** Ask before a run begins: the host may not have seen its claim, and will then give it to another thread. */
  get isCondemnedForAnother(): boolean {
    return this.#slotsInUse > 1 && this.mailbox.condemned;
  }

  /** True if the thread may use one more slot than it does. */
  get hasRoom(): boolean {
    return this.#slotsInUse < this.mailbox.limit;
  }

  /** False while a slot is parked, and while code is loading, which another task must not overtake. */
  get canOpen(): boolean {
    return !this.#hasParked && !this.mailbox.isLoading;
  }

  /** Takes another slot into use, and says so with a report of this kind. It claims a task if it may, or parks. */
  open(kind: Kind, mayClaim: boolean): [SlotEnd, Next] {
    const slot = this.#free.pop() ?? this.#makeSlot(), message = { kind, payload: nothing() };
    this.#slotsInUse++;
    this.#reports.prepare(message.payload);
    slot.stopwatch.restart();
    return [slot, this.#goOn(slot, message, mayClaim ? TASKS : Claim.None, true)];
  }

  /** Takes the request that the mailbox says was posted, for the parked slot. */
  take(slot: SlotEnd): void {
    const cursor = this.mailbox.take(slot.request);
    this.#window?.seek(cursor);
    this.#hasParked = false;
  }

  get hasParked(): boolean {
    return this.#hasParked;
  }

  /** The input of a slot's run. It may be taken from the host for good, so only a run that is about to begin asks. */
  inputOf(slot: SlotEnd): Payload {
    this.#reader = slot;
    if (!slot.request.onPort) return slot.request.payload;
    this.#awaitInput(slot);
    const input = this.inbox.input(slot.index);
    slot.stopwatch.restart(); // Were this counted as running, the host would not expect the next such task to be short.
    return input;
  }

  /** Sends a report that ends no run. */
  say(slot: number, kind: Kind, payload: Payload = nothing()): void {
    this.#reports.prepare(payload);
    const time = now();
    this.#reports.write(slot, { kind, payload }, Next.Stays, 0, time, time);
  }

  note(note: Note): void {
    this.say(0, Kind.Note, encodeOwn(note));
  }

  /** Ends a slot's run and, if `mayClaim`, claims the next. One report tells the host of both. Undefined if condemned. */
  finish(slot: SlotEnd, outcome: Message, mayClaim: boolean): Next | undefined {
    slot.request.release();
    // An input must not be left on the port for the next run.
    if (slot.request.onPort && slot.words.isDelivered) this.inbox.dropInput(slot.index);
    // Whatever can block comes first: a claimed task must not wait unseen.
    const portHasRoom = this.#reports.prepare(outcome.payload), isAlone = this.#slotsInUse === 1;
    if (!slot.words.end()) return undefined;
    // A subtask in place of another is within any limit.
    let allowed: number = slot.flags >> DEPTH_SHIFT > 0 ? Claim.Stolen : Claim.None;
    if (isAlone || this.#slotsInUse <= this.mailbox.limit) allowed |= TASKS;
    return this.#goOn(slot, outcome, mayClaim && portHasRoom ? allowed : Claim.None, isAlone);
  }

  #goOn(slot: SlotEnd, message: Message, allowed: number, parks: boolean): Next {
    const claims = this.mailbox.claims & allowed, { request, stopwatch } = slot, { id, flags } = request;
    let next: Next = Next.ClaimedStolen, claimed: number | undefined;
    if (claims & Claim.Stolen) claimed = this.inbox.window(Claim.Stolen).claim(request);
    // Tasks of the lane start in order, so none may overtake one that is being handed off or is loading.
    if (claimed === undefined && claims & Claim.Own && this.canOpen) {
      claimed = this.inbox.window(Claim.Own).claim(request);
      next = Next.ClaimedOwn;
    }
    if (claimed === undefined) {
      if (claims & Claim.Common) claimed = this.#window?.claim(request);
      next = claimed !== undefined ? Next.ClaimedCommon : parks ? this.#park() : this.#release(slot);
    }
    const repeats = claimed !== undefined && request.id === id && request.flags === flags && !request.onPort;
    // Beside other runs, and where reports are batched, the time decides what the thread does next.
    const mayEstimate = repeats && (flags & EXACTLY_TIMED) === 0 && this.usesOneSlot && this.mailbox.isShared;
    this.#reports.write(slot.index, message, next, claimed ?? 0, stopwatch.time, stopwatch.lap(mayEstimate));
    return next;
  }

  #awaitInput({ index, words }: SlotEnd): void {
    if (!words.isDelivered) this.say(index, Kind.NeedsInput);
    words.awaitInput();
  }

  #park(): Next {
    this.#hasParked = true;
    return Next.Parked;
  }

  #release(slot: SlotEnd): Next {
    this.#slotsInUse--;
    this.#free.push(slot);
    return Next.Freed;
  }

  #makeSlot(): SlotEnd {
    const index = this.#slotsMade++;
    if (index % SLOTS_PER_PAGE === 0) this.share({ page: this.#page = newPage() });
    return new SlotEnd(index, new ThreadSlotWords(this.#page, index), this);
  }
}

/** A thread's end of one slot. While the slot has a run, it is also the request to run. */
export class SlotEnd implements Request {
  readonly index: number;
  readonly words: ThreadSlotWords;
  readonly request: RequestCopy = new RequestCopy();
  readonly stopwatch: Stopwatch = new Stopwatch();
  readonly #end: ThreadEnd;

  constructor(index: number, words: ThreadSlotWords, end: ThreadEnd) {
    this.index = index;
    this.words = words;
    this.#end = end;
    this.request.payload.attachments = attachmentsOf([], end.inbox);
  }

  get definition(): Address {
    return this.#end.inbox.address(this.request.id);
  }

  get flags(): number {
    return this.request.flags;
  }

  get payload(): Payload {
    return this.#end.inputOf(this);
  }
}
