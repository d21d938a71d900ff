import { decode } from "../codec/decode.ts";
import { Payload, type PortPayload } from "../codec/payload.ts";
import type { SharedInput } from "../codec/shared_input.ts";
import { type Address, addressOf, NO_CLASSES } from "../definition.ts";
import { MovedStreams } from "../platform/moved_streams.ts";
import { HostDeque } from "./deque.ts";
import { Inlet } from "./inlet.ts";
import { HostMailbox } from "./mailbox.ts";
import { Outbox } from "./outbox.ts";
import {
  type Connection,
  endsRun,
  isInline,
  Kind,
  type Note,
  type OwnWindow,
  type Phase,
  receive,
  type Report,
  type Request,
  type SignalPort,
  type ThreadSlot,
  type WindowAccess,
} from "./protocol.ts";
import { ReportReader } from "./reports.ts";
import { HostSlotWords, newPage, SLOTS_PER_PAGE } from "./slot_words.ts";

/** Long enough for a sleeping thread to wake. Were the host to go on, the task would wait behind the host's own code. */
const ASK_MILLIS = 1;

/** The host's end of the channel to one thread. */
export class HostEnd {
  readonly mailbox: HostMailbox = new HostMailbox();
  readonly reports: ReportReader = new ReportReader(() => this.#receive());
  readonly streams: MovedStreams;
  readonly connection: Connection;
  readonly #outbox: Outbox;
  readonly #port: MessagePort;
  readonly #pages = [newPage()];
  readonly #slots: Array<HostSlot> = [];
  #inlet: Inlet | undefined;

  /** `onStreamsEnded` is called when the last of the streams that were moved out of the thread has ended. */
  constructor(window: Connection["window"], signals: SignalPort, onStreamsEnded: () => void) {
    const { port1, port2 } = new MessageChannel();
    this.#port = port1;
    this.streams = new MovedStreams(onStreamsEnded);
    this.#outbox = new Outbox(port1, signals);
    const { mailbox, reports } = this;
    this.connection = { mailbox: mailbox.buffer, slots: this.#pages[0], reports: reports.buffer, window, port: port2 };
  }

  /** Absent until the thread's first subtask. */
  get inlet(): Inlet | undefined {
    return this.#inlet;
  }

  /** One of the slots that a report has named. */
  slot(index: number): HostSlot {
    return this.#slots[index] ??= new HostSlot(
      index,
      new HostSlotWords(this.#pages[Math.floor(index / SLOTS_PER_PAGE)], index),
      this,
      this.#outbox,
    );
  }

  /** Tells the thread what a task id stands for. This must come before any request with that id. */
  introduce(address: Address): void {
    this.#port.postMessage(addressOf(address));
  }

  /** Tells the thread of a window that it has to itself. This must come before it may claim from that. */
  connect(which: OwnWindow, window: WindowAccess): void {
    this.#port.postMessage({ which, window });
  }

  /** The next report, until there is none. Once it has given one that ends a run, the slot's next run is current. */
  nextReport(): Report | undefined {
    for (let report; (report = this.reports.read()) !== undefined;) {
      if (endsRun(report.kind)) this.#slots[report.slot].advance();
      else if (this.#consume(report)) continue;
      return report;
    }
    return undefined;
  }

  sendInput(slot: number, input: Payload): void {
    if (input.moves) input.replaceMoved((item) => this.streams.entering(item));
    input.post(this.#port, { slot });
  }

  forget(input: SharedInput): void {
    this.#outbox.forget(input);
  }

  close(): void {
    this.#port.close();
    this.#inlet?.close();
  }

  /** True for a report that is the channel's own business. */
  #consume({ kind, slot, payload }: Report): boolean {
    if (kind === Kind.NeedsInput) this.#slots[slot].sendInput();
    else if (kind === Kind.NewSlots) this.#pages.push(decode(payload, NO_CLASSES) as SharedArrayBuffer);
    else if (kind !== Kind.Note) return false;
    else {
      const note = decode(payload, NO_CLASSES) as Note;
      if (!("deque" in note)) this.#inlet!.note(note);
      else this.#inlet = new Inlet(new HostDeque(note.deque), this.reports, this.#outbox.signals);
    }
    return true;
  }

  #receive(): Payload {
    const message = receive(this.#port) as PortPayload;
    return Payload.fromPort({ ...message, values: message.values?.map((value) => this.streams.leaving(value)) });
  }
}

/** The host's end of one slot. */
class HostSlot implements ThreadSlot {
  readonly #index: number;
  readonly #words: HostSlotWords;
  readonly #mailbox: HostMailbox;
  readonly #end: HostEnd;
  readonly #outbox: Outbox;
  /** The current run's input, if it takes the port. */
  #input: Payload | undefined;

  constructor(index: number, words: HostSlotWords, end: HostEnd, outbox: Outbox) {
    this.#index = index;
    this.#words = words;
    this.#mailbox = end.mailbox;
    this.#end = end;
    this.#outbox = outbox;
  }

  get run(): number {
    return this.#words.run;
  }

  get phase(): Phase {
    return this.#words.phase;
  }

  get answered(): boolean {
    return this.#words.answered;
  }

  get begun(): boolean {
    return this.#words.begun;
  }

  get millisRun(): number | undefined {
    return this.#words.millisRun(this.#end.reports.threadTime);
  }

  get listens(): boolean {
    return this.#words.listens;
  }

  handOff(request: Request, cursor: number, claims: number): void {
    const { payload } = request, mailbox = this.#mailbox;
    if (payload.attachments !== undefined) this.#outbox.sendShared(payload, "new");
    if (isInline(payload)) return mailbox.post(request, cursor, claims);
    this.#input = payload;
    // What is moved cannot be had back, so it waits until the thread is sure to call the handler.
    if (!payload.moves || mailbox.commit(request.definition.id)) this.sendInput();
    mailbox.post(request, cursor, claims);
    if (payload.moves && !payload.isSpent && this.#words.awaitAsking(ASK_MILLIS)) this.sendInput();
  }

  sendInput(): void {
    if (this.#input!.isSpent) return;
    this.#end.sendInput(this.#index, this.#input!);
    this.#words.markDelivered();
  }

  /** The thread may have forgotten one that it was sent. */
  supply({ payload }: Request): void {
    this.#outbox.sendShared(payload, "all");
    this.#mailbox.markSupplied();
  }

  advance(): void {
    this.#words.advance();
    if (this.#input === undefined) return;
    this.#words.forgetDelivery();
    this.#input = undefined;
  }

  interrupt(which: "current" | "all"): boolean {
    const inTime = this.#words.interrupt(which);
    this.#outbox.signals.postMessage({ type: "interrupt", slot: this.#index });
    return inTime;
  }

  grant(elements: number): void {
    if (this.#words.grant(elements)) this.#outbox.signals.postMessage({ type: "grant", slot: this.#index });
  }

  revoke(): boolean {
    return !this.#input?.isSpent && this.#words.revoke();
  }

  condemn(phase: "running" | "loading" | "revoked"): boolean {
    const hasWon = this.#words.condemn(phase);
    if (hasWon) this.#mailbox.condemn();
    return hasWon;
  }
}
