/**
 * The deque: one thread's subtasks that have not started, in memory that it shares with the host. The thread pushes
 * and pops the newest. The host steals the oldest, for another thread.
 *
 * ```text
 * │ WANTED │ states: a word per entry │ offsets: a word per entry │ data: a stack of entries │
 *
 * WANTED:      1 while the host wants to be told of the next push
 * state word:  bits 31…2  the low bits of the entry's ticket
 *              bits 1…0   READY or GONE. A word of 0 ends the stack
 * entry:       │ ticket, 8 bytes │ reported │ slot │ shared set │ padding │ request │
 * ```
 *
 * An entry leaves READY by one compare-and-swap, so either the thread has it or the host does. The host copies it
 * first, and the ticket in the word then proves that the copy is of that entry.
 */
import { align, Memory } from "../../codec/memory.ts";
import type { Payload } from "../../codec/payload.ts";
import { newSharedBuffer } from "../../platform/shared_memory.ts";
import type { Request } from "../protocol.ts";
import { payloadAt, requestBytes, RequestCopy, writeRequest } from "../memory/request.ts";

const ENTRIES = 1024;
const WANTED = 0, STATES = 16, OFFSETS = STATES + ENTRIES;
const DATA_START = 4 * (OFFSETS + ENTRIES), DATA_END = DATA_START + 1024 * 1024;
const REPORTED = 2, SLOT = 3, SHARED_SET = 4, HEADER_BYTES = 24;
const END = 0, READY = 1, GONE = 2;

/** What goes with a subtask's request. */
export interface Label {
  /** The subtask's number in its thread. */
  readonly ticket: number;
  /** The slot of the run that it descends from. */
  readonly slot: number;
  /** The number of the set of shared inputs that it names, or 0. */
  readonly sharedSet: number;
}

/** The thread's side of its deque. */
export class ThreadDeque {
  readonly buffer: SharedArrayBuffer = newSharedBuffer(DATA_END);
  readonly #memory = new Memory(this.buffer);
  readonly #words = this.#memory.words;
  #size = 0;
  #dataEnd = DATA_START;

  /** Returns the entry's position, or -1 if there is no room. `reported` is how far the thread's reports have got. */
  push(label: Label, request: Request, payload: Payload, reported: number): number {
    const words = this.#words, position = this.#size, at = this.#dataEnd, word = at >> 2;
    const end = align(at + HEADER_BYTES + requestBytes(payload.length));
    if (position === ENTRIES || end > DATA_END) return -1;
    this.#memory.view.setFloat64(at, label.ticket, true);
    words[word + REPORTED] = reported;
    words[word + SLOT] = label.slot;
    words[word + SHARED_SET] = label.sharedSet;
    writeRequest(this.#memory, at + HEADER_BYTES, request, payload);
    words[OFFSETS + position] = at;
    Atomics.store(words, STATES + position, label.ticket << 2 | READY);
    this.#dataEnd = end;
    return this.#size++;
  }

  /** True, once, if the host wants to be told of a push. Ask after each. */
  takeWanted(): boolean {
    return Atomics.load(this.#words, WANTED) === 1 && Atomics.exchange(this.#words, WANTED, 0) === 1;
  }

  /** True if the newest entry was stolen or withdrawn. */
  get endsInGone(): boolean {
    return this.#size > 0 && (Atomics.load(this.#words, STATES + this.#size - 1) & 3) === GONE;
  }

  /** Removes the newest entry, and gives its input unless it has gone. That is good until the next push. */
  pop(): Payload | undefined {
    const words = this.#words, position = --this.#size;
    const payload = this.takeAt(position);
    Atomics.store(words, STATES + position, END);
    this.#dataEnd = words[OFFSETS + position];
    return payload;
  }

  /** Gives the input of an entry, unless it has gone. It then counts as withdrawn. */
  takeAt(position: number): Payload | undefined {
    return this.#take(position) ? payloadAt(this.#memory, this.#words[OFFSETS + position] + HEADER_BYTES) : undefined;
  }

  /** Keeps an entry from being stolen. False if it has been. */
  withdraw(position: number): boolean {
    return this.#take(position);
  }

  #take(position: number): boolean {
    const ready = this.#words[STATES + position] & ~3 | READY;
    return Atomics.compareExchange(this.#words, STATES + position, ready, ready & ~3 | GONE) === ready;
  }
}

/** The host's side of a deque. */
export class HostDeque {
  readonly #memory: Memory;
  readonly #words: Int32Array;
  readonly #hasRead: (reported: number) => boolean;

  /** Earlier reports say which job a subtask's slot has, and what its numbers stand for, so they must be read first. */
  constructor(buffer: SharedArrayBuffer, hasRead: (reported: number) => boolean) {
    this.#hasRead = hasRead;
    this.#memory = new Memory(buffer);
    this.#words = this.#memory.words;
  }

  /** About how many entries could be stolen. */
  get size(): number {
    let size = 0;
    for (let i = 0, state; i < ENTRIES && (state = this.#words[STATES + i]) !== END; i++) size += state & READY;
    return size;
  }

  /** Asks to be told of the next push. False if one has come first. */
  want(): boolean {
    Atomics.store(this.#words, WANTED, 1);
    for (let i = 0, state; i < ENTRIES && (state = Atomics.load(this.#words, STATES + i)) !== END; i++) {
      if (state & READY) return false;
    }
    return true;
  }

  /** Steals the oldest entry that `accepts` is true of. That may be asked about an entry that is half written. */
  steal(accepts: (slot: number) => boolean): { label: Label; request: RequestCopy } | undefined {
    const words = this.#words;
    for (let i = 0, state; i < ENTRIES && (state = words[STATES + i]) !== END; i++) {
      // Plain reads are enough to find an entry. The atomic one makes its contents visible.
      if ((state & 3) !== READY || Atomics.load(words, STATES + i) !== state) continue;
      const at = words[OFFSETS + i], word = at >> 2, slot = words[word + SLOT];
      if (!this.#hasRead(words[word + REPORTED]) || !accepts(slot)) continue;
      const label = { ticket: this.#memory.view.getFloat64(at, true), slot, sharedSet: words[word + SHARED_SET] };
      const request = new RequestCopy();
      request.read(this.#memory, at + HEADER_BYTES);
      if (Atomics.compareExchange(words, STATES + i, state, state & ~3 | GONE) === state) return { label, request };
    }
    return undefined;
  }
}
