/** The message transport: the host's end of a thread that it shares no memory with. A carrier takes the messages there. */
import type { Mirrored } from "../channel/memory/window.ts";
import {
  type Carrier,
  type Frame,
  type FromGuard,
  HANDED_OFF,
  JOINED,
  SENT_AHEAD,
  type Stolen,
} from "../channel/messages/letters.ts";
import { MessageSlot } from "../channel/messages/message_slot.ts";
import { RECALL_MILLIS, SentAhead } from "../channel/messages/sent_ahead.ts";
import {
  endsRun,
  type ForInbox,
  hasClaimed,
  Kind,
  Next,
  type Note,
  type Replies,
  type Report,
  type Request,
  type SendSignal,
} from "../channel/protocol.ts";
import { decode } from "../codec/decode.ts";
import { encodeOwn, nothing } from "../codec/encode.ts";
import { Payload } from "../codec/payload.ts";
import { NO_CLASSES } from "../definition.ts";
import { recently } from "../platform/time/clock.ts";
import { soon } from "../platform/time/turns.ts";
import { type SendsAhead, Thread } from "./thread.ts";

/** With this many bytes of reports unread, the carrier is left to fill, which holds the thread back. */
const MOST_UNREAD_BYTES = 512 * 1024, REPORT_BYTES = 128;

/** What a carrier tells the host. It reads the clock as messages come, and marks the thread ended once all that this has sent has come. */
export type Recipient = Pick<MessageThread, "receive" | "hear" | "markEnded">;

/** It keeps the reports that have come until the pool reads them. */
export class MessageThread extends Thread implements SendsAhead {
  override readonly sendAhead: SendsAhead = this;
  readonly #carrier: Carrier;
  readonly #slots: Array<MessageSlot> = [];
  readonly #ahead = new SentAhead((recall) => this.#carrier.tellGuard({ recall }));
  /** The requests that go with the next hand-off. */
  readonly #unsent: Array<Frame> = [];
  /** Claims a batch, while that is yet to be done and still allowed. */
  #fill: (() => void) | undefined;
  #unread: Array<Report & { claimed: number }> = [];
  #next = 0;
  #unreadBytes = 0;
  #received = 0;
  /** While the guard is asked for a subtask: what the thread has reported since, and what the guard has sent. */
  #theft: { readonly withdrawn: Set<unknown>; hasForked?: true; stolen?: Stolen } | undefined;

  /** Throws what `open` throws. */
  constructor(open: (recipient: Recipient) => Carrier, wake: () => void) {
    super(wake);
    this.#carrier = open(this);
    this.stack = this.#carrier.stack;
    this.stopMillis = this.#carrier.stopMillis ?? 0;
    this.holdsProcess = !this.#carrier.isInstant; // On the host, a task holds the process as any code does.
  }

  get isServing(): boolean {
    return this.#carrier.isServing === true;
  }

  get isIdle(): boolean {
    return this.#slots.every(({ phase }) => phase === "ended");
  }

  get #hasUnread(): boolean {
    if (this.#next === this.#unread.length) return false;
    // A thread that has parked must get no later task while earlier ones may yet come back.
    const mustWait = this.#unread[this.#next].next === Next.Parked && this.#ahead.isInDoubt && !this.ended;
    if (mustWait) this.#ahead.recall();
    return !mustWait;
  }

  readonly signal: SendSignal = (signal, moved) => this.#carrier.tell({ signal }, moved);

  post(forInbox: ForInbox): void {
    this.#carrier.tell({ forInbox });
  }

  slot(index: number): MessageSlot {
    return this.#slots[index] ??= new MessageSlot(index, this, this.#carrier);
  }

