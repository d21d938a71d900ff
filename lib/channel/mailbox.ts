/**
 * The mailbox: the memory that the host shares with one thread, to hand off and to interrupt.
 *
 * ```text
 * word  0 STATE      both     the ticket of the current or next task, plus a phase
 *       1 BEGUN      thread   the ticket of the last task whose handler was called
 *       2 ANSWERED   thread   the last ticket whose interruption its event loop saw, or LEAVING
 *      16 INTERRUPT  host     the ticket to interrupt, NONE or ALL
 *      17 RECALL     host     1: park instead of claiming
 *      18 NEVER      nobody   a condemned thread waits here
 *      32 POSTED     host     counts hand-offs; a parked thread waits here
 *      33 CURSOR     host     where to look in the window after this task
 *      34 …          host     the entry handed off
 * ```
 *
 * Both sides number the thread's tasks with tickets, so an interruption cannot land on a later
 * task. The thread ends a task, and the host condemns it, by compare-and-swap on STATE: one wins.
 */
import { Memory } from "./codec/memory.ts";
import { entryBytes, type EntryCopy, writeEntry } from "./entry.ts";
import { INLINE_LIMIT, type Request } from "./protocol.ts";

const STATE = 0, BEGUN = 1, ANSWERED = 2, INTERRUPT = 16, RECALL = 17, NEVER = 18, POSTED = 32, CURSOR = 33;
const ENTRY_START = 34 * 4;

/** Tickets are multiples of four, which leaves two bits for the phase and for values that are no ticket. */
const TICKET_STEP = 4;
const LOADING = 1, CONDEMNED = 2;
const NONE = 1, ALL = 2, LEAVING = 3;
/** Just below the wrap, like the window's sequence numbers. */
const FIRST_TICKET = 2 ** 31 - 4 * TICKET_STEP;

/** The host's side of a mailbox. */
export class HostMailbox {
  readonly buffer: SharedArrayBuffer = new SharedArrayBuffer(ENTRY_START + entryBytes(INLINE_LIMIT));
  /** The thread's current task, as far as the reports that were read say. */
  ticket = FIRST_TICKET;
  readonly #memory = new Memory(this.buffer);
  readonly #words = this.#memory.words;
  #interrupt = NONE;
  #posted = 0;

  constructor() {
    this.#words[STATE] = FIRST_TICKET;
    this.#words[BEGUN] = this.#words[ANSWERED] = this.#words[INTERRUPT] = NONE;
  }

  /** True if the current task's handler was called. Only reliable once the thread has ended. */
  get begun(): boolean {
    return Atomics.load(this.#words, BEGUN) === this.ticket;
  }

  /** True if the thread's event loop has seen the current task's interruption, or the order to leave. */
  get answered(): boolean {
    const answered = Atomics.load(this.#words, ANSWERED);
    return answered === this.ticket || answered === LEAVING;
  }

  /** Activates a parked thread. */
  post(request: Request, cursor: number, recall: boolean): void {
    writeEntry(this.#memory, ENTRY_START, request);
    this.#words[CURSOR] = cursor;
    this.#words[RECALL] = recall ? 1 : 0;
    Atomics.store(this.#words, POSTED, this.#posted = this.#posted + 1 | 0);
    Atomics.notify(this.#words, POSTED);
  }

  /** Notes that the current task's last report has been read. */
  advance(): void {
    // Left in place, the ticket would interrupt a stranger when the numbers come round.
    if (this.#interrupt === this.ticket) Atomics.store(this.#words, INTERRUPT, this.#interrupt = NONE);
    this.ticket = this.ticket + TICKET_STEP | 0;
  }

  /** Makes the thread park after its current task, until the next hand-off. */
  recall(): void {
    Atomics.store(this.#words, RECALL, 1);
  }

  /** Flags the current task, or it and every later one. */
  interrupt(which: "current" | "all"): void {
    if (this.#interrupt === ALL) return;
    Atomics.store(this.#words, INTERRUPT, this.#interrupt = which === "all" ? ALL : this.ticket);
  }

  /** Makes sure that the thread never ends its current task. False if it has, or is in the other phase. */
  condemn(phase: "running" | "loading"): boolean {
    const expected = this.ticket | (phase === "loading" ? LOADING : 0);
    return Atomics.compareExchange(this.#words, STATE, expected, this.ticket | CONDEMNED) === expected;
  }
}

/** A thread's side of its mailbox. */
export class ThreadMailbox {
  ticket = FIRST_TICKET;
  readonly #memory: Memory;
  readonly #words: Int32Array;
  #taken = 0;
  #phase = 0;

  constructor(buffer: SharedArrayBuffer) {
    this.#memory = new Memory(buffer);
    this.#words = this.#memory.words;
  }

  get posted(): boolean {
    return Atomics.load(this.#words, POSTED) !== this.#taken;
  }

  get recalled(): boolean {
    return Atomics.load(this.#words, RECALL) === 1;
  }

  get interrupted(): boolean {
    const ticket = Atomics.load(this.#words, INTERRUPT);
    return ticket === this.ticket || ticket === ALL;
  }

  get condemned(): boolean {
    return (Atomics.load(this.#words, STATE) & CONDEMNED) !== 0;
  }

  /** Settles once a task may have been posted. */
  sleep(): unknown {
    return Atomics.waitAsync(this.#words, POSTED, this.#taken).value;
  }

  /** Copies the posted entry, and returns the window cursor that came with it. */
  take(copy: EntryCopy): number {
    this.#taken = this.#taken + 1 | 0;
    copy.read(this.#memory, ENTRY_START);
    return this.#words[CURSOR];
  }

  begin(): void {
    this.#words[BEGUN] = this.ticket;
  }

  answer(to: "interrupt" | "leave"): void {
    Atomics.store(this.#words, ANSWERED, to === "leave" ? LEAVING : this.ticket);
  }

  /** Enters or leaves the loading phase, in which a stop could panic the process. False if condemned. */
  setLoading(loading: boolean): boolean {
    return this.#swap(this.ticket, loading ? LOADING : 0);
  }

  /** Ends the current task. False if condemned: the thread may then neither report nor claim. */
  end(): boolean {
    return this.#swap(this.ticket + TICKET_STEP | 0, 0);
  }

  /** Blocks the thread, so that a stop that is on its way finds it still. */
  standStill(millis: number): void {
    Atomics.wait(this.#words, NEVER, 0, millis);
  }

  #swap(ticket: number, phase: number): boolean {
    const expected = this.ticket | this.#phase;
    if (Atomics.compareExchange(this.#words, STATE, expected, ticket | phase) !== expected) return false;
    this.ticket = ticket;
    this.#phase = phase;
    return true;
  }
}
