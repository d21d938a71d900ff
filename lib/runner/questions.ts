/** A runner's questions to the host that have no answer yet. `Config` and callbacks both ask in this way. */
import { Kind, type Topic } from "../channel/protocol.ts";
import { ReplyWords } from "../channel/replies.ts";
import { readReplies } from "../channel/reply_bytes.ts";
import type { ThreadEnd } from "../channel/thread_end.ts";
import { encodeQuestion } from "../codec/encode.ts";
import type { Payload } from "../codec/payload.ts";
import type { Classes } from "../definition.ts";
import { now, TURN_MILLIS } from "../platform/time/clock.ts";
import { giveWay, soon } from "../platform/time/turns.ts";
import type { Run } from "./run.ts";

/** With so many unanswered, asking blocks until the host has caught up. A large question counts as several. */
const MOST_UNANSWERED = 4096, BYTES_PER_QUESTION = 4096;
/** A host that answers none for so many waits may be waiting for this very thread, so the limit is doubled. */
const WAIT_MILLIS = 10, WAITS_PER_STANDSTILL = 100;

/** Whoever has asked. */
export interface Asker {
  /** Set by `Questions`. */
  weight: number;
  /** This may be called in the middle of another question. The payload is good only until it returns. */
  receive(payload: Payload, hasFailed: boolean): void;
}

export class Questions {
  readonly #waiting = new Map<number, Asker>();
  /** Absent under `callerRuns`, where the host calls `reply`. */
  #end: ThreadEnd | undefined;
  #ownsThread = false;
  #words: ReplyWords | undefined;
  #lastId = 0;
  #weight = 0;
  #limit = MOST_UNANSWERED;
  #lookIsDue = false;
  #turnStarted = 0;

  /** Only a runner that has a thread to itself may spin or block there. */
  connect(end: ThreadEnd, ownsThread: boolean): void {
    this.#end = end;
    this.#ownsThread = ownsThread;
  }

  /** The number for a question. */
  nextId(): number {
    return ++this.#lastId;
  }

  /** With no `classes`, what cannot cross is described. Otherwise this throws `Uncloneable`. */
  ask(run: Run, id: number, topic: number, content: unknown, asker: Asker, classes?: Classes): void {
    if (this.#words === undefined) this.#end?.share({ replyWords: (this.#words = new ReplyWords()).buffer });
    if (this.#weight >= this.#limit && this.#ownsThread) this.#catchUp(run);
    const payload = encodeQuestion(id, topic, content, classes);
    payload.own();
    this.#waiting.set(id, asker);
    this.#weight += asker.weight = Math.ceil(payload.weight / BYTES_PER_QUESTION);
    run.send(Kind.Ask, payload);
    this.#lookSoon();
  }

  /** Tells the host something about a question, which gets no answer. */
  tell(run: Run, id: number, topic: typeof Topic.Withdrawn | typeof Topic.Seen): void {
    run.send(Kind.Ask, encodeQuestion(id, topic, undefined, undefined));
  }

  /** Stops waiting for an answer. Gives who was, if anyone. */
  forget(id: number): Asker | undefined {
    const asker = this.#waiting.get(id);
    if (asker === undefined) return undefined;
    this.#waiting.delete(id);
    if ((this.#weight -= asker.weight) === 0) this.#limit = MOST_UNANSWERED;
    return asker;
  }

  /** The number is negated for a failure. */
  readonly reply = (id: number, payload: Payload): void => this.forget(Math.abs(id))?.receive(payload, id < 0);

  /** For a turn of the event loop in which answers may have come. */
  readonly wake = (): void => {
    this.#turnStarted = now();
    this.#look();
  };

  /** Takes the answers that have come, and waits for the rest. */
  readonly #look = (): void => {
    const words = this.#words;
    if (words === undefined) return;
    // Answers and further questions could follow one another in microtasks for good.
    if (this.#ownsThread && now() - this.#turnStarted > TURN_MILLIS) return void giveWay().then(this.wake);
    this.#lookIsDue = false;
    if (this.#waiting.size > 0 && this.#ownsThread && this.#end!.mailbox.isShared) words.spin();
    const hasTaken = this.#take();
    if (this.#waiting.size > 0 && (hasTaken || !words.sleep())) this.#lookSoon();
  };

  #lookSoon(): void {
    if (this.#words !== undefined && !this.#lookIsDue) soon(this.#look);
    this.#lookIsDue = true;
  }

  #take(): boolean {
    if (!this.#words!.take()) return false;
    for (const replies of this.#end!.inbox.takeReplies()) readReplies(replies, this.reply);
    return true;
  }

  #catchUp(run: Run): void {
    for (let waits = 0; !run.isInterrupted; this.#words!.block(WAIT_MILLIS)) {
      if (this.#take()) waits = 0;
      else if (++waits > WAITS_PER_STANDSTILL) this.#limit *= 2;
      if (this.#weight < this.#limit) return;
    }
  }
}
