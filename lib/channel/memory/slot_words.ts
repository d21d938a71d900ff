/**
 * The words that the host and a thread share about one slot, which holds one run at a time. They come in pages.
 *
 * ```text
 * word 0 STATE      both     the id of the current or next run, plus its phase
 *      1 BEGUN      thread   the last run whose handler was called
 *      2 ANSWERED   thread   the last run whose interruption its event loop saw
 *      3 LISTENS    thread   the last run whose handler can learn of an interruption
 *      4 BEGUN_AT   thread   for a run with a time limit: when its handler was called, in whole milliseconds
 *      5 STARVED    both     1 if a streaming run waits to be signalled of its next grant
 *      6 ASKED      thread   the last run that asked for its inputs; the host waits here for a moment
 *      8 INTERRUPT  host     the run to interrupt, NONE or ALL
 *      9 DELIVERED  host     the last run whose inputs are on the port; a thread that has asked waits here
 *     10 GRANTED    host     the low bits of a streaming run's id, then 8 bits that count the elements it was granted
 *
 *            thread           thread                thread
 * PENDING ───────────► RUNNING ◄────► LOADING       RUNNING or REVOKED ───► the next run's PENDING
 *    │ host               │ host         │ host
 *    ▼        host        ▼              │
 * REVOKED ──────────► CONDEMNED ◄────────┘
 * ```
 *
 * Both sides number the slot's runs, so an interruption cannot land on a later task. Every arrow is a
 * compare-and-swap on STATE, so where both sides try, one wins.
 */
import { newSharedBuffer } from "../../platform/shared_memory.ts";
import type { Phase, SendSignal } from "../protocol.ts";

const STATE = 0, BEGUN = 1, ANSWERED = 2, LISTENS = 3, BEGUN_AT = 4, STARVED = 5, ASKED = 6;
const INTERRUPT = 8, DELIVERED = 9, GRANTED = 10;
const SLOT_WORDS = 16;

export const SLOTS_PER_PAGE = 64;

/** Run ids are multiples of eight, which leaves three bits for the phase and for values that are no id. */
const RUN_STEP = 8, PHASE_MASK = RUN_STEP - 1;
const PENDING = 0, RUNNING = 1, LOADING = 2, REVOKED = 3, CONDEMNED = 4;
const PHASES: ReadonlyArray<Phase> = ["pending", "running", "loading", "revoked", "condemned"];
const NONE = 1, ALL = 2;
/** Just below the wrap, like the window's sequence numbers. */
const FIRST_RUN = 2 ** 31 - 4 * RUN_STEP;

const GRANT_MASK = 255;
const grantWord = (run: number, elements: number): number => run << 5 | elements & GRANT_MASK;

/** The memory of {@linkcode SLOTS_PER_PAGE} slots that have had no run. */
export function newPage(): SharedArrayBuffer {
  const page = newSharedBuffer(4 * SLOT_WORDS * SLOTS_PER_PAGE), words = new Int32Array(page).fill(NONE);
  for (let at = STATE; at < words.length; at += SLOT_WORDS) {
    words[at] = FIRST_RUN;
    words[at + STARVED] = words[at + GRANTED] = 0;
  }
  return page;
}

function wordsOf(page: SharedArrayBuffer, slot: number): Int32Array {
  return new Int32Array(page, 4 * SLOT_WORDS * (slot % SLOTS_PER_PAGE), SLOT_WORDS);
}

/** The host's side of a slot's words. `ThreadSlot` says what its methods are for. */
export class HostSlotWords {
  protected readonly index: number;
  readonly #words: Int32Array;
  readonly #signal: SendSignal;
  #run = FIRST_RUN;
  #interrupt = NONE;
  #granted = 0;
  #isDelivered = false;

  constructor(page: SharedArrayBuffer, slot: number, signal: SendSignal) {
    this.index = slot;
    this.#signal = signal;
    this.#words = wordsOf(page, slot);
  }

  get run(): number {
    return this.#run;
  }

