/** `map` and `mapExit`: a task per input, through a bounded window. */
import type { NonEmptyArray } from "effect/Array";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Stream from "effect/Stream";
import { nextTurn } from "../channel/waiting.ts";
import type { Task } from "../task.ts";
import { Validator } from "../validate.ts";
import type { Pool } from "./core.ts";
import { Wakeup } from "./fibers.ts";
import type { Job, JobExit, Owner } from "./job.ts";
import { Flight, type FlightListener } from "./map_flight.ts";
import { NONE, openSource, type Source } from "./map_source.ts";
import type { MapOptions } from "./options.ts";
import { makeJob, submitAll, withdrawAll } from "./submission.ts";
import type { Terms } from "./terms.ts";
import { type Cancel, realTimer } from "./timers.ts";

/** Inputs are submitted this many at a time, so that threads start on the first while the rest are copied. */
const BATCH = 512;
/** While results flow, they are gathered for up to this long: waking the consumer costs more than many tasks. */
const GATHER_MILLIS = 4;
/** A consumer that always finds results never suspends. After this long it is made to. */
const BUSY_MILLIS = 2;

/** What a `map` is asked to do. */
export interface MapRequest<In> {
  readonly toTask: (input: In) => Task;
  readonly options: MapOptions<In> | undefined;
  /** `values` ends at the first failure; `exits` pairs each input with its exit, and goes on. */
  readonly emit: "values" | "exits";
}

/** The stream behind `map` and `mapExit`. */
export function map<In, E, R>(
  pool: Pool,
  inputs: Iterable<In> | Stream.Stream<In, E, R>,
  request: MapRequest<In>,
): Stream.Stream<unknown, unknown, R> {
  return Stream.unwrap(Effect.gen(function* () {
    const terms = pool.terms.make(yield* Effect.context<never>(), request.options, "patient");
    const mapper = new Mapper(pool, request, terms);
    const source = yield* openSource(inputs, mapper.wakeup.signal);
    yield* Effect.addFinalizer(() => Effect.sync(() => mapper.stop()));
    const pull: Effect.Effect<NonEmptyArray<unknown>, unknown> = Effect.suspend(() =>
      mapper.step(source) ?? Effect.flatMap(mapper.wakeup.await, () => pull)
    );
    return Stream.fromPull(Effect.succeed(pull));
  }));
}

class Mapper<In> implements FlightListener {
  readonly wakeup = new Wakeup();
  readonly #pool: Pool;
  readonly #request: MapRequest<In>;
  readonly #flight: Flight<In>;
  readonly #makeJob: (input: In, owner: Owner) => Job;
  /** `gathering` is waiting with a result ready, for more to join it. */
  #consumer: "away" | "waiting" | "gathering" = "away";
  #wokenAt = performance.now();
  #cancelGathering: Cancel | undefined;
  #wakeIsDue = false;
  #stopped = false;
  /** The first failure of a task, which ends a `map` at once. */
  #failure: JobExit | undefined;
  /** What `toTask` or `key` threw. Like the source's own failure, it comes after the results in flight. */
  #defect: JobExit | undefined;

  constructor(pool: Pool, request: MapRequest<In>, terms: Terms) {
    const check = new Validator("map"), { ordered = true, window, key } = request.options ?? {};
    check.optionalFunction("key", key);
    this.#pool = pool;
    this.#request = request;
    this.#flight = new Flight(this, check.boolean("ordered", ordered), window);
    if (window !== undefined) check.integer("window", window, 1);
    this.#makeJob = (input, owner) => makeJob(pool, request.toTask(input), terms, owner);
  }

