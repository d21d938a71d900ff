/**
 * The mailbox: the memory that the host shares with one thread, to hand off and to interrupt.
 *
 * ```text
 * word  0 STATE      both     the id of the current or next run, plus its phase
 *       1 BEGUN      thread   the last run whose handler was called
 *       2 ANSWERED   thread   the last run whose interruption its event loop saw, or LEAVING
 *       3 LISTENS    thread   the last run whose handler can learn of an interruption
 *       4 ASKED      thread   the last run that asked for its input; the host waits here for a moment
 *       5 ENDER      both     who ends a condemned thread: NOBODY yet, the HOST or the THREAD itself
 *       6 STANDBY    both     the task that the parked thread would begin with no turn of its event loop, NO_TASK,
 *                             or COMMITTED by the host
 *      16 INTERRUPT  host     the run to interrupt, NONE or ALL
 *      17 RECALL     host     1: park instead of claiming
 *      18 DELIVERED  host     the last run whose input is on the port; a thread that has asked waits here
 *      19 SUPPLIED   host     counts the times that it has sent shared inputs on request; the thread waits here
 *      32 POSTED     host     counts hand-offs; a parked thread waits here
 *      33 CURSOR     host     where to look in the window after this run
 *      34 …          host     the request handed off
 *
 *            thread           thread                thread
 * PENDING ───────────► RUNNING ◄────► LOADING       RUNNING or REVOKED ───► the next run's PENDING
 *    │ host               │ host         │ host
 *    ▼        host        ▼              │
 * REVOKED ──────────► CONDEMNED ◄────────┘
 * ```
 *
 * Both sides number the thread's runs, so an interruption cannot land on a later task. Every arrow is a
 * compare-and-swap on STATE, so where both sides try, one wins.
 */
import { Memory } from "../codec/memory.ts";
import { INLINE_LIMIT, type Phase, type Request } from "./protocol.ts";
import { requestBytes, type RequestCopy, writeRequest } from "./request.ts";

const STATE = 0, BEGUN = 1, ANSWERED = 2, LISTENS = 3, ASKED = 4, ENDER = 5, STANDBY = 6;
const INTERRUPT = 16, RECALL = 17, DELIVERED = 18, SUPPLIED = 19, POSTED = 32, CURSOR = 33;
const REQUEST_START = 34 * 4;

/** Run ids are multiples of eight, which leaves three bits for the phase and for values that are no id. */
const RUN_STEP = 8, PHASE_MASK = RUN_STEP - 1;
const PENDING = 0, RUNNING = 1, LOADING = 2, REVOKED = 3, CONDEMNED = 4;
const PHASES: ReadonlyArray<Phase> = ["pending", "running", "loading", "revoked", "condemned"];
const NONE = 1, ALL = 2, LEAVING = 3;
const NO_TASK = -1, COMMITTED = -2;
const NOBODY = 0, HOST = 1, THREAD = 2;
/** Just below the wrap, like the window's sequence numbers. */
const FIRST_RUN = 2 ** 31 - 4 * RUN_STEP;

/** The host's side of a mailbox. "The current run" is the one that the reports read so far imply. */
export class HostMailbox {
  readonly buffer: SharedArrayBuffer = new SharedArrayBuffer(REQUEST_START + requestBytes(INLINE_LIMIT));
  readonly #memory = new Memory(this.buffer);
  readonly #words = this.#memory.words;
  #run = FIRST_RUN;
  #interrupt = NONE;
  #posted = 0;

  constructor() {
    this.#words[STATE] = FIRST_RUN;
    this.#words[STANDBY] = NO_TASK;
    for (const word of [BEGUN, ANSWERED, LISTENS, ASKED, INTERRUPT, DELIVERED]) this.#words[word] = NONE;
  }

  get run(): number {
    return this.#run;
  }

