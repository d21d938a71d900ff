import { encode, keep, type Kept, reclaim, restore } from "../../codec/encode.ts";
import type { Attachments, Payload } from "../../codec/payload.ts";
import { NO_CLASSES } from "../../definition.ts";
import { type Label, ThreadDeque } from "./deque.ts";
import { isInline, Kind, type Request } from "../protocol.ts";
import type { ThreadEnd } from "../thread_end.ts";

/** Sets of shared inputs that no subtask needs stay known to the host up to this number, for the next of a loop. */
const SPARE_SETS = 4;

/** A subtask that has not started. The last four fields are the outlet's. */
export interface Waiting extends Request, Label {
  payload: Payload;
  ticket: number;
  sharedSet: number;
  /** Where it is in the deque, or one of the places below. */
  position: number;
  kept: Kept | Attachments | undefined;
}

/** In private memory, with the host or another thread, or in neither any more. */
const PRIVATE = -1, AWAY = -2;
export const NOWHERE = -3;

interface SharedSet {
  readonly key: string;
  readonly number: number;
  subtasks: number;
}

/**
 * A thread's subtasks that have not started, and their way out to other threads. The oldest are in the deque, and
 * those that it has no room for in private memory. One that needs the port goes to the host at once.
 */
export class Outlet<T extends Waiting> {
  readonly #end: Pick<ThreadEnd, "say" | "note" | "reported">;
  readonly #deque = new ThreadDeque();
  readonly #inDeque: Array<T> = [];
  #private: Array<T> = [];
  /** How many of the oldest in `#private` have moved to the deque. */
  #moved = 0;
  readonly #away = new Map<number, T>();
  readonly #introduced: Array<true | undefined> = [];
  readonly #setsByKey = new Map<string, SharedSet>();
  readonly #sets = new Map<number, SharedSet>();
  readonly #spareSets = new Set<SharedSet>();
  #lastSet = 0;
  #lastTicket = 0;
  /** False until the host knows that this thread has subtasks. */
  #hasPushed = false;

