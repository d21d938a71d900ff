import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type { Payload } from "../../codec/payload.ts";
import { TaskCancelled, TaskRejected } from "../../errors.ts";
import { type Cancel, graceTimer } from "../../platform/time/timers.ts";
import type { Executor } from "../../pool/executor.ts";
import type { Job } from "../../pool/job.ts";
import type { StreamBuffer } from "./buffer.ts";

/** How much a pool keeps of the elements that its streams' consumers have yet to take. */
const BUDGET_MEGABYTES = 64, BUDGET_BYTES = BUDGET_MEGABYTES * 2 ** 20;
/** A stream that runs ahead is let send at most this many elements at a time. */
const MOST_CREDIT = 64;
const REMEDY = "If a stream feeds this pool, raise the pool's 'concurrency', or run the stream on a second pool";

type Grace = "interruptGrace" | "cleanupGrace";

/**
 * Sets the pace of one pool's streams. A stream holds its thread from start to end, and waits for a slow consumer.
 * But that consumer may be waiting for a task that needs the thread. So when only such streams keep tasks or a shutdown
 * waiting, they run ahead into their buffers, and a finite one ends.
 */
export class Pacer {
  readonly #executor: Executor;
  /** The running streams whose consumers are behind. */
  readonly #behind = new Map<Job, StreamBuffer>();
  #bytes = 0;
  /** A consumer may drop its iterator without a word. */
  readonly #dropped = new FinalizationRegistry<StreamBuffer["weight"]>(({ bytes }) => this.#free(bytes));
  /** Set while something waits that only a consumer can end. */
  #standstill: { readonly grace: Grace; readonly cancel: Cancel } | undefined;
  #hasWarned = false;

  constructor(executor: Executor) {
    this.#executor = executor;
    executor.afterEachDecision(() => this.#review());
  }

  open(buffer: StreamBuffer): void {
    this.#dropped.register(buffer, buffer.weight);
  }

  /** During a decision. */
  add(job: Job, buffer: StreamBuffer, element: Payload): void {
    const before = buffer.weight.bytes;
    buffer.add(element);
    this.#bytes += buffer.weight.bytes - before;
    if (buffer.isBehind) this.#behind.set(job, buffer);
  }

  /** For a consumer that wants more, and so has dealt with what it had. */
  take(job: Job, buffer: StreamBuffer): Array<Payload> {
    const credit = buffer.comeBack();
    if (!buffer.isBehind) this.#behind.delete(job);
    if (credit > 0 && !job.isSettled) {
      job.holder!.grant(job, credit);
      if (buffer.size === 0) this.#executor.awaitBriefly(job);
    }
    return this.#take(buffer, buffer.portion);
  }

  /** For a consumer that has left. */
  close(buffer: StreamBuffer): void {
    this.#take(buffer, Infinity);
  }

  #take(buffer: StreamBuffer, most: number): Array<Payload> {
    const before = buffer.weight.bytes, elements = buffer.take(most);
    this.#free(before - buffer.weight.bytes);
    return elements;
  }

  #free(bytes: number): void {
    this.#bytes -= bytes;
    if (bytes === 0 || this.#standstill === undefined) return;
    this.#expect(undefined);
    this.#executor.refresh();
  }

  #review(): void {
    if (this.#behind.size === 0 && this.#standstill === undefined) return;
    for (const job of this.#behind.keys()) if (job.isSettled) this.#behind.delete(job);
    const streams = this.#inTheWay(), room = BUDGET_BYTES - this.#bytes;
    for (const job of room > 0 ? streams : []) {
      const buffer = this.#behind.get(job)!, each = buffer.weight.bytes / buffer.size || room;
      const credit = buffer.raiseCredit(Math.min(MOST_CREDIT, Math.ceil(room / each)));
      if (credit > 0) job.holder!.grant(job, credit);
    }
    // A slow stream that never ends would take for ever to spend the budget.
    const grace = room <= 0 ? "interruptGrace" : this.#isShutDown || !this.#hasWarned ? "cleanupGrace" : undefined;
    this.#expect(streams.length > 0 ? grace : undefined);
  }

  get #isShutDown(): boolean {
    return this.#executor.parts.ctl.state !== "RUNNING";
  }

  readonly #isBehind = (job: Job): boolean => this.#behind.has(job);

  #inTheWay(): Array<Job> {
    if (!this.#isShutDown) return this.#executor.heldUpBy(this.#isBehind).idle;
    return [...this.#behind.keys()].filter((job) => job.state === "running");
  }

  /** Gives the consumers a grace in which to move, unless they have that one already. */
  #expect(grace: Grace | undefined): void {
    if (grace === this.#standstill?.grace) return;
    this.#standstill?.cancel();
    this.#standstill = grace &&
      { grace, cancel: graceTimer(this.#executor.parts.settings[grace], () => this.#giveUp()) };
  }

  #giveUp(): void {
    const { settings: { label }, telemetry } = this.#executor.parts;
    this.#standstill = undefined;
    if (this.#isShutDown) {
      const streams = this.#inTheWay(), names = [...new Set(streams.map((job) => job.label))].join(", ");
      const message = `Pool ${label} is shut down, and has cancelled the streams that nobody reads: ${names}`;
      this.#executor.abortAll(streams, Exit.fail(new TaskCancelled({ message })), "cancelled");
      return telemetry.log(Effect.logWarning(message));
    }
    const state = `pool ${label} has its threads held by streams that nobody is reading`;
    if (this.#bytes < BUDGET_BYTES) {
      this.#hasWarned = true;
      return telemetry.log(Effect.logWarning(`Tasks must wait for a stream to end, as ${state}. ${REMEDY}`));
    }
    const message =
      `Cannot run a task as ${state}, and has buffered ${BUDGET_MEGABYTES} MB of their elements. ${REMEDY}`;
    const exit = Exit.fail(new TaskRejected({ reason: "saturated", message }));
    this.#executor.rejectAll(this.#executor.heldUpBy(this.#isBehind).waiting(), exit);
  }
}
