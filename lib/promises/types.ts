/** The promise face. Each operation is that of `ThreadPool` or `TaskScheduler` with the same name. */
import type * as Duration from "effect/Duration";
import type * as Effect from "effect/Effect";
import type * as Exit from "effect/Exit";
import type * as Layer from "effect/Layer";
import type { PlainTracer } from "../calls/insight/spans.ts";
import type { Profile, RunningTask, TaskStats } from "../calls/insight/view.ts";
import type { RangeOptions, ToTask } from "../calls/loops/ranges.ts";
import type { MapOptions } from "../calls/map/mapper.ts";
import type { PoolConfig } from "../calls/service.ts";
import type { InvalidConfig } from "../errors.ts";
import type { RunState } from "../lifecycle/ctl.ts";
import type { CancelOptions, FutureStatus } from "../lifecycle/future.ts";
import type { SubmitOptions } from "../lifecycle/submission.ts";
import type { PoolChanges, PoolEvent, PoolOptions, PoolStats, Verdict } from "../pool/types.ts";
import type { WorkQueue } from "../queue/work_queue.ts";
import type { CronTiming, FixedDelay, FixedRate, Repeated, RepeatOptions } from "../scheduler/service.ts";
import type { StreamTask, Task } from "../task.ts";

/** A verdict for a task that finds the pool full, or a function that gives one. */
export type PromisePolicy =
  | Verdict
  | ((task: Task, stats: PoolStats) => Verdict | PromiseLike<Verdict> | Effect.Effect<Verdict>);

/** Each method gets an entry's fields, such as `pool` and `err`, and then its text. `console` and pino both fit. */
export type PlainLogger = Record<
  "debug" | "info" | "warn" | "error",
  (fields: Record<string, unknown>, text: string) => unknown
>;

/** The options that are functions here. Each may be plain or async, or return an Effect. */
export interface PromiseHooks {
  /** Default: `abort`. */
  readonly rejection?: PromisePolicy;
  /** Runs on the host before each task, which waits for it. Setting it turns the shared-memory window off. */
  readonly beforeExecute?: (task: Task, threadName: string) => unknown;
  /** Runs on the host after each task that a thread was given. The outcome is a proxy that also serves as an `Exit`. */
  readonly afterExecute?: (task: Task, outcome: PromiseSettledResult<unknown> & Exit.Exit<unknown, unknown>) => unknown;
  /** Runs once, when the pool has been shut down and its last thread has gone. */
  readonly terminated?: (() => unknown) | Effect.Effect<void>;
}

/** A pool's options, with its queue and its kind of thread. `coreSize` defaults to one thread per core. */
export interface PromisePoolOptions extends Partial<Omit<PoolOptions, keyof PromiseHooks>>, PromiseHooks {
  /** Default: `WorkQueue.unbounded()`. */
  readonly queue?: Layer.Layer<WorkQueue, InvalidConfig>;
  /** Default: `ThreadFactory.stoppable()`. */
  readonly factory?: Layer.Layer<never, InvalidConfig>;
  /** Gets the pool's own messages, and what Effect handlers log. Default: they go to stderr. */
  readonly logger?: PlainLogger;
  /** One of OpenTelemetry's tracers, which gets a span for each task. Default: none. */
  readonly tracer?: PlainTracer;
}

/** A task that has been accepted. It is not itself a promise. */
export interface Handle<A> {
  /** If nobody reads it, a failure is logged, and is no unhandled rejection. */
  readonly result: Promise<A>;
  /** Where the task is now. */
  status(): FutureStatus;
  /** Takes effect at once, and gives true if it was this call that ended the task. */
  cancel(options?: CancelOptions): Promise<boolean>;
}

/** What `submit` gives. */
export interface Submitted<A> extends Handle<A> {
  /**
   * Waits until the task is not running, which after a cancellation or a time limit is later than its result. With
   * `hurry`, a handler that awaits and ignores its interruption gets only `interruptGrace`.
   */
  stopped(options?: { readonly hurry?: boolean }): Promise<void>;
}

/** What scheduling gives. The `result` of a series only ever rejects: it is cancelled, or fails. */
export interface Scheduled<A> extends Handle<A> {
  /** The milliseconds until the next run. */
  delay(): number;
  /** Starts no run until `resume`. A run in progress goes on. */
  pause(): void;
  /** A series drops the ticks that have passed. A one-off task that is overdue runs now. */
  resume(): void;
  /** The coming due times, as far as they are known. */
  upcoming(count: number): Array<Date>;
}

/** How a task of type `T` can end. */
export type SettledOf<T> = T extends Task<infer A> ? PromiseSettledResult<A> : never;

/**
 * A pool's calls, for plain async code. A failure rejects with what the handler threw or failed with, with the reason
 * of the `signal` that cancelled it, or else with a `PoolError`.
 */
export interface PromiseCalls {
  /** Runs one task. */
  run<A>(task: Task<A>, options?: SubmitOptions): Promise<A>;
  /** Resolves once the pool has accepted the task. */
  submit<A>(task: Task<A>, options?: SubmitOptions): Promise<Submitted<A>>;
  /** The same, for a task whose result is not wanted. Its failure is logged. */
  execute(task: Task, options?: SubmitOptions): Promise<void>;

