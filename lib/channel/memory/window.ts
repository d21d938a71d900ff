/**
 * The window: the head of a queue, mirrored into memory that the threads that serve it share.
 *
 * ```text
 * │ states: a word per slot │ offsets: a word per slot │ data: a ring of requests │
 *
 * state word:  bits 31…12  the request's sequence number, less its slot
 *              bits 11…0   GONE, READY, or CLAIMED + the id of the thread that claimed it
 * ```
 *
 * A request leaves READY by one compare-and-swap, so either one thread claims it or the host takes it
 * back. The sequence number in the word keeps a slow thread from claiming a slot's later request.
 */
import { Memory } from "../../codec/memory.ts";
import { newSharedBuffer } from "../../platform/shared_memory.ts";
import { requestBytes, type RequestCopy, writeRequest } from "./request.ts";
import { isInline, type Request, type WindowAccess } from "../protocol.ts";

const SLOTS = 4096;
const SLOT_MASK = SLOTS - 1;
const OFFSETS = SLOTS;
const DATA_START = SLOTS * 8;
const DATA_END = DATA_START + 2 * 1024 * 1024;

const GONE = 0, READY = 1, CLAIMED = 2;

/** Threads with an id from here up cannot claim, and get every task by hand-off. */
const MAX_CLAIMING_THREADS = SLOTS - CLAIMED;

/** Sequence numbers start just below their wrap, so that every busy pool, and every test, crosses it. */
const FIRST_SEQUENCE = 2 ** 31 - 8;

const stateWord = (sequence: number, state: number): number => sequence & ~SLOT_MASK | state;

/** A request that remembers its sequence number while it is in the window. */
export interface Mirrored extends Request {
  sequence: number | undefined;
  /** Equal for requests that can be stopped only all together. Absent for one that can be stopped alone. */
  readonly fate?: unknown;
}

/** The host's side of the window. */
export class Window<T extends Mirrored> {
  readonly #hasData: boolean;
  readonly #buffer: SharedArrayBuffer;
  readonly #memory: Memory;
  readonly #words: Int32Array;
  readonly #requests: Array<T | undefined> = new Array(SLOTS).fill(undefined);
  #head = FIRST_SEQUENCE;
  #tail = FIRST_SEQUENCE;
  #published = FIRST_SEQUENCE;
  /** Where `claimFor` goes on. */
  #claimedTo = FIRST_SEQUENCE;
  #dataTail = DATA_START;
  #size = 0;

  /** It needs no data if only the host claims from it, on behalf of its threads. */
  constructor(hasData = true) {
    this.#hasData = hasData;
    this.#buffer = newSharedBuffer(hasData ? DATA_END : DATA_START);
    this.#memory = new Memory(this.#buffer);
    this.#words = this.#memory.words;
    // Each slot starts as if it had held one of the requests before the first.
    this.#words.fill(stateWord(FIRST_SEQUENCE - SLOTS, GONE), 0, SLOTS);
    this.#words.fill(stateWord(FIRST_SEQUENCE, GONE), 0, FIRST_SEQUENCE & SLOT_MASK);
  }

  /** The oldest sequence number in use: where a thread that was parked starts to look. */
  get head(): number {
    return this.#head;
  }

  /** Requests that are ready, or claimed and not yet reported. */
  get size(): number {
    return this.#size;
  }

