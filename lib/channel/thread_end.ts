import { encodeOwn, nothing } from "../codec/encode.ts";
import { attachmentsOf, type Payload } from "../codec/payload.ts";
import type { Address } from "../definition.ts";
import { Inbox } from "./inbox.ts";
import { ThreadMailbox } from "./memory/mailbox.ts";
import { Outlet, type Waiting } from "./subtasks/outlet.ts";
import { Claim, type Connection, DEPTH_SHIFT, Kind, type Message, Next, type Request } from "./protocol.ts";
import { Reporter, type ReportSink } from "./memory/reporter.ts";
import { ReportWriter } from "./memory/reports.ts";
import { RequestCopy } from "./memory/request.ts";
import { newPage, SLOTS_PER_PAGE, ThreadSlotWords } from "./memory/slot_words.ts";
import { Stopwatch } from "./stopwatch.ts";
import { ThreadWindow } from "./memory/window.ts";

const TASKS = Claim.Shared | Claim.Own;

type EndParts = Pick<Connection, "slots" | "port"> & {
  mailbox: ThreadMailbox;
  reports: ReportSink;
  window: Pick<ThreadWindow, "seek" | "claim"> | undefined;
};

/** A thread's end of the channel. It owns the slots: which are in use, and which one is parked. */
export class ThreadEnd {
  readonly mailbox: ThreadMailbox;
  readonly #reports: ReportSink;
  readonly #inbox: Inbox;
  readonly #window: EndParts["window"];
  readonly #free: Array<SlotEnd> = [];
  #page: SharedArrayBuffer;
  #slotsMade = 0;
  #slotsInUse = 0;
  /** A thread has one parked slot at most, since its mailbox holds one request. */
  #hasParked = false;

  /** The end of a channel in shared memory. */
  static of(connection: Connection): ThreadEnd {
    const reports = new Reporter(new ReportWriter(connection.reports), connection.port);
    const window = connection.window && new ThreadWindow(connection.window);
    return new ThreadEnd({ ...connection, mailbox: new ThreadMailbox(connection.mailbox), reports, window });
  }

  constructor({ mailbox, slots, reports, window, port }: EndParts) {
    this.mailbox = mailbox;
    this.#reports = reports;
    this.#inbox = new Inbox(port, this.mailbox, this.#reports);
    this.#window = window;
    this.#page = slots;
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

  /** The way out for this thread's subtasks. A thread has one at most. */
  openOutlet<T extends Waiting>(): Outlet<T> {
    return new Outlet(this.#reports);
  }

  /** Lets go of a shared input, which may still be on the port. */
  forget(sharedInput: number): void {
    this.#inbox.forget(sharedInput);
  }

  /** Sends a report that ends no run. */
  send(slot: number, message: Message): void {
    this.#reports.send(slot, message);
  }

  /** Ends a slot's run and, if `mayClaim`, claims the next. One report tells the host of both. Undefined if condemned. */
  finish(slot: SlotEnd, outcome: Message, mayClaim: boolean): Next | undefined {
    slot.dropInput();
    // Whatever can block comes first: a claimed task must not wait unseen.
    const portHasRoom = this.#reports.prepare(outcome.payload), isAlone = this.#slotsInUse === 1;
    if (!slot.words.end()) return undefined;
    // A subtask in place of another is within any limit.
    let allowed: number = slot.flags >> DEPTH_SHIFT > 0 ? Claim.Stolen : Claim.None;
    if (isAlone || this.#slotsInUse <= this.mailbox.limit) allowed |= TASKS;
    return this.#goOn(slot, outcome, mayClaim && portHasRoom ? allowed : Claim.None, isAlone);
  }

  #goOn(slot: SlotEnd, message: Message, allowed: number, parks: boolean): Next {
    const claims = this.mailbox.claims & allowed, { request } = slot;
    let next: Next = Next.ClaimedStolen, claimed: number | undefined;
    if (claims & Claim.Stolen) claimed = this.#inbox.window(Claim.Stolen).claim(request);
    // Tasks of the lane start in order, so none may overtake one that is being handed off or is loading.
    if (claimed === undefined && claims & Claim.Own && this.canOpen) {
      claimed = this.#inbox.window(Claim.Own).claim(request);
      next = Next.ClaimedOwn;
    }
    if (claimed === undefined) {
      if (claims & Claim.Shared) claimed = this.#window?.claim(request);
      next = claimed !== undefined ? Next.ClaimedShared : parks ? this.#park() : this.#release(slot);
    }
    const { stopwatch } = slot, began = stopwatch.time;
    if (claimed === undefined) stopwatch.distrust();
    this.#reports.write(slot.index, message, next, claimed ?? 0, began, stopwatch.lap());
    return next;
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
    if (index > 0 && index % SLOTS_PER_PAGE === 0) {
      this.send(0, { kind: Kind.NewSlots, payload: encodeOwn(this.#page = newPage()) });
    }
    return new SlotEnd(index, new ThreadSlotWords(this.#page, index), this.#inbox);
  }
}

/** A thread's end of one slot. While the slot has a run, it is also the request to run. */
export class SlotEnd implements Request {
  readonly index: number;
  readonly words: ThreadSlotWords;
  readonly request: RequestCopy = new RequestCopy();
  readonly stopwatch: Stopwatch = new Stopwatch();
  readonly #inbox: Inbox;

  constructor(index: number, words: ThreadSlotWords, inbox: Inbox) {
    this.index = index;
    this.words = words;
    this.#inbox = inbox;
    this.request.payload.attachments = attachmentsOf([], inbox.shared);
  }

  get definition(): Address {
    return this.#inbox.address(this.request.id);
  }

  get flags(): number {
    return this.request.flags;
  }

  /** Reading it may take the input from the host for good, so only a run that is about to begin does. */
  get payload(): Payload {
    const payload = this.#inbox.payloadOf(this.index, this.request, this.words);
    // Were this counted as running, the host would not expect the next such task to be short.
    if (this.request.onPort) this.stopwatch.restart();
    return payload;
  }

  /** The id of the current task, if its input took the port. */
  get largeTask(): number | undefined {
    return this.request.onPort ? this.request.id : undefined;
  }

  /** An input must not be left on the port for the next run. */
  dropInput(): void {
    this.request.release();
    if (this.request.onPort && this.words.isDelivered) this.#inbox.dropInput(this.index);
  }
}