  /** One outcome per task, in order. */
  invokeAll<const T extends Iterable<Task>>(
    tasks: T,
    options?: SubmitOptions,
  ): Promise<
    T extends ReadonlyArray<Task> ? { -readonly [K in keyof T]: SettledOf<T[K]> }
      : T extends Iterable<infer One> ? Array<SettledOf<One>>
      : never
  >;
  /** The first success; the rest are cancelled. With none, it rejects with `AllTasksFailed`. */
  invokeAny<A>(tasks: Iterable<Task<A>>, options?: SubmitOptions): Promise<A>;
  /** Runs a task for each input. The first failure, or leaving the loop early, cancels the rest. */
  map<In, A>(
    inputs: Iterable<In> | AsyncIterable<In>,
    toTask: (input: In) => Task<A>,
    options?: MapOptions<In>,
  ): AsyncIterable<A>;
  /** The same, but it goes on after a failure, and pairs each input with its outcome. */
  mapSettled<In, A>(
    inputs: Iterable<In> | AsyncIterable<In>,
    toTask: (input: In) => Task<A>,
    options?: MapOptions<In>,
  ): AsyncIterable<readonly [In, PromiseSettledResult<A>]>;
  /** The elements of a task whose handler is a generator or returns a Stream. */
  stream<A>(task: StreamTask<A>, options?: SubmitOptions): AsyncIterable<A>;
  /** Runs a task once on each thread. */
  broadcast<A>(task: Task<A>, options?: SubmitOptions): Promise<Array<A>>;
  /** Splits the indexes below `length` into ranges, and runs a task for each. The first failure cancels the rest. */
  forRange(length: number, toTask: ToTask, options?: RangeOptions): Promise<void>;
  /** The same, and folds the results on the host, in the order of their ranges. */
  reduceRange<A, B>(
    length: number,
    toTask: ToTask<A>,
    combine: (sum: B, result: A) => B,
    initial: B,
    options?: RangeOptions,
  ): Promise<B>;

  /** Applies all of the changes, or throws `InvalidConfig` and applies none. */
  reconfigure(changes: Omit<PoolChanges, "rejection"> & Pick<PromiseHooks, "rejection">): void;
  /** Starts a thread if the pool is below core, and resolves when it is ready. */
  prestartCoreThread(): Promise<boolean>;
  /** Starts threads up to core, and gives their number when they are ready. */
  prestartAllCoreThreads(): Promise<number>;

  /** The pool's name, and the limits that a scheduler on it goes by. */
  readonly config?: PoolConfig;
  /** The pool's sizes and counts. */
  stats(): PoolStats;
  /** The tasks in the queue, in the order they will start. */
  queued(): Array<Task>;
  /** What the threads hold now, longest first. */
  running(): Array<RunningTask>;
  /** Counts and times by task name, since the pool was made. */
  taskStats(): Record<string, TaskStats>;
  /** Watches the pool for up to 5 minutes, and gives a timeline and each thread's CPU profile. */
  profile(duration: Duration.Input): Promise<Profile>;
  /** The current state, then each change of state and each thread's start and end, until the pool has terminated. */
  events(): AsyncIterable<PoolEvent>;

  /** Accepts nothing new, and lets what was accepted run. It does not wait. */
  shutdown(): void;
  /** Also interrupts what is running, and gives the tasks that were queued. */
  shutdownNow(): Array<Task>;
  /** Waits until the pool has been shut down and its threads have gone. */
  awaitTermination(): Promise<void>;
}

/** A pool that its maker closes. */
export interface PromisePool extends PromiseCalls, AsyncDisposable {
  /** Finishes what was accepted, as disposing does. */
  close(): Promise<void>;
  /** Interrupts what is running, waits for the threads to end, and gives the tasks that were queued. */
  closeNow(): Promise<Array<Task>>;
}

/** The options of every series. */
export interface PromiseRepeatOptions<A> extends Omit<RepeatOptions<A, unknown>, "afterRun"> {
  /** Runs on the host after each run, and may be async. The next run waits for it. */
  readonly afterRun?: (outcome: PromiseSettledResult<A>) => unknown;
}

/** A scheduler for plain async code. Its code is loaded when it is made, so every call gives a promise. */
export interface PromiseScheduler extends AsyncDisposable {
  /** Runs a task once, after a delay. */
  schedule<A>(task: Task<A>, delay: Duration.Input, options?: SubmitOptions): Promise<Scheduled<A>>;
  /** Runs a task once per period. Runs never overlap. */
  scheduleAtFixedRate<A>(
    task: Repeated<A, unknown>,
    options: PromiseRepeatOptions<A> & FixedRate,
  ): Promise<Scheduled<never>>;
  /** Runs a task again and again, with a pause after each run. */
  scheduleWithFixedDelay<A>(
    task: Repeated<A, unknown>,
    options: PromiseRepeatOptions<A> & FixedDelay,
  ): Promise<Scheduled<never>>;
  /** Runs a task whenever the wall clock matches a cron expression. Runs never overlap. */
  scheduleCron<A>(task: Repeated<A, unknown>, options: PromiseRepeatOptions<A> & CronTiming): Promise<Scheduled<never>>;

  /** How many tasks and series wait for their time. */
  size(): Promise<number>;
  /** Where the scheduler is in its life. */
  state(): Promise<RunState>;
  /** Accepts nothing new, and ends the series. The pool runs on. */
  shutdown(): Promise<void>;
  /** Also interrupts the runs in progress, and gives the tasks that had not started. */
  shutdownNow(): Promise<Array<Task>>;
  /** Waits until the scheduler has been shut down and has nothing left. */
  awaitTermination(): Promise<void>;
  /** Ends the series, cancels what is not yet due, and waits for the runs in progress, as disposing does. */
  close(): Promise<void>;
}