  constructor(end: ThreadEnd) {
    this.#end = end;
    end.share({ deque: this.#deque.buffer });
  }

  /** True if a subtask may be waiting, here or elsewhere. */
  get hasAny(): boolean {
    return this.#inDeque.length + this.#private.length + this.#away.size > 0;
  }

  push(subtask: T): void {
    const { payload, definition: { id, url, name } } = subtask;
    if (this.#introduced[id] === undefined) this.#end.note({ address: { id, url, name } });
    this.#introduced[id] = true;
    subtask.ticket = ++this.#lastTicket;
    if (payload.attachments?.shared !== undefined) subtask.sharedSet = this.#holdSet(payload.attachments.shared);
    if (!isInline(payload)) return this.#spill(subtask);
    this.#refill();
    if (this.#private.length > 0 || !this.#show(subtask, payload)) {
      subtask.position = PRIVATE;
      subtask.kept = keep(payload);
      this.#private.push(subtask);
    }
    reclaim(payload);
  }

  /** Takes the newest that is still here. Its `payload` is good until the next push. */
  pop(): T | undefined {
    if (this.#private.length > 0) this.#refill();
    while (this.#private.length > 0) {
      const subtask = this.#private.pop()!;
      if (this.#private.length === this.#moved) this.#private.length = this.#moved = 0;
      if (subtask.position !== NOWHERE) return this.#start(subtask, restore(subtask.kept as Kept));
    }
    while (this.#inDeque.length > 0) {
      const subtask = this.#inDeque.at(-1)!, payload = this.#popDeque();
      if (payload !== undefined) return this.#startFromDeque(subtask, payload);
    }
    return undefined;
  }

  /** The same for the oldest. */
  takeOldest(): T | undefined {
    this.#refill();
    for (const [position, subtask] of this.#inDeque.entries()) {
      const payload = this.#deque.takeAt(position);
      if (payload !== undefined) return this.#startFromDeque(subtask, payload);
    }
    return undefined;
  }

  /** Makes sure that a subtask does not start here. If another thread has it, the host interrupts it. */
  withdraw(subtask: T): void {
    const { position, slot, ticket } = subtask;
    if (position === AWAY || (position >= 0 && !this.#deque.withdraw(position))) {
      this.#end.say(slot, Kind.Withdrawn, encode(ticket, NO_CLASSES));
    }
    this.#forget(subtask);
  }

  /** Takes the subtask that the host has an answer for, unless it was withdrawn. */
  takeAnswered(ticket: number): T | undefined {
    const subtask = this.#away.get(ticket) ?? this.#inDeque.find((subtask) => subtask.ticket === ticket);
    if (subtask === undefined || subtask.position === NOWHERE) return undefined;
    this.#forget(subtask);
    return subtask;
  }

  /** For a thread that has no more use for subtasks for now. */
  clear(): void {
    while (this.#deque.endsInGone) this.#popDeque();
    for (const set of this.#spareSets) this.#dropSet(set);
  }

  #startFromDeque(subtask: T, payload: Payload): T {
    payload.attachments = subtask.kept as Attachments | undefined;
    return this.#start(subtask, payload);
  }

  #start(subtask: T, payload: Payload): T {
    subtask.payload = payload;
    this.#forget(subtask);
    return subtask;
  }

  #forget(subtask: T): void {
    if (subtask.position === AWAY) this.#away.delete(subtask.ticket);
    subtask.position = NOWHERE;
    subtask.kept = undefined;
    if (subtask.sharedSet !== 0) this.#releaseSet(this.#sets.get(subtask.sharedSet)!);
  }

  /** False if the deque is full. */
  #show(subtask: T, payload: Payload): boolean {
    const position = this.#deque.push(subtask, subtask, payload, this.#end.reported);
    if (position < 0) return false;
    subtask.position = position;
    subtask.kept = payload.attachments;
    this.#inDeque.push(subtask);
    if (this.#deque.takeWanted() || !this.#hasPushed) this.#end.say(0, Kind.Forked);
    return this.#hasPushed = true;
  }

  #popDeque(): Payload | undefined {
    const subtask = this.#inDeque.pop()!, payload = this.#deque.pop();
    if (payload === undefined && subtask.position !== NOWHERE) this.#markAway(subtask);
    return payload;
  }

  /** Frees the places of stolen subtasks, which is possible once all have been, and fills them from private memory. */
  #refill(): void {
    if (!this.#deque.endsInGone) return;
    while (this.#deque.endsInGone) this.#popDeque();
    const waiting = this.#private;
    for (; this.#moved < waiting.length; this.#moved++) {
      const subtask = waiting[this.#moved];
      if (subtask.position !== NOWHERE && !this.#show(subtask, restore(subtask.kept as Kept))) break;
    }
    if (2 * this.#moved < waiting.length || this.#moved === 0) return;
    this.#private = waiting.slice(this.#moved);
    this.#moved = 0;
  }

  #spill(subtask: T): void {
    const { ticket, slot, sharedSet, flags, definition: { id }, payload } = subtask;
    this.#markAway(subtask);
    this.#end.note({ spilled: { ticket, slot, sharedSet, id, flags } });
    this.#end.say(slot, Kind.Spilled, payload);
  }

  #markAway(subtask: T): void {
    subtask.position = AWAY;
    this.#away.set(subtask.ticket, subtask);
  }

  /** The host must have a subtask's shared inputs beforehand, as this thread may be computing when it steals. */
  #holdSet(inputs: NonNullable<Attachments["shared"]>): number {
    const key = [...inputs.keys()].join();
    let set = this.#setsByKey.get(key);
    if (set === undefined) {
      set = { key, number: this.#lastSet = this.#lastSet % 2 ** 30 + 1, subtasks: 0 };
      this.#end.note({ sharedSet: set.number, contents: [...inputs.values()].map(({ content }) => content) });
      this.#setsByKey.set(key, set);
      this.#sets.set(set.number, set);
    }
    if (set.subtasks++ === 0) this.#spareSets.delete(set);
    return set.number;
  }

  #releaseSet(set: SharedSet): void {
    if (--set.subtasks > 0 || this.#spareSets.add(set).size <= SPARE_SETS) return;
    this.#dropSet(this.#spareSets.values().next().value!);
  }

  #dropSet(set: SharedSet): void {
    this.#spareSets.delete(set);
    this.#setsByKey.delete(set.key);
    this.#sets.delete(set.number);
    this.#end.note({ sharedSet: set.number, contents: [] });
  }
}
