import type { Payload } from "../../codec/payload.ts";
import { isInline, type Request, type SendSignal, type ThreadSlot } from "../protocol.ts";
import type { HostMailbox } from "./mailbox.ts";
import type { ReportReader } from "./reports.ts";
import { HostSlotWords } from "./slot_words.ts";

/** Long enough for a sleeping thread to wake. Were the host to go on, the task would wait behind the host's own code. */
const ASK_MILLIS = 1;

/** What the slots of one thread have in common. */
export interface HostEnd {
  readonly mailbox: HostMailbox;
  readonly reports: Pick<ReportReader, "threadTime">;
  readonly signal: SendSignal;
  sendShared(payload: Payload): void;
  /** Posts an input that takes the port. */
  sendInput(slot: number, input: Payload): void;
}

/** The host's end of one slot: its words, and the way of its requests to the thread. */
export class HostSlot extends HostSlotWords implements ThreadSlot {
  readonly #end: HostEnd;

  constructor(page: SharedArrayBuffer, index: number, end: HostEnd) {
    super(page, index, end.signal);
    this.#end = end;
  }

  get millisRun(): number | undefined {
    return this.millisRunBy(this.#end.reports.threadTime);
  }

  handOff(request: Request, cursor: number, claims: number): void {
    const { payload } = request, { mailbox } = this.#end;
    // What is moved cannot be had back, so it waits until the thread is sure to call the handler.
    const mustWait = payload.moves && !mailbox.commit(request.definition.id);
    if (!isInline(payload) && !mustWait) this.supply(request);
    else if (payload.attachments !== undefined) this.#end.sendShared(payload);
    mailbox.post(request, cursor, claims);
    if (mustWait && this.awaitAsking(ASK_MILLIS)) this.supply(request);
  }

  supply({ payload }: Request): void {
    this.deliver(() => {
      this.#end.sendShared(payload);
      if (!isInline(payload)) this.#end.sendInput(this.index, payload);
    });
  }

  override condemn(phase: "running" | "loading" | "revoked"): boolean {
    const hasWon = super.condemn(phase);
    if (hasWon) this.#end.mailbox.condemn();
    return hasWon;
  }
}
