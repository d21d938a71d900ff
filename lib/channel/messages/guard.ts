import { type Cancel, realTimer } from "../../platform/time/timers.ts";
import { HostSlotWords, SLOTS_PER_PAGE } from "../memory/slot_words.ts";
import type { Replies, SendSignal } from "../protocol.ts";
import { announceReplies } from "../replies.ts";
import { HostDeque } from "../subtasks/deque.ts";
import type { ForGuard, FromGuard, RunNumber, Stolen, ToGuard } from "./letters.ts";

/** How often it looks at a run that it has interrupted. */
const LOOK_MILLIS = 10;

/** Does for the host what that would do itself, if it shared memory with the thread. */
export class Guard {
  readonly #tell: (news: FromGuard) => void;
  readonly #signal: SendSignal;
  readonly #post: (replies: Replies) => void;
  readonly #pages: Array<SharedArrayBuffer> = [];
  readonly #slots: Array<{ readonly words: HostSlotWords; run: number; cancelLook?: Cancel }> = [];
  #taken!: Int32Array;
  #deque!: HostDeque;
  #replyWords!: Int32Array;
  /** How many reports came before the subtask that was last looked at. */
  #reported = 0;

  /** `post` puts answers where the thread can take them with no turn of its event loop. */
  constructor(tell: (news: FromGuard) => void, signal: SendSignal, post: (replies: Replies) => void) {
    this.#post = post;
    this.#tell = tell;
    this.#signal = signal;
  }

  add(memory: ForGuard): void {
    if ("page" in memory) this.#pages.push(memory.page);
    else if ("taken" in memory) this.#taken = new Int32Array(memory.taken);
    else if ("replyWords" in memory) this.#replyWords = new Int32Array(memory.replyWords);
    else this.#deque = new HostDeque(memory.deque, (reported) => (this.#reported = reported, true));
  }

  obey(order: ToGuard): void {
    if ("replies" in order) {
      this.#post(order);
      return announceReplies(this.#replyWords, this.#signal);
    }
    if ("recall" in order) return this.#tell({ recalledFrom: Atomics.exchange(this.#taken, 0, order.recall) });
    if ("steal" in order) return this.#tell({ stolen: this.#steal() });
    const { slot, run } = order, words = this.#wordsOf(order);
    if ("isThere" in order) return this.#tell({ slot, run, revoked: false });
    if ("revoke" in order) return this.#tell({ slot, run, revoked: words.revoke() });
    if ("grant" in order) return words.grant(order.grant);
    this.#tell({ slot, run, neverBegins: words.interrupt(order.interrupt) });
    this.#awaitAnswer(order, false);
  }

  /** For a slot whose run has ended, or by default for all. */
  stopLooking(slot?: number): void {
    this.#slots.forEach((known, index) => index === (slot ?? index) && known.cancelLook?.());
  }

  #wordsOf({ slot, run }: RunNumber): HostSlotWords {
    const page = this.#pages[Math.floor(slot / SLOTS_PER_PAGE)];
    const known = this.#slots[slot] ??= { words: new HostSlotWords(page, slot, this.#signal), run: 0 };
    for (; known.run < run; known.run++) known.words.advance();
    return known.words;
  }

  /** Tells the host when the thread's event loop has seen an interruption, and when the handler listens for it. */
  #awaitAnswer({ slot, run }: RunNumber, hadAnswered: boolean): void {
    const known = this.#slots[slot], { answered, listens, phase } = known.words;
    known.cancelLook?.();
    if (known.run !== run || phase === "ended") return;
    if (answered && (listens || !hadAnswered)) this.#tell({ slot, run, answered, listens });
    if (answered && listens) return;
    known.cancelLook = realTimer(LOOK_MILLIS, () => this.#awaitAnswer({ slot, run }, answered), false);
  }

  /** With none to take, the thread reports its next. */
  #steal(): Stolen | undefined {
    let stolen;
    while ((stolen = this.#deque.steal(() => true)) === undefined) if (this.#deque.want()) return undefined;
    const { label, request: { id, flags, payload } } = stolen;
    return { ...label, id, flags, reported: this.#reported, input: payload.toPort() };
  }
}
