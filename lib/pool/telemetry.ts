import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type * as Metric from "effect/Metric";
import type { Actions } from "../lifecycle/actions.ts";
import { fork } from "../platform/effect/fibers.ts";
import type { PoolEvent } from "./types.ts";

/** Upper bounds of 1 µs, 4 µs, 16 µs and so on, to 18 minutes; then one for the rest. */
const BOUNDED_BUCKETS = 16;
/** From here up, microseconds would not fit in 31 bits. */
const MOST_MILLIS = 2e6;

/** The histogram's upper bounds, in seconds. */
export const BOUNDARIES: ReadonlyArray<number> = [
  ...Array.from({ length: BOUNDED_BUCKETS }, (_, i) => 4 ** i / 1e6),
  Infinity,
];

/** A histogram of times. It is updated twice per task, which Effect's own would make the larger part of a tiny task. */
export class TimeHistogram {
  readonly #counts = new Float64Array(BOUNDED_BUCKETS + 1);
  #sum = 0;
  #min = Infinity;
  #max = 0;

  observe(millis: number): void {
    if (!(millis > 0)) millis = 0;
    const micros = millis < MOST_MILLIS ? Math.ceil(millis * 1000) | 0 || 1 : 2 ** 31 - 1;
    this.#counts[33 - Math.clz32(micros - 1) >> 1]++;
    this.#sum += millis;
    if (millis < this.#min) this.#min = millis;
    if (millis > this.#max) this.#max = millis;
  }

  /** In seconds, with cumulative buckets. */
  get state(): Metric.HistogramState {
    let count = 0;
    const buckets = BOUNDARIES.map((bound, i): [number, number] => [bound, count += this.#counts[i]]);
    return { buckets, count, sum: this.#sum / 1000, min: count && this.#min / 1000, max: this.#max / 1000 };
  }
}

/** The count that a job's end adds to. */
export type Tally = "succeeded" | "failed" | "cancelled" | "rejected";

type Counts = Record<Tally | "subtasks" | "steals" | "crashedThreads" | "stoppedThreads" | "abandonedThreads", number>;

/** What a pool tells the world: its counts, times, events and logs. */
export class Telemetry {
  /** On all that the pool logs. */
  readonly annotations: { readonly pool: string };
  /** In milliseconds, of the tasks that a thread has ended. */
  readonly waitTime: TimeHistogram = new TimeHistogram();
  readonly runTime: TimeHistogram = new TimeHistogram();
  readonly #context: Context.Context<never>;
  readonly #actions: Actions;
  readonly #counts: Counts = {
    succeeded: 0,
    failed: 0,
    cancelled: 0,
    rejected: 0,
    subtasks: 0,
    steals: 0,
    crashedThreads: 0,
    stoppedThreads: 0,
    abandonedThreads: 0,
  };
  readonly #listeners = new Set<(event: PoolEvent) => void>();
  readonly #warnings = new Set<string>();

  constructor(pool: string, context: Context.Context<never>, actions: Actions) {
    this.annotations = { pool };
    this.#context = context;
    this.#actions = actions;
  }

  get counts(): Readonly<Counts> {
    return this.#counts;
  }

  count(what: Tally | "subtasks" | "steals", count = 1): void {
    // A name that is spelt out is looked up faster.
    if (what === "succeeded") this.#counts.succeeded += count;
    else this.#counts[what] += count;
  }

  /** Returns the way to unsubscribe. */
  subscribe(listener: (event: PoolEvent) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  emit(event: PoolEvent): void {
    if (event._tag === "ThreadCrashed") this.#counts.crashedThreads++;
    else if (event._tag === "ThreadStopped") this.#counts.stoppedThreads++;
    else if (event._tag === "ThreadAbandoned") this.#counts.abandonedThreads++;
    this.#actions.later(() => this.#listeners.forEach((listener) => listener(event)));
  }

  /** Writes a log entry, after the current decision if there is one. */
  log(entry: Effect.Effect<void>, context: Context.Context<never> = this.#context): void {
    this.#actions.later(() => fork(context, Effect.annotateLogs(entry, this.annotations)));
  }

  /** Warns of a likely mistake, once per `topic`. */
  warnOnce(topic: string, advice: string): void {
    if (this.#warnings.has(topic)) return;
    this.#warnings.add(topic);
    this.log(Effect.logWarning(`Pool ${JSON.stringify(this.annotations.pool)} ${advice}`));
  }
}