  /** Only if the thread's tasks are so short that a trip for each would show. */
  take(first: Mirrored, claim: Parameters<SendsAhead["take"]>[1]): void {
    const ahead = this.#ahead, { isDeaf, joins, batchBytes = 0 } = this.#carrier;
    if (!ahead.startBatch(first, batchBytes)) return;
    // A deaf thread would go on after a long task, before it heard the recall.
    const until = isDeaf ? Date.now() + RECALL_MILLIS : Infinity;
    const fill = (): void => {
      for (let request, last = first; (request = claim(ahead.hasRoomFor)) !== undefined; last = request) {
        const fate = joins && request.definition === last.definition ? request.fate : undefined;
        const isJoined = fate !== undefined && fate === last.fate;
        this.#pack(isJoined ? JOINED : SENT_AHEAD, request, ahead.add(request, isJoined), until);
      }
    };
    if (!joins) return fill();
    // The callers that the last batch has answered submit their next tasks in microtasks, one after another.
    this.#fill = fill;
    soon(this.#sendBatch);
  }

  readonly #sendBatch = (): void => {
    this.#fill?.();
    this.#fill = undefined;
    if (this.#unsent.length > 0) this.#carrier.send(this.#unsent.splice(0));
  };

  /** A thread that has said that it crashed has sent all of its reports. */
  mayHaveBegun(request: Mirrored): boolean {
    if (this.#carrier.hasLostReports) return true;
    return this.death === this.ended && this.#ahead.isWithinReach(request);
  }

  handOff(request: Request): void {
    this.#pack(HANDED_OFF, request, 0, 0);
    this.#carrier.send(this.#unsent.splice(0));
  }

  /** It has only the pool's window, so any change loses that. */
  setClaims(): void {
    this.#fill = undefined;
    this.#ahead.recall();
  }

  protected awaitReports(): void {
    if (this.#hasUnread) soon(this.wake);
  }

  setLimit(limit: number): void {
    this.#carrier.tell({ limit });
    this.signal({ type: "room" });
  }

  receive({ kind, first, second, third, time, payload }: Frame): void {
    this.#add(kind as Kind, first, second as Next, time, payload, third);
    this.#received = this.#received + 1 | 0;
    if (this.#unreadBytes > MOST_UNREAD_BYTES) this.#carrier.setPaused?.(true);
    if (this.#theft === undefined) return;
    if (kind === Kind.Withdrawn) this.#theft.withdrawn.add(decode(payload, NO_CLASSES));
    else if (kind === Kind.Forked) this.#theft.hasForked = true;
    this.#passStolen();
  }

  stop(): void {
    this.#carrier.stop();
  }

  override close(): void {
    super.close();
    this.#ahead.close();
    this.#carrier.close();
  }

  protected read(): Report | undefined {
    if (this.#hasUnread) {
      const report = this.#unread[this.#next++], slot = this.slot(report.slot);
      const claimed = hasClaimed(report.next) ? this.#ahead.claim(report.claimed) : undefined;
      if (endsRun(report.kind)) this.#ahead.noteTime(slot.taskId, report.took);
      slot.follow(report, claimed);
      if (claimed !== undefined) report.claimed = claimed.sequence!;
      return report;
    }
    if (this.#next === 0 || this.#next < this.#unread.length) return undefined;
    if (this.#unreadBytes > MOST_UNREAD_BYTES) this.#carrier.setPaused?.(false);
    [this.#unread, this.#next, this.#unreadBytes] = [[], 0, 0];
    return undefined;
  }

  protected postReplies(replies: Replies, moved: Array<Transferable>): void {
    this.#carrier.tellGuard(replies, moved);
  }

  /** The deque is out of reach. The guard takes one subtask at a time from it, which comes as if it had spilled. */
  protected note(note: Note): void {
    this.openInlet({ size: 0, want: () => this.#askForSubtask(), steal: () => undefined }).note(note);
  }

  #pack(kind: number, { definition, flags, payload }: Request, number: number, time: number): void {
    if (payload.attachments !== undefined) this.sendShared(payload);
    this.#unsent.push({ kind, first: definition.id, second: flags, third: number, time, payload });
  }

  #add(kind: Kind, slot: number, next: Next, took: number, payload: Payload, claimed = 0): void {
    if (this.#next === this.#unread.length) soon(this.wake);
    this.#unread.push({ kind, payload, slot, next, claimed, began: recently() - took, took });
    this.#unreadBytes += REPORT_BYTES + payload.weight;
  }

  #askForSubtask(): true {
    if (this.#theft === undefined) this.#carrier.tellGuard({ steal: true });
    this.#theft ??= { withdrawn: new Set() };
    return true;
  }

  hear(news: FromGuard): void {
    if ("slot" in news) this.#slots[news.slot].hear(news);
    else if ("recalledFrom" in news) {
      const returned = { kind: Kind.Returned, payload: nothing(), slot: 0, next: Next.Stays, began: 0, took: 0 };
      const reports = this.#ahead.takeBack(news.recalledFrom).map((it) => ({ ...returned, claimed: it.sequence! }));
      this.#unread.splice(this.#next, 0, ...reports);
      soon(this.wake);
    } else if (news.stolen !== undefined) {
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