  get phase(): Phase {
    const state = Atomics.load(this.#words, STATE);
    return (state & ~PHASE_MASK) === this.#run ? PHASES[state & PHASE_MASK] : "ended";
  }

  /** True if the current run's handler was called. Only reliable while the thread is not running. */
  get begun(): boolean {
    return Atomics.load(this.#words, BEGUN) === this.#run;
  }

  /** True if the thread's event loop has seen the current run's interruption, or the order to leave. */
  get answered(): boolean {
    const answered = Atomics.load(this.#words, ANSWERED);
    return answered === this.#run || answered === LEAVING;
  }

  get listens(): boolean {
    return Atomics.load(this.#words, LISTENS) === this.#run;
  }

  /** True if the thread stands by for this task, and is now bound to begin it before any other code can run. */
  commit(taskId: number): boolean {
    return Atomics.compareExchange(this.#words, STANDBY, taskId, COMMITTED) === taskId;
  }

  /** Blocks until the thread asks for its input. False if it has not within `millis`. */
  awaitAsking(millis: number): boolean {
    return Atomics.wait(this.#words, ASKED, NONE, millis) !== "timed-out";
  }

  /** Activates a parked thread. */
  post(request: Request, cursor: number, recall: boolean): void {
    writeRequest(this.#memory, REQUEST_START, request, request.payload);
    this.#words[CURSOR] = cursor;
    this.#words[RECALL] = recall ? 1 : 0;
    Atomics.store(this.#words, POSTED, this.#posted = this.#posted + 1 | 0);
    Atomics.notify(this.#words, POSTED);
  }

  /** Says that the current run's input is on the port. */
  markDelivered(): void {
    Atomics.store(this.#words, DELIVERED, this.#run);
    Atomics.notify(this.#words, DELIVERED);
  }

  /** Says that the shared inputs that the thread asked for are on the port. */
  markSupplied(): void {
    Atomics.add(this.#words, SUPPLIED, 1);
    Atomics.notify(this.#words, SUPPLIED);
  }

  /** Notes that the current run's last report has been read. */
  advance(): void {
    // Left in place, the id would interrupt a stranger when the numbers come round.
    if (this.#interrupt === this.#run) Atomics.store(this.#words, INTERRUPT, this.#interrupt = NONE);
    this.#run = this.#run + RUN_STEP | 0;
  }

  /** Says that no input is on the port, for the same reason. */
  forgetDelivery(): void {
    this.#words[DELIVERED] = this.#words[ASKED] = NONE;
  }

  /** Makes the thread park after its current run, until the next hand-off. */
  recall(): void {
    Atomics.store(this.#words, RECALL, 1);
  }

  /** Flags the current run, or it and every later one. True if that was in time to keep its handler from being called. */
  interrupt(which: "current" | "all"): boolean {
    if (this.#interrupt !== ALL) {
      Atomics.store(this.#words, INTERRUPT, this.#interrupt = which === "all" ? ALL : this.#run);
    }
    // The thread reads the flag after it has left either of these phases.
    const phase = this.phase;
    return phase === "pending" || (phase === "loading" && !this.begun && this.phase === "loading");
  }

  /** Takes the current run away from a thread that has not taken it up. False if it has. */
  revoke(): boolean {
    return this.#swap(PENDING, REVOKED);
  }

  /** Makes sure that the thread never ends its current run. False if it is not in `phase`. */
  condemn(phase: "running" | "loading" | "revoked"): boolean {
    return this.#swap(PHASES.indexOf(phase), CONDEMNED);
  }

  /** True if the host is to stop the thread; false if the thread is ending itself. */
  claimEnding(): boolean {
    return Atomics.compareExchange(this.#words, ENDER, NOBODY, HOST) !== THREAD;
  }

  #swap(from: number, to: number): boolean {
    return Atomics.compareExchange(this.#words, STATE, this.#run | from, this.#run | to) === (this.#run | from);
  }
}

/** A thread's side of its mailbox. */
export class ThreadMailbox {
  readonly #memory: Memory;
  readonly #words: Int32Array;
  #run = FIRST_RUN;
  #phase = PENDING;
  #taken = 0;

  constructor(buffer: SharedArrayBuffer) {
    this.#memory = new Memory(buffer);
    this.#words = this.#memory.words;
  }

  get run(): number {
    return this.#run;
  }

  get posted(): boolean {
    return Atomics.load(this.#words, POSTED) !== this.#taken;
  }

  get recalled(): boolean {
    return Atomics.load(this.#words, RECALL) === 1;
  }

  get interrupted(): boolean {
    const run = Atomics.load(this.#words, INTERRUPT);
    return run === this.#run || run === ALL;
  }

  get condemned(): boolean {
    return (Atomics.load(this.#words, STATE) & PHASE_MASK) === CONDEMNED;
  }

  get isDelivered(): boolean {
    return Atomics.load(this.#words, DELIVERED) === this.#run;
  }

  /** Settles once a request may have been posted. */
  sleep(): unknown {
    return Atomics.waitAsync(this.#words, POSTED, this.#taken).value;
  }

  /** Offers to begin a task of this id at once. `awaitCommit` must follow before any other code can run. */
  standBy(taskId: number): void {
    Atomics.store(this.#words, STANDBY, taskId);
  }

  /** Blocks for up to `millis`, and withdraws the offer. True if the host took it up, and has posted. */
  awaitCommit(millis: number): boolean {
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

  /** Takes the current run up. False if the host has revoked it, and all that is left is to end it. */
  accept(): boolean {
    if (this.#swap(this.#run, RUNNING)) return true;
    this.#phase = REVOKED;
    return false;
  }

  askForInput(): void {
    Atomics.store(this.#words, ASKED, this.#run);
    Atomics.notify(this.#words, ASKED);
  }

  /** Blocks, so that nothing that an earlier task left behind can run, until the input is on the port. */
  awaitInput(): void {
    for (let last; (last = Atomics.load(this.#words, DELIVERED)) !== this.#run;) {
      Atomics.wait(this.#words, DELIVERED, last);
    }
  }

  /** Calls `ask`, and blocks until the host has answered it. */
  awaitSupply(ask: () => void): void {
    const before = Atomics.load(this.#words, SUPPLIED);
    ask();
    Atomics.wait(this.#words, SUPPLIED, before);
  }

  begin(): void {
    this.#words[BEGUN] = this.#run;
  }

  listen(): void {
    this.#words[LISTENS] = this.#run;
  }

  answer(to: "interrupt" | "leave"): void {
    Atomics.store(this.#words, ANSWERED, to === "leave" ? LEAVING : this.#run);
  }

  /** Enters or leaves the loading phase, in which a stop could panic the process. False if condemned. */
  setLoading(loading: boolean): boolean {
    return this.#swap(this.#run, loading ? LOADING : RUNNING);
  }

  /** Ends the current run. False if condemned: the thread may then neither report nor claim. */
  end(): boolean {
    return this.#swap(this.#run + RUN_STEP | 0, PENDING);
  }

  /** True if this condemned thread is to end itself. Doing so while the host's stop is under way could freeze it. */
  claimEnding(): boolean {
    return Atomics.compareExchange(this.#words, ENDER, NOBODY, THREAD) === NOBODY;
  }

  /** Blocks the thread, so that a stop that is on its way finds it still. */
  standStill(millis: number): void {
    Atomics.wait(this.#words, ENDER, Atomics.load(this.#words, ENDER), millis);
  }

  #swap(run: number, phase: number): boolean {
    const expected = this.#run | this.#phase;
    if (Atomics.compareExchange(this.#words, STATE, expected, run | phase) !== expected) return false;
    this.#run = run;
    this.#phase = phase;
    return true;
  }
}
