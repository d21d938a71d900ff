/**
 * The window: the head of a FIFO queue, mirrored into memory that all of a pool's threads share.
 *
 * ```text
 * │ states: a word per slot │ offsets: a word per slot │ data: a ring of entries │
 *
 * state word:  bits 31…12  the entry's sequence number, less its slot
 *              bits 11…0   GONE, READY, or FIRST_CLAIMANT + the id of the thread that claimed it
 * ```
 *
 * An entry leaves READY by one compare-and-swap, so either one thread claims it or the host takes it
 * back. The sequence number in the word keeps a slow thread from claiming a slot's later tenant.
 */
import { Memory } from "./codec/memory.ts";
import { entryBytes, type EntryCopy, writeEntry } from "./entry.ts";
import type { Request } from "./protocol.ts";

const SLOTS = 4096;
const SLOT_MASK = SLOTS - 1;
const OFFSETS = SLOTS;
const DATA_START = SLOTS * 8;
const DATA_END = DATA_START + 2 * 1024 * 1024;

const GONE = 0, READY = 1, FIRST_CLAIMANT = 2;

/** Threads with an id from here up cannot claim, and get every task by hand-off. */
export const MAX_CLAIMANTS = SLOTS - FIRST_CLAIMANT;

/** Sequence numbers start just below their wrap, so that every busy pool, and every test, crosses it. */
const FIRST_SEQUENCE = 2 ** 31 - 8;

const stateWord = (sequence: number, state: number): number => sequence & ~SLOT_MASK | state;

/** A request that remembers its sequence number while it is in the window. */
export interface Mirrored extends Request {
  sequence: number | undefined;
}

/** The host's side of the window. */
export class Window<T extends Mirrored> {
  readonly buffer: SharedArrayBuffer = new SharedArrayBuffer(DATA_END);
  readonly #memory = new Memory(this.buffer);
  readonly #words = this.#memory.words;
  readonly #tenants: Array<T | undefined> = new Array(SLOTS).fill(undefined);
  #head = FIRST_SEQUENCE;
  #tail = FIRST_SEQUENCE;
  #dataTail = DATA_START;
  #size = 0;

  constructor() {
    for (let past = FIRST_SEQUENCE - SLOTS; past < FIRST_SEQUENCE; past++) {
      this.#words[past & SLOT_MASK] = stateWord(past, GONE);
    }
  }

  /** The oldest sequence number in use: where a thread that was parked starts to look. */
  get head(): number {
    return this.#head;
  }

  /** Entries that are ready, or claimed and not yet reported. */
  get size(): number {
    return this.#size;
  }

  /** Mirrors a request with an inline payload. False if the window is full. */
  publish(request: T): boolean {
    const sequence = this.#tail, slot = sequence & SLOT_MASK;
    if ((sequence - this.#head | 0) === SLOTS) return false;
    const at = this.#allocate(entryBytes(request.payload.length));
    if (at === undefined) return false;
    writeEntry(this.#memory, at, request);
    this.#words[OFFSETS + slot] = at;
    this.#tenants[slot] = request;
    request.sequence = sequence;
    this.#tail = sequence + 1 | 0;
    this.#size++;
    Atomics.store(this.#words, slot, stateWord(sequence, READY));
    return true;
  }

  /** False if a thread claimed the entry first; it then stays until that claim is reported. */
  takeBack(sequence: number): boolean {
    const ready = stateWord(sequence, READY);
    if (Atomics.compareExchange(this.#words, sequence & SLOT_MASK, ready, stateWord(sequence, GONE)) !== ready) {
      return false;
    }
    this.release(sequence);
    return true;
  }

  /** Takes back the oldest entry that no thread has claimed. */
  takeFirst(): T | undefined {
    for (let sequence = this.#head; sequence !== this.#tail; sequence = sequence + 1 | 0) {
      const request = this.#tenants[sequence & SLOT_MASK];
      if (request !== undefined && this.takeBack(sequence)) return request;
    }
    return undefined;
  }

  /** Frees an entry whose claim has been reported, and returns its request. */
  release(sequence: number): T {
    const tenants = this.#tenants, request = tenants[sequence & SLOT_MASK]!;
    tenants[sequence & SLOT_MASK] = request.sequence = undefined;
    this.#size--;
    while (this.#head !== this.#tail && tenants[this.#head & SLOT_MASK] === undefined) this.#head = this.#head + 1 | 0;
    return request;
  }

  /** Undoes the claim that a dead thread never reported. The entry is ready again if `wanted` says so. */
  recover(claimant: number, wanted: (request: T) => boolean): void {
    for (let sequence = this.#head; sequence !== this.#tail; sequence = sequence + 1 | 0) {
      const slot = sequence & SLOT_MASK, request = this.#tenants[slot];
      if (request === undefined) continue;
      if (Atomics.load(this.#words, slot) !== stateWord(sequence, FIRST_CLAIMANT + claimant)) continue;
      if (wanted(request)) Atomics.store(this.#words, slot, stateWord(sequence, READY));
      else this.release(sequence);
      return;
    }
  }

  /** Finds room in the data ring, which fills and empties in the order of the entries. */
  #allocate(size: number): number | undefined {
    let at = DATA_START;
    if (this.#size > 0) {
      const oldest = this.#words[OFFSETS + (this.#head & SLOT_MASK)];
      const wrapped = this.#dataTail <= oldest;
      if (wrapped || this.#dataTail + size <= DATA_END) at = this.#dataTail;
      if (at <= oldest && at + size > oldest) return undefined;
    }
    this.#dataTail = at + size;
    return at;
  }
}

/** A thread's side of the window. */
export class Claimant {
  /** The first sequence number that may still be ready. */
  cursor = 0;
  readonly #memory: Memory;
  readonly #state: number;

  constructor(buffer: SharedArrayBuffer, id: number) {
    this.#memory = new Memory(buffer);
    this.#state = FIRST_CLAIMANT + id;
  }

  /** Claims the next ready entry and copies it. Returns its sequence number, or undefined if there is none. */
  claim(copy: EntryCopy): number | undefined {
    const words = this.#memory.words;
    for (let sequence = this.cursor;; sequence = sequence + 1 | 0) {
      const slot = sequence & SLOT_MASK, ready = stateWord(sequence, READY);
      const word = Atomics.load(words, slot);
      if (word === ready) {
        if (Atomics.compareExchange(words, slot, ready, stateWord(sequence, this.#state)) !== ready) continue;
        this.cursor = sequence + 1 | 0;
        copy.read(this.#memory, words[OFFSETS + slot]);
        return sequence;
      }
      const ahead = stateWord(word, GONE) - stateWord(sequence, GONE) | 0;
      if (ahead < 0) return undefined;
      // The ring has turned during a long task. Nothing a whole turn before this slot's tenant is left.
      if (ahead > 0) sequence = sequence + ahead - SLOTS | 0;
    }
  }
}
