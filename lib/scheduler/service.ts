import type * as Cron from "effect/Cron";
import type * as Duration from "effect/Duration";
import type * as Effect from "effect/Effect";
import type * as Exit from "effect/Exit";
import type { InvalidConfig, NotCloneable, PoolError, TaskRejected } from "../errors.ts";
import type { RunState } from "../lifecycle/ctl.ts";
import type { Future } from "../lifecycle/future.ts";
import type { SubmitOptions } from "../lifecycle/submission.ts";
import type { Task } from "../task.ts";

/** The future of a delayed task, or of a series of runs. A series never succeeds: it is cancelled, or fails. */
export interface ScheduledFuture<out A, out E = never> extends Future<A, E> {
  /** Time until the next run; zero when it is due. */
  readonly delay: Effect.Effect<Duration.Duration>;
  /** Up to `count` of the coming due times, as far as they are known. `count` is at most 10,000. */
  upcoming(count: number): Effect.Effect<Array<Date>>;
}

/** The same from a scheduler on this machine, where it can be paused. */
export interface PausableFuture<out A, out E = never> extends ScheduledFuture<A, E> {
  /** Starts no run until `resume`. A run that the pool has already goes on. */
  readonly pause: Effect.Effect<void>;
  /** A series drops the ticks that have passed. A one-off task that is overdue runs now. */
  readonly resume: Effect.Effect<void>;
}

/** What scheduling gives. */
export type Scheduled<A, E> = Effect.Effect<PausableFuture<A, E>, TaskRejected | NotCloneable | InvalidConfig>;

/** One task for every run, or a new one made from each run's due time. */
export type Repeated<A, E> = Task<A, E> | ((due: Date) => Task<A, E>);

/** Ticks that passed during a run or a stall: run each, run one for all, or wait for the next. */
export type Missed = "catchUp" | "runOnce" | "skip";

/** The options of every series. Those of `SubmitOptions` apply to each run, but `signal` cancels the series. */
export interface RepeatOptions<A, E> extends SubmitOptions {
  /** A scheduler has one series per name: a new one replaces the old, whose run in progress goes on. */
  readonly name?: string;
  /** After a failed run, which is logged. Default: `stop`, as in Java; `continue` for cron. */
  readonly onFailure?: "stop" | "continue";
  /** Runs on the host after each run. The next run waits for it. */
  readonly afterRun?: (exit: Exit.Exit<A, E | PoolError>) => Effect.Effect<void>;
}

/** When a fixed-rate series runs. */
export interface FixedRate {
  /** The time from one run's due time to the next's. */
  readonly period: Duration.Input;
  /** Default: none. */
  readonly initialDelay?: Duration.Input;
  /** Default: `catchUp`, as in Java. */
  readonly missed?: Missed;
}

/** When a fixed-delay series runs. */
export interface FixedDelay {
  /** The time from one run's end to the next's start. */
  readonly delay: Duration.Input;
  /** Default: none. */
  readonly initialDelay?: Duration.Input;
}

/** When a cron series runs. */
export interface CronTiming {
  /** Five fields, six with seconds first, or `@daily` and its kin. Days may be `L`, and weekdays `5L` or `1#2`. */
  readonly cron: string | Cron.Cron;
  /** An IANA name such as `Europe/Paris`. Default: the `Cron`'s own, or else the machine's. */
  readonly timeZone?: string;
  /** Default: `runOnce`. */
  readonly missed?: Missed;
}

/** What happens to scheduled tasks after `shutdown`. */
export interface SchedulerOptions {
  /** One-off tasks that are not yet due still run. Default: true. */
  readonly runDelayedAfterShutdown?: boolean;
  /** Series go on until they are cancelled, or until `shutdownNow`. Default: false. */
  readonly continuePeriodicAfterShutdown?: boolean;
}

/** What a scheduler can do. */
export interface SchedulerOperations {
  /** Runs a task once, after a delay. A negative delay is zero. */
  schedule<A, E>(task: Task<A, E>, delay: Duration.Input, options?: SubmitOptions): Scheduled<A, E>;
  /** Runs a task once per period. Runs never overlap. */
  scheduleAtFixedRate<A, E>(task: Repeated<A, E>, options: RepeatOptions<A, E> & FixedRate): Scheduled<never, E>;
  /** Runs a task again and again, with a pause after each run. */
  scheduleWithFixedDelay<A, E>(task: Repeated<A, E>, options: RepeatOptions<A, E> & FixedDelay): Scheduled<never, E>;
  /** Runs a task whenever the wall clock matches a cron expression. Runs never overlap. */
  scheduleCron<A, E>(task: Repeated<A, E>, options: RepeatOptions<A, E> & CronTiming): Scheduled<never, E>;

  /** How many entries wait in the delay queue. */
  readonly size: Effect.Effect<number>;
  /** Where the scheduler is in its life. */
  readonly state: Effect.Effect<RunState>;
  /** Accepts nothing new. See {@linkcode SchedulerOptions} for what was accepted. The pool runs on. */
  readonly shutdown: Effect.Effect<void>;
  /** Interrupts the runs in progress, and returns the tasks that had not started, in the order they were due. */
  readonly shutdownNow: Effect.Effect<ReadonlyArray<Task>>;
  /** Waits for TERMINATED. Use `Effect.timeout` for a limit. */
  readonly awaitTermination: Effect.Effect<void>;
}