  /** What the thread with this id needs in order to claim, if it can. */
  accessFor(threadId: number): WindowAccess | undefined {
    return threadId < MAX_CLAIMING_THREADS ? { buffer: this.#buffer, head: this.#head, threadId } : undefined;
  }

  /** Mirrors a request, for `publish` to show. False if the window is full, or the request needs the port. */
  add(request: T): boolean {
    const sequence = this.#tail, slot = sequence & SLOT_MASK;
    if ((sequence - this.#head | 0) === SLOTS) return false;
    const { payload } = request;
    if (this.#hasData) {
      const at = isInline(payload) ? this.#allocate(requestBytes(payload.length)) : undefined;
      if (at === undefined) return false;
      writeRequest(this.#memory, at, request, payload);
      this.#words[OFFSETS + slot] = at;
    } else if (payload.usesTransfer) return false; // It could not be taken back.
    this.#requests[slot] = request;
    request.sequence = sequence;
    this.#tail = sequence + 1 | 0;
    this.#size++;
    if (sequence !== this.#published) this.#words[slot] = stateWord(sequence, READY);
    return true;
  }

  /** Lets threads claim what was added. None goes past a slot that is not ready, so one atomic write serves for all. */
  publish(): void {
    const first = this.#published;
    if (first !== this.#tail) Atomics.store(this.#words, first & SLOT_MASK, stateWord(first, READY));
    this.#published = this.#tail;
  }

  /** False if a thread claimed the request first; it then stays until that claim is reported. */
  takeBack(sequence: number): boolean {
    const ready = stateWord(sequence, READY);
    if (Atomics.compareExchange(this.#words, sequence & SLOT_MASK, ready, stateWord(sequence, GONE)) !== ready) {
      return false;
    }
    this.release(sequence);
    return true;
  }

  /** Takes back the oldest request that no thread has claimed. */
  takeFirst(): T | undefined {
    for (let sequence = this.#head; sequence !== this.#tail; sequence = sequence + 1 | 0) {
      const request = this.#requests[sequence & SLOT_MASK];
      if (request !== undefined && this.takeBack(sequence)) return request;
    }
    return undefined;
  }

  /** Claims the oldest ready request on behalf of a thread that cannot, if `accepts` is true of it. */
  claimFor(threadId: number, accepts: (request: T) => boolean): T | undefined {
    const start = (this.#claimedTo - this.#head) >>> 0 <= (this.#published - this.#head) >>> 0
      ? this.#claimedTo
      : this.#head;
    for (let sequence = start; sequence !== this.#published; sequence = sequence + 1 | 0) {
      const slot = sequence & SLOT_MASK, ready = stateWord(sequence, READY);
      const claimed = stateWord(sequence, CLAIMED + threadId);
      if (this.#words[slot] === ready && !accepts(this.#requests[slot]!)) return undefined;
      if (Atomics.compareExchange(this.#words, slot, ready, claimed) !== ready) continue;
      this.#claimedTo = sequence + 1 | 0;
      return this.#requests[slot];
    }
    return undefined;
  }

  /** Undoes `claimFor`, if `mayStay` is true of the request. */
  unclaim(sequence: number, mayStay: (request: T) => boolean): boolean {
    if (!mayStay(this.#requests[sequence & SLOT_MASK]!)) return false;
    Atomics.store(this.#words, sequence & SLOT_MASK, stateWord(sequence, READY));
    this.#claimedTo = this.#head;
    return true;
  }

  /** Frees a request whose claim has been reported, and returns its request. */
  release(sequence: number): T {
    const requests = this.#requests, request = requests[sequence & SLOT_MASK]!;
    requests[sequence & SLOT_MASK] = request.sequence = undefined;
    this.#size--;
    while (this.#head !== this.#tail && requests[this.#head & SLOT_MASK] === undefined) this.#head = this.#head + 1 | 0;
    return request;
  }

  /** Frees a request that a dead thread claimed and never reported, if there is one, and returns it. */
  recover(threadId: number): T | undefined {
    for (let sequence = this.#head; sequence !== this.#tail; sequence = sequence + 1 | 0) {
      const slot = sequence & SLOT_MASK, request = this.#requests[slot];
      if (request === undefined) continue;
      if (Atomics.load(this.#words, slot) === stateWord(sequence, CLAIMED + threadId)) return this.release(sequence);
    }
    return undefined;
  }

  /** Finds room in the data ring, which fills and empties in the order of the requests. */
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
export class ThreadWindow {
  /** The first sequence number that may still be ready. */
  #cursor: number;
  readonly #memory: Memory;
  readonly #state: number;

  constructor({ buffer, head, threadId }: WindowAccess) {
    this.#memory = new Memory(buffer);
    this.#cursor = head;
    this.#state = CLAIMED + threadId;
  }

  seek(cursor: number): void {
    this.#cursor = cursor;
  }

  /** Claims the next ready request and copies it. Returns its sequence number, or undefined if there is none. */
  claim(copy: RequestCopy): number | undefined {
    const words = this.#memory.words;
    for (let sequence = this.#cursor;; sequence = sequence + 1 | 0) {
      const slot = sequence & SLOT_MASK, ready = stateWord(sequence, READY);
      const word = Atomics.compareExchange(words, slot, ready, stateWord(sequence, this.#state));
      if (word === ready) {
        this.#cursor = sequence + 1 | 0;
        copy.read(this.#memory, words[OFFSETS + slot]);
        return sequence;
      }
      const ahead = stateWord(word, GONE) - stateWord(sequence, GONE) | 0;
      if (ahead < 0) return undefined;
      // The ring has turned during a long task. Nothing a whole turn before this slot's request is left.
      if (ahead > 0) sequence = sequence + ahead - SLOTS | 0;
    }
  }
}
