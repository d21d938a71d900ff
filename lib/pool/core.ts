import type * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import "../channel/codec/effect_values.ts";
import type { Address } from "../definition.ts";
import { Fifo } from "../queue/fifo.ts";
import type { WorkQueue } from "../queue/work_queue.ts";
import type { ThreadFactory } from "../thread/factory.ts";
import { Validator } from "../validate.ts";
import { Backlog } from "./backlog.ts";
import { Ctl, type RunState } from "./ctl.ts";
import { fork } from "./fibers.ts";
import { TimeHistogram } from "./histogram.ts";
import type { Job, JobExit } from "./job.ts";
import type { Fixtures, Settings } from "./settings.ts";
import type { PoolEvent, PoolStats } from "./stats.ts";
import { TermsMaker } from "./terms.ts";
import { Timers } from "./timers.ts";
import { UnseenFailures } from "./unseen.ts";
import type { Worker } from "./worker.ts";

const hookCheck = new Validator("run the hook");

/** The count that a job's end adds to. */
export type Tally = "succeeded" | "failed" | "cancelled" | "rejected";

/** What a pool is made of. The last two are its own logic, which sits above this file. */
export interface PoolParts {
  readonly settings: Settings;
  readonly fixtures: Fixtures;
  readonly queue: WorkQueue;
  readonly factory: ThreadFactory;
  readonly context: Context.Context<never>;
  readonly review: (pool: Pool) => void;
  readonly launch: (pool: Pool, name: string, id: number) => Worker;
}

/** The state of a pool. The other files of this folder are functions over it, called within `ctl.decide`. */
export class Pool {
  settings: Settings;
  readonly fixtures: Fixtures;
  readonly factory: ThreadFactory;
  readonly context: Context.Context<never>;
  readonly launch: PoolParts["launch"];
  readonly ctl: Ctl;
  readonly timers: Timers;
  readonly backlog: Backlog;
  readonly terms: TermsMaker = new TermsMaker();
  readonly unseen: UnseenFailures = new UnseenFailures();
  readonly terminated: Deferred.Deferred<void> = Deferred.makeUnsafe();
  readonly listeners: Set<(event: PoolEvent) => void> = new Set();

  /** Jobs that wait for room, in order. */
  readonly waiters: Fifo<{ readonly job: Job; position: number }> = new Fifo(Infinity);
  /** Every worker whose fiber is running, those that are leaving too. */
  readonly workers: Array<Worker> = [];
  /** The most recently idle is last and gets work first, so that a trickle lets the others expire. */
  readonly idle: Array<Worker> = [];
  /** Streaming jobs that have long been waiting for their consumers. */
  readonly stuckStreams: Set<Job> = new Set();
  /** The tasks that this pool's threads have been told of, by id. */
  readonly addresses: Array<Address | undefined> = [];

  readonly counts: Record<Tally | "crashedThreads" | "stoppedThreads" | "abandonedThreads", number> = {
    succeeded: 0,
    failed: 0,
    cancelled: 0,
    rejected: 0,
    crashedThreads: 0,
    stoppedThreads: 0,
    abandonedThreads: 0,
  };
  readonly waitTime: TimeHistogram = new TimeHistogram();
  readonly runTime: TimeHistogram = new TimeHistogram();
  largestPoolSize = 0;
  threadsStarted = 0;
  submissions = 0;
  /** The count of submissions when every thread's reports were last read. */
  submissionsAtRead = 0;
  /** The time of the latest submission. */
  submittedAt = 0;
  /** Failed starts since the last good one, and the time of the latest. */
  readonly startFailures: { count: number; at: number } = { count: 0, at: 0 };
  /** Abandoned threads that are still running, and how many of them still take up a place in the pool. */
  readonly strays: { running: number; counted: number } = { running: 0, counted: 0 };
  readonly #warnings = new Set<string>();

  constructor({ settings, fixtures, queue, factory, context, review, launch }: PoolParts) {
    this.settings = settings;
    this.fixtures = fixtures;
    this.factory = factory;
    this.context = context;
    this.launch = launch;
    this.ctl = new Ctl(() => review(this));
    this.timers = new Timers(context);
    this.backlog = new Backlog(queue, factory.spawn !== "inline" && fixtures.beforeExecute === undefined);
  }

  /** The pool's name, for messages. */
  get label(): string {
    return JSON.stringify(this.fixtures.name);
  }

  /** Counted threads that can still run a task. */
  get usableThreads(): number {
    return this.ctl.workers - this.strays.counted;
  }

  /** Idling takes the pool no lower than this. */
  get leastThreads(): number {
    return this.settings.allowCoreTimeout ? 0 : this.settings.coreSize;
  }

  /** True if a hook, a custom queue or a custom policy will ask for the tasks of jobs. */
  get showsTasks(): boolean {
    const { beforeExecute, afterExecute } = this.fixtures;
    return (beforeExecute ?? afterExecute) !== undefined || this.backlog.isCustom ||
      typeof this.settings.rejection === "function";
  }

  get stats(): PoolStats {
    const active = this.workers.filter((worker) => worker.counted && (worker.job ?? worker.pinned[0]) !== undefined);
    return {
      state: this.ctl.state,
      coreSize: this.settings.coreSize,
      maxSize: this.settings.maxSize,
      poolSize: this.ctl.workers,
      largestPoolSize: this.largestPoolSize,
      activeCount: active.length + this.strays.counted,
      queueSize: this.backlog.size,
      ...this.counts,
    };
  }

  /** The one place where a job gets its exit. */
  settle(job: Job, exit: JobExit, tally: Tally): void {
    job.exit = exit;
    this.counts[tally]++;
    this.ctl.later(job);
    // One that runs on keeps its time limit.
    if (!job.isBusy) this.release(job);
  }

  fail(job: Job, error: unknown, tally: Tally = "failed"): void {
    this.settle(job, Exit.fail(error), tally);
  }

  /** Notes that a job that has settled is not running. */
  release(job: Job): void {
    job.holder = undefined;
    job.stopTimer();
    if (job.owner.freed !== undefined) this.ctl.later(() => job.owner.freed!(job));
  }

  advance(state: RunState): void {
    if (this.ctl.advance(state)) this.emit({ _tag: "StateChanged", state });
  }

  emit(event: PoolEvent): void {
    this.ctl.later(() => this.listeners.forEach((listener) => listener(event)));
  }

  /** A user's hook, whose failure is logged and goes no further. */
  guard(name: string, hook: () => Effect.Effect<void>): Effect.Effect<void> {
    return Effect.catchCause(
      Effect.suspend(() => hookCheck.returned(name, hook())),
      (cause) => Effect.sync(() => this.log(Effect.logError(`The ${name} hook failed`, cause))),
    );
  }

  /** Warns of a likely mistake, once per `topic`. */
  warnOnce(topic: string, advice: string): void {
    if (!this.#warnings.has(topic)) this.log(Effect.logWarning(`Pool ${this.label} ${advice}`));
    this.#warnings.add(topic);
  }

  /** Writes a log entry, after the current decision if there is one. */
  log(entry: Effect.Effect<void>, context: Context.Context<never> = this.context): void {
    const annotated = Effect.annotateLogs(entry, "pool", this.fixtures.name);
    this.ctl.decide(() => this.ctl.later(() => fork(context, annotated)));
  }
}
