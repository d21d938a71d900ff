/** Runs the host's functions that handlers call. */
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import type * as Fiber from "effect/Fiber";
import { Topic } from "../../channel/protocol.ts";
import { encode, encodeThrown } from "../../codec/encode.ts";
import type { Payload } from "../../codec/payload.ts";
import { Uncloneable } from "../../codec/refusal.ts";
import { callbacks, NO_CLASSES } from "../../definition.ts";
import { NotCloneable } from "../../errors.ts";
import { isOfEffect } from "../../platform/effect/effect_ids.ts";
import type { Answerer, Question } from "../../pool/context/questions.ts";
import type { Executor } from "../../pool/executor.ts";
import type { Job } from "../../pool/job.ts";
import { summary } from "../../runner/outcome.ts";

/** So many of a job's failures are kept until its handler awaits them. Any others are only counted. */
const MOST_KEPT = 4096;

let cancelled: DOMException | undefined;

/** What the callbacks of a job that has not settled have left. */
interface Traces {
  /** By thread and question. */
  readonly failures: Map<string, unknown>;
  uncounted: number;
  readonly fibers: Set<Fiber.Fiber<unknown, unknown>>;
}

export class HostCalls implements Answerer {
  readonly #pool: Executor;
  readonly #traces = new Map<Job, Traces>();
  readonly #settled = new WeakSet<Job>();

  constructor(pool: Executor) {
    this.#pool = pool;
  }

  hear(question: Question): boolean {
    const { job, topic } = question;
    if (topic <= 0 && topic !== Topic.Seen) return false;
    if (topic === Topic.Seen) this.#traces.get(job!)?.failures.delete(keyOf(question));
    // Otherwise the run is about to be interrupted, or has been cancelled and runs on.
    else if (question.isInTime) this.#call(question, job!);
    else {this.#reply(
        question,
        cancelled ??= new DOMException("The callback's task has been cancelled", "AbortError"),
        true,
      );}
    return true;
  }

  /** After an end in good order, the calls that nothing awaited go on. */
  jobSettled(job: Job, endedItself: boolean): void {
    const traces = this.#traces.get(job);
    this.#settled.add(job);
    if (traces === undefined) return;
    this.#traces.delete(job);
    if (!endedItself) { for (const fiber of traces.fibers) fiber.interruptUnsafe(); }
    const [first] = traces.failures.values();
    if (traces.failures.size > 0) this.#log(job, first, traces.failures.size - 1 + traces.uncounted);
  }

  #call(question: Question, job: Job): void {
    const { attachments } = job.payload, callback = attachments?.callbacks?.get(question.topic);
    if (callback === undefined) return this.#fail(question, new Error("Cannot call a callback of another task"));
    let args: Array<unknown>;
    try {
      args = question.decoder.outermost() as Array<unknown>;
    } catch (cause) {
      const message = `Cannot call a callback as its arguments cannot be read: ${summary(cause)}`;
      return this.#fail(question, new NotCloneable({ message, cause }));
    }
    try {
      this.#follow(question, callbacks.get(callback)!.run(...args));
    } catch (error) {
      this.#fail(question, error);
    }
  }

  #follow(question: Question, output: unknown): void {
    if (Object(output) !== output) return this.#succeed(question, output);
    if (isOfEffect("Effect", output)) return this.#runEffect(question, output as Effect.Effect<unknown>);
    if (typeof (output as PromiseLike<unknown>).then !== "function") return this.#succeed(question, output);
    Promise.resolve(output).then((value) => this.#succeed(question, value), (error) => this.#fail(question, error));
  }

  #runEffect(question: Question, effect: Effect.Effect<unknown>): void {
    const job = question.job!,
      { fibers } = this.#tracesOf(job),
      fiber = Effect.runForkWith(job.submission.context)(effect);
    fibers.add(fiber);
    fiber.addObserver((exit) => {
      fibers.delete(fiber);
      if (exit._tag === "Success") this.#succeed(question, exit.value);
      else if (!Cause.hasInterruptsOnly(exit.cause) || !this.#settled.has(job)) {
        this.#fail(question, Cause.squash(exit.cause));
      }
    });
  }

  #succeed(question: Question, value: unknown): void {
    if (this.#settled.has(question.job!)) return;
    try {
      this.#reply(question, value, false);
    } catch (refusal) {
      const reason = refusal instanceof Uncloneable ? refusal.describe("result") : summary(refusal);
      // The handler may not want the result, as when the function that shows progress returns its progress bar.
      this.#reply(question, new NotCloneable({ message: `Cannot finish a callback as ${reason}` }), true);
    }
  }

  #fail(question: Question, error: unknown): void {
    const job = question.job!;
    if (this.#settled.has(job)) this.#log(job, error, 0);
    else {
      const traces = this.#tracesOf(job);
      if (traces.failures.size < MOST_KEPT) traces.failures.set(keyOf(question), error);
      else traces.uncounted++;
      this.#reply(question, error, true);
    }
  }

  /** Throws `Uncloneable`, unless it is a failure. */
  #reply({ sender, job, id }: Question, value: unknown, hasFailed: boolean): void {
    const { isElsewhere = false } = this.#pool.parts.threads, classes = job?.definition.set.classes ?? NO_CLASSES;
    let payload: Payload;
    try {
      payload = (hasFailed ? encodeThrown : encode)(value, classes, isElsewhere);
      payload.own();
    } catch (refusal) {
      if (!hasFailed) throw refusal;
      payload = encodeThrown(new Error(summary(value)), classes);
    }
    sender.thread?.reply(hasFailed ? -id : id, payload);
  }

  #tracesOf(job: Job): Traces {
    return this.#traces.get(job) ??
      this.#traces.set(job, { failures: new Map(), uncounted: 0, fibers: new Set() }).get(job)!;
  }

  #log(job: Job, error: unknown, others: number): void {
    const text = `A callback of task ${job.label} failed, and nothing awaited it${
      others > 0 ? `. So did ${others} more` : ""
    }`;
    this.#pool.parts.telemetry.log(Effect.logError(text, Cause.fail(error)), job.submission.context);
  }
}

function keyOf({ sender, id }: Question): string {
  return `${id} ${sender.name}`;
}
