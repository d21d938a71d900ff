import type { Payload } from "../../codec/payload.ts";
import type { HostMailbox } from "./mailbox.ts";
import type { Outbox } from "../outbox.ts";
import { isInline, type Phase, type Request, type ThreadSlot } from "../protocol.ts";
import type { ReportReader } from "./reports.ts";
import type { HostSlotWords } from "./slot_words.ts";

/** Long enough for a sleeping thread to wake. Were the host to go on, the task would wait behind the host's own code. */
const ASK_MILLIS = 1;

/** What the slots of one thread have in common. */
export interface HostEnd {
  readonly mailbox: HostMailbox;
  readonly reports: Pick<ReportReader, "threadTime">;
  readonly outbox: Outbox;
  /** Posts an input that takes the port. */
  sendInput(slot: number, input: Payload): void;
}

/** The host's end of one slot. */
export class HostSlot implements ThreadSlot {
  readonly #index: number;
  readonly #words: HostSlotWords;
  readonly #mailbox: HostMailbox;
  readonly #end: HostEnd;
  readonly #outbox: Outbox;
  /** The current run's input, if it takes the port. */
  #input: Payload | undefined;

  constructor(index: number, words: HostSlotWords, end: HostEnd) {
    this.#index = index;
    this.#words = words;
    this.#mailbox = end.mailbox;
    this.#end = end;
    this.#outbox = end.outbox;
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
