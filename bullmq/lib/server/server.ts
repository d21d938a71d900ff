import type { ThreadPool } from "@spindle/executor";
import { type Job, UnrecoverableError, WaitingError } from "bullmq";
import * as Cause from "effect/Cause";
import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import { readFailure, WAS_CANCELLED } from "../format.ts";
import type { Link } from "../link.ts";
import { Announcer } from "./announcer.ts";
import { attempt } from "./attempt.ts";
import { Puller } from "./puller.ts";
import type { ServerSettings } from "./settings.ts";

/** An outage repeats one error several times a second. */
const REPEAT_WARNING_MILLIS = 30_000;
/** How often to look whether the pool has been reconfigured. */
const RESIZE_MILLIS = 10;
const CANCELLATIONS_KEPT = 10_000;

/** Joins BullMQ's worker to a pool. */
export class Server {
  readonly puller: Puller;
  readonly #link: Link;
  readonly #settings: ServerSettings;
  readonly #pool: ThreadPool;
  readonly #context: Context.Context<never>;
  readonly #announcer: Announcer;
  readonly #inHand = new Map<Fiber.Fiber<unknown, Error>, string>();
  /** The latest ids only. A cancellation can overtake its job, since it comes by another connection. */
  readonly #cancelled = new Set<string>();
  readonly #recentWarnings = new Set<string>();
  #warningsSince = 0;
  #sizedAt = -Infinity;
  #state: "open" | "interrupting" | "closed" = "open";

  constructor(link: Link, settings: ServerSettings, pool: ThreadPool, context: Context.Context<never>) {
    this.#link = link;
    this.#settings = settings;
    this.#pool = pool;
    this.#context = context;
    this.#announcer = new Announcer(link, settings.keepFinished, {
      isBusy: () => this.#inHand.size > 0,
      warn: this.warn,
    });
    this.puller = new Puller(link, settings, this.#slots(), (job) => this.#process(job))
      .on("error", this.warn)
      // Such a job's result cannot be stored, and no cancellation can find it.
      .on("lockRenewalFailed", (ids) => ids.forEach((id) => this.#interrupt(id)))
      .on("completed", (job, result) => this.#announcer.announce(job.id!, result))
      .on("failed", (job) => job?.finishedOn && this.#reportFailed(job));
  }

  /** Interrupts a job, as its client has asked. */
  cancel(jobId: string): void {
    this.#cancelled.add(jobId);
    if (this.#cancelled.size > CANCELLATIONS_KEPT) this.#cancelled.delete(this.#cancelled.values().next().value!);
    this.#interrupt(jobId);
  }

  /** Logs trouble with Redis, which the server outlasts. */
  readonly warn = (error: unknown): void => {
    const text = this.#link.describe(error), now = performance.now();
    if (now - this.#warningsSince > REPEAT_WARNING_MILLIS) {
      this.#recentWarnings.clear();
      this.#warningsSince = now;
    }
    if (this.#state === "closed" || this.#recentWarnings.has(text)) return;
    this.#recentWarnings.add(text);
    Effect.runForkWith(this.#context)(Effect.logWarning(`Server of queue ${this.#settings.label}: ${text}`));
  };

  /** Pulls no more jobs, finishes those in hand, and gives Redis `connectionTimeout` to take their results. */
  close(): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      const closed = this.puller.close();
      yield* Effect.timeoutOrElse(Effect.interruptible(this.#finishInHand()), {
        duration: this.#settings.closeTimeout,
        orElse: () => this.#interruptInHand(),
      });
      yield* this.#link.effect("hand in the last results", () => this.#closedOrBusy(closed)).pipe(
        Effect.catch((error) => Effect.as(Effect.sync(() => this.warn(error)), "closed")),
        // A pull that was under way when closing began has brought one more job.
        Effect.flatMap((state) => state === "busy" ? this.close() : Effect.void),
      );
      this.#announcer.flush();
      this.#state = "closed";
      yield* Effect.promise(() => this.puller.abandon());
    });
  }

  /** BullMQ fails some jobs, such as those with no attempt left, without calling `#process`. */
  #reportFailed(job: Job): void {
    this.#announcer.announce(job.id!);
    if (job.failedReason !== WAS_CANCELLED) {
      this.#fork(job, Effect.logError(readFailure(job.name, job.failedReason).message));
    }
  }

  #fork<A, E>(job: Job, effect: Effect.Effect<A, E>): Fiber.Fiber<A, E> {
    return Effect.runForkWith(this.#context)(Effect.annotateLogs(effect, { queue: this.#settings.queue, job: job.id }));
  }

  #interrupt(jobId: string): void {
    for (const [fiber, id] of this.#inHand) if (id === jobId) fiber.interruptUnsafe();
  }

  #closedOrBusy(closed: Promise<void>): Promise<"closed" | "busy"> {
    return new Promise((resolve) => {
      closed.then(() => resolve("closed"));
      this.puller.once("active", () => setTimeout(resolve, 0, "busy"));
    });
  }

  #finishInHand(): Effect.Effect<void> {
    return Effect.suspend(() =>
      this.#inHand.size === 0
        ? Effect.void
        : Effect.andThen(Fiber.awaitAll([...this.#inHand.keys()]), this.#finishInHand())
    );
  }

  #interruptInHand(): Effect.Effect<void> {
    this.#state = "interrupting";
    const warning = `Closing the server of queue ${this.#settings.label} interrupted ${this.#inHand.size} jobs`;
    return Effect.andThen(Effect.logWarning(warning), Fiber.interruptAll([...this.#inHand.keys()]));
  }

  #slots(): number {
    const { maxSize, concurrency } = Effect.runSync(this.#pool.stats);
    return maxSize * concurrency;
  }

  #followPoolSize(): void {
    if (performance.now() - this.#sizedAt < RESIZE_MILLIS) return;
    const slots = this.#slots();
    if (slots < Infinity) this.puller.concurrency = slots;
    this.#sizedAt = performance.now();
  }

  #process(job: Job): Promise<unknown> {
    const id = job.id!;
    const interrupted = (): Error =>
      this.#cancelled.has(id) ? new UnrecoverableError(WAS_CANCELLED) : new Error("its server closed before it ended");
    if (this.#cancelled.has(id)) return Promise.reject(interrupted());
    if (this.#state !== "open") {
      return this.puller.giveBack(id, job.attemptsStarted, job.token!).then(() => Promise.reject(new WaitingError()));
    }
    this.#followPoolSize();
    const fiber = this.#fork(job, attempt(this.#pool, this.#settings, job, this.#link));
    this.#inHand.set(fiber, id);
    return new Promise((resolve, reject) =>
      fiber.addObserver((exit) => {
        this.#inHand.delete(fiber);
        if (Exit.isSuccess(exit)) resolve(exit.value);
        else reject(Cause.hasInterrupts(exit.cause) ? interrupted() : Cause.squash(exit.cause));
      })
    );
  }
}