  get phase(): Phase {
    const state = Atomics.load(this.#words, STATE);
    return (state & ~PHASE_MASK) === this.#run ? PHASES[state & PHASE_MASK] : "ended";
  }

  get begun(): boolean {
    return Atomics.load(this.#words, BEGUN) === this.#run;
  }

  get answered(): boolean {
    return Atomics.load(this.#words, ANSWERED) === this.#run;
  }

  get listens(): boolean {
    return Atomics.load(this.#words, LISTENS) === this.#run;
  }

  /** For a run with a time limit: how long its handler has run by `time` on the thread's clock. */
  millisRunBy(time: number): number | undefined {
    return this.begun ? Math.max(0, time - Atomics.load(this.#words, BEGUN_AT) | 0) : undefined;
  }

  grant(elements: number): void {
    Atomics.store(this.#words, GRANTED, grantWord(this.#run, this.#granted += elements));
    const isStarved = Atomics.load(this.#words, STARVED) === 1 && Atomics.exchange(this.#words, STARVED, 0) === 1;
    if (isStarved) this.#signal({ type: "grant", slot: this.index });
  }

  /** Blocks until the thread asks for its inputs. False if it has not within `millis`. */
  awaitAsking(millis: number): boolean {
    return Atomics.wait(this.#words, ASKED, NONE, millis) !== "timed-out";
  }

  /** Has `send` put the current run's inputs on the port, unless they are there, and tells the thread. */
  deliver(send: () => void): void {
    if (this.#isDelivered) return;
    this.#isDelivered = true;
    send();
    Atomics.store(this.#words, DELIVERED, this.#run);
    Atomics.notify(this.#words, DELIVERED);
  }

  /** Notes that the current run's last report has been read. */
  advance(): void {
    // Left in place, an id would be taken for a later run's when the numbers come round.
    if (this.#interrupt === this.#run) Atomics.store(this.#words, INTERRUPT, this.#interrupt = NONE);
    if (this.#granted > 0) Atomics.store(this.#words, GRANTED, this.#granted = 0);
    if (this.#isDelivered) this.#words[DELIVERED] = this.#words[ASKED] = NONE;
    this.#isDelivered = false;
    this.#run = this.#run + RUN_STEP | 0;
  }

  interrupt(which: "current" | "all"): boolean {
    if (this.#interrupt !== ALL) {
      Atomics.store(this.#words, INTERRUPT, this.#interrupt = which === "all" ? ALL : this.#run);
    }
    // The thread reads the flag after it has left either of these phases.
    const phase = this.phase;
    const isInTime = phase === "pending" || (phase === "loading" && !this.begun && this.phase === "loading");
    this.#signal({ type: "interrupt", slot: this.index });
    return isInTime;
  }

  revoke(isSpent = false): boolean {
    return !isSpent && this.#swap(PENDING, REVOKED);
  }

  /** Makes sure that the thread never ends the current run. False if that is not in `phase`. */
  condemn(phase: "running" | "loading" | "revoked"): boolean {
    return this.#swap(PHASES.indexOf(phase), CONDEMNED);
  }

  #swap(from: number, to: number): boolean {
    return Atomics.compareExchange(this.#words, STATE, this.#run | from, this.#run | to) === (this.#run | from);
  }
}

/** A thread's side of a slot's words. */
export class ThreadSlotWords {
  readonly #words: Int32Array;
  #run = FIRST_RUN;
  #phase = PENDING;
  /** The elements of the current run that `takeGrant` has given. */
  #granted = 0;

  constructor(page: SharedArrayBuffer, slot: number) {
    this.#words = wordsOf(page, slot);
  }

  get run(): number {
    return this.#run;
  }

  get interrupted(): boolean {
    const run = Atomics.load(this.#words, INTERRUPT);
    return run === this.#run || run === ALL;
  }

  get isDelivered(): boolean {
    return Atomics.load(this.#words, DELIVERED) === this.#run;
  }

  /** Takes the current run up. False if the host has revoked it, and all that is left is to end it. */
  accept(): boolean {
    if (this.#swap(this.#run, RUNNING)) return true;
    this.#phase = REVOKED;
    return false;
  }

  /** Blocks, so that nothing that an earlier task left behind can run, until the input is on the port. */
  awaitInput(): void {
    Atomics.store(this.#words, ASKED, this.#run);
    Atomics.notify(this.#words, ASKED);
    for (let last; (last = Atomics.load(this.#words, DELIVERED)) !== this.#run;) {
      Atomics.wait(this.#words, DELIVERED, last);
    }
  }

  begin(): void {
    this.#words[BEGUN] = this.#run;
  }

  /** The same for a run with a time limit, which the host looks at while the thread is running. */
  beginAt(time: number): void {
    this.#words[BEGUN_AT] = Math.ceil(time);
    Atomics.store(this.#words, BEGUN, this.#run);
  }

  /** The elements that the host has granted since the last `takeGrant`. */
  get grant(): number {
    const word = Atomics.load(this.#words, GRANTED);
    return (word & ~GRANT_MASK) === grantWord(this.#run, 0) ? word - this.#granted & GRANT_MASK : 0;
  }

  /** With none to take, it asks to be signalled of the next. */
  takeGrant(): number {
    if (this.grant === 0) Atomics.store(this.#words, STARVED, 1);
    const { grant } = this;
    this.#granted += grant;
    return grant;
  }

  listen(): void {
    this.#words[LISTENS] = this.#run;
  }

  answer(): void {
    Atomics.store(this.#words, ANSWERED, this.#run);
  }

  /** Enters or leaves the loading phase. False if condemned. */
  setLoading(loading: boolean): boolean {
    return this.#swap(this.#run, loading ? LOADING : RUNNING);
  }

  /** Ends the current run. False if condemned: the slot may then neither report nor claim. */
  end(): boolean {
    this.#granted = 0;
    return this.#swap(this.#run + RUN_STEP | 0, PENDING);
  }

  #swap(run: number, phase: number): boolean {
    const expected = this.#run | this.#phase;
    if (Atomics.compareExchange(this.#words, STATE, expected, run | phase) !== expected) return false;
    this.#run = run;
    this.#phase = phase;
    return true;
  }
}
