/**
 * The mailbox: the memory that the host shares with one thread as a whole, to hand off, to recall and to condemn.
 *
 * ```text
 * word  0 STANDBY    both     the task that the parked thread would begin with no turn of its event loop, NO_TASK,
 *                             or COMMITTED by the host
 *       1 ENDER      both     who ends a condemned thread: NOBODY yet, the HOST or the THREAD itself
 *       2 LOADS      thread   how many of its runs are loading code
 *       3 WAITS      thread   the count of hand-offs at which it last began to wait, rather than spin
 *       4 NAPS       thread   the same for a nap, from which it soon wakes by itself
 *      16 CLAIMS     host     the windows that the thread may claim from, as `Claim` bits
 *      17 LIMIT      host     how many slots it may use
 *      18 CONDEMNED  host     1 once it is to be stopped
 *      32 POSTED     host     counts hand-offs; a parked slot waits here
 *      33 CURSOR     host     where to look in the pool's window after this run
 *      34 …          host     the request handed off
 * ```
 */
import { Memory } from "../../codec/memory.ts";
import { INLINE_LIMIT } from "../../codec/payload.ts";
import type { Request } from "../protocol.ts";
import { requestBytes, type RequestCopy, writeRequest } from "./request.ts";

const STANDBY = 0, ENDER = 1, LOADS = 2, WAITS = 3, NAPS = 4;
const CLAIMS = 16, LIMIT = 17, CONDEMNED = 18, POSTED = 32, CURSOR = 33;
const REQUEST_START = 34 * 4;

/** The system adds about 0.05 ms. */
const NAP_MILLIS = 0.02;

const NO_TASK = -1, COMMITTED = -2;
const NOBODY = 0, HOST = 1, THREAD = 2;

/** The host's side of a mailbox. */
export class HostMailbox {
  readonly buffer: SharedArrayBuffer = new SharedArrayBuffer(REQUEST_START + requestBytes(INLINE_LIMIT));
  readonly #memory = new Memory(this.buffer);
  readonly #words = this.#memory.words;
  #posted = 0;
  #wasNapping = false;

  constructor() {
    this.#words[NAPS] = -1;
    this.#words[STANDBY] = NO_TASK;
    this.#words[LIMIT] = 1;
  }

  /** Once the thread is condemned, this can only turn false. */
  get isLoading(): boolean {
    return Atomics.load(this.#words, LOADS) > 0;
  }

  /** True if the thread stands by for this task, and is now bound to begin it before any other code can run. */
  commit(taskId: number): boolean {
    return Atomics.compareExchange(this.#words, STANDBY, taskId, COMMITTED) === taskId;
  }

  /** Activates the parked slot. */
  post(request: Request, cursor: number, claims: number): void {
    writeRequest(this.#memory, REQUEST_START, request, request.payload);
    this.#words[CURSOR] = cursor;
    // Writing would take the cache line from the thread, which reads it at the end of the task.
    if (this.#words[CLAIMS] !== claims) this.#words[CLAIMS] = claims;
    const before = this.#posted;
    Atomics.store(this.#words, POSTED, this.#posted = before + 1 | 0);
    // This takes a lock that all threads share, even with nobody to wake.
    if (Atomics.load(this.#words, WAITS) === before) Atomics.notify(this.#words, POSTED);
    else this.#wasNapping = this.#words[NAPS] === before;
  }

  /** Cuts short the nap in which the last request found the thread. It is for a host that has nothing else to do. */
  readonly rouse = (): void => {
    if (this.#wasNapping) Atomics.notify(this.#words, POSTED);
    this.#wasNapping = false;
  };

  setClaims(claims: number): void {
    Atomics.store(this.#words, CLAIMS, claims);
  }

  setLimit(slots: number): void {
    Atomics.store(this.#words, LIMIT, Math.min(slots, 2 ** 31 - 1));
  }

  /** From now on the thread begins no run and no loading. */
  condemn(): void {
    Atomics.store(this.#words, CONDEMNED, 1);
  }

  /** True if the host is to stop the thread; false if the thread is ending itself. */
  claimEnding(): boolean {
    return Atomics.compareExchange(this.#words, ENDER, NOBODY, HOST) !== THREAD;
  }
}

/** A thread's side of its mailbox. */
export class ThreadMailbox {
  /** True if the host can read the thread's words, and post while the thread keeps its event loop still. */
  readonly isShared: boolean = true;
  readonly #memory: Memory;
  readonly #words: Int32Array;
  #taken = 0;

  constructor(buffer: ArrayBufferLike = new ArrayBuffer(REQUEST_START)) {
    this.#memory = new Memory(buffer);
    this.#words = this.#memory.words;
  }

  get posted(): boolean {
    return Atomics.load(this.#words, POSTED) !== this.#taken;
  }

  get claims(): number {
    return Atomics.load(this.#words, CLAIMS);
  }

  get limit(): number {
    return Atomics.load(this.#words, LIMIT);
  }

  get condemned(): boolean {
    return Atomics.load(this.#words, CONDEMNED) === 1;
  }

  get isLoading(): boolean {
    return this.#words[LOADS] > 0;
  }

  /** Settles once a request may have been posted. */
  sleep(): unknown {
    Atomics.store(this.#words, WAITS, this.#taken);
    return Atomics.waitAsync(this.#words, POSTED, this.#taken).value;
  }

  /** Blocks for a moment, in which the host can post with no system call. False if the host has cut that short. */
  nap(): boolean {
    this.#words[NAPS] = this.#taken;
    return Atomics.wait(this.#words, POSTED, this.#taken, NAP_MILLIS) !== "ok";
  }

  /** Offers to begin a task of this id at once. `awaitCommit` must follow before any other code can run. */
  standBy(taskId: number): void {
    Atomics.store(this.#words, STANDBY, taskId);
  }

  /** Blocks for up to `millis`, and withdraws the offer. True if the host took it up, and has posted. */
  awaitCommit(millis: number): boolean {
    Atomics.store(this.#words, WAITS, this.#taken);
    Atomics.wait(this.#words, POSTED, this.#taken, millis);
    if (Atomics.exchange(this.#words, STANDBY, NO_TASK) !== COMMITTED) return false;
    while (!this.posted) Atomics.wait(this.#words, POSTED, this.#taken);
    return true;
  }

  /** Copies the posted request, and returns the window cursor that came with it. */
  take(copy: RequestCopy): number {
    this.#taken = this.#taken + 1 | 0;
    copy.read(this.#memory, REQUEST_START);
    return this.#words[CURSOR];
  }

  /** Brackets the loading of code, during which a stop could panic the process. False if condemned. */
  setLoading(loading: boolean): boolean {
    Atomics.add(this.#words, LOADS, loading ? 1 : -1);
    if (!this.condemned) return true;
    if (loading) Atomics.add(this.#words, LOADS, -1);
    return false;
  }

  /** True if this condemned thread is to end itself. Doing so while the host's stop is under way could freeze it. */
  claimEnding(): boolean {
    return Atomics.compareExchange(this.#words, ENDER, NOBODY, THREAD) === NOBODY;
  }

  /** Blocks the thread, so that a stop that is on its way finds it still. */
  standStill(millis: number): void {
    Atomics.wait(this.#words, ENDER, Atomics.load(this.#words, ENDER), millis);
  }
}