  /** Gives the consumer a chunk or the end. Undefined means: wait for the wake-up, and ask again. */
  step(source: Source<In>): Effect.Effect<NonEmptyArray<unknown>, unknown> | undefined {
    const now = performance.now();
    if (this.#consumer !== "away") this.#wokenAt = now;
    else if (now - this.#wokenAt > BUSY_MILLIS && this.#pool.factory.spawn !== "inline") {
      // It stays "away" meanwhile, so that no result wakes it before the event loop has had its turn.
      return void nextTurn(() => {
        this.#consumer = "waiting";
        this.wakeup.signal();
      });
    }
    this.#consumer = "away";
    this.#cancelGathering?.();
    this.#cancelGathering = undefined;

    this.#refill(source);
    const chunk = this.#collect();
    if (chunk.length > 0) return Effect.succeed(chunk as NonEmptyArray<unknown>);
    const end = this.#failure ?? (this.#flight.size === 0 ? this.#defect ?? source.end : undefined);
    if (end !== undefined) return Effect.andThen(end, Cause.done());
    this.#consumer = "waiting";
    return undefined;
  }

  /** Cancels everything in flight. */
  stop(): void {
    if (this.#stopped) return;
    this.#stopped = true;
    this.#cancelGathering?.();
    withdrawAll(this.#pool, this.#flight.jobs());
  }

  settled(job: Job): void {
    if (this.#stopped) return;
    if (job.exit!._tag === "Failure" && this.#request.emit === "values") {
      this.#failure = job.exit;
      this.stop();
      return this.wakeup.signal();
    }
    const flight = this.#flight;
    if (this.#consumer === "away" || flight.ready === undefined) return;
    if (flight.settledCount * 2 >= flight.size) return this.#wakeAfterThisBatch();
    if (this.#consumer === "gathering") return;
    const left = this.#wokenAt + GATHER_MILLIS - performance.now();
    // Real time has no place in a pool that a test's Clock drives.
    if (left <= 0 || this.#pool.factory.spawn === "inline") return this.#wakeAfterThisBatch();
    this.#consumer = "gathering";
    this.#cancelGathering = realTimer(left, this.wakeup.signal);
  }

  unblocked(job: Job): void {
    if (!this.#stopped) submitAll(this.#pool, [job]);
  }

  /** The other jobs of the same batch of reports settle first, and so join the chunk. */
  #wakeAfterThisBatch(): void {
    if (this.#wakeIsDue) return;
    this.#wakeIsDue = true;
    Promise.resolve().then(() => {
      this.#wakeIsDue = false;
      if (this.#consumer !== "away") this.wakeup.signal();
    });
  }

  #window(): number {
    const { coreSize, maxSize } = this.#pool.settings;
    // One more than the pool has, or it would never see a reason to grow.
    return this.#flight.window(Math.min(maxSize, Math.max(coreSize, this.#pool.ctl.workers + 1)));
  }

  #refill(source: Source<In>): void {
    const flight = this.#flight, keyOf = this.#request.options?.key;
    for (let pulled = BATCH; pulled === BATCH && !this.#stopped && (this.#defect ?? source.end) === undefined;) {
      const jobs: Array<Job> = [];
      try {
        for (pulled = 0; pulled < BATCH && flight.size < this.#window(); pulled++) {
          const input = source.next();
          if (input === NONE) break;
          const job = flight.add(input, keyOf?.(input), this.#makeJob);
          if (job !== undefined) jobs.push(job);
        }
      } catch (error) {
        this.#defect = Exit.die(error);
      }
      if (jobs.length > 0 && !this.#stopped) submitAll(this.#pool, jobs);
    }
  }

  /** Takes at most half a window, so that the threads have the other half while the consumer is busy. */
  #collect(): Array<unknown> {
    const flight = this.#flight, chunk: Array<unknown> = [], most = Math.ceil(this.#window() / 2);
    for (let item = flight.ready; item !== undefined && chunk.length < most; item = flight.ready) {
      const exit = item.job.exit!;
      if (this.#request.emit === "exits") chunk.push([item.input, exit]);
      else if (exit._tag === "Success") chunk.push(exit.value);
      else break;
      flight.emit();
    }
    return chunk;
  }
}
