import type {
  CronTiming,
  FixedRate,
  Future,
  InvalidConfig,
  MapOptions,
  NotCloneable,
  PoolError,
  ScheduledFuture,
  SubmitOptions,
  Task,
  TaskRejected,
} from "@spindle/executor";
import type * as Duration from "effect/Duration";
import type * as Effect from "effect/Effect";
import type * as Exit from "effect/Exit";
import type * as Stream from "effect/Stream";
import type { RedisUnavailable, RemoteError } from "../errors.ts";

/** Why a task was not accepted. */
export type Refusal = TaskRejected | NotCloneable | RedisUnavailable;

/** What scheduling gives. */
export type RemoteScheduled<A, E> = Effect.Effect<ScheduledFuture<A, E | RemoteError>, Refusal | InvalidConfig>;

/** The options of one job. Any server may take it, so it has no `affinity`, and it never waits for room in Redis. */
export type JobOptions = Omit<SubmitOptions, "affinity" | "waitForRoom">;

/** The options of `map` and `mapExit`. Those of {@linkcode JobOptions} apply to each input's job. */
export type MapJobOptions<In> = Omit<MapOptions<In>, "affinity" | "waitForRoom">;

/** The options of every series. `priority` and `timeout` apply to each run. */
export interface SeriesOptions extends Pick<SubmitOptions, "priority" | "timeout"> {
  /** Any text. A queue has one series per name, however many machines schedule it; the latest one's settings hold. */
  readonly name: string;
  /** A series in Redis always goes on after a failed run. */
  readonly onFailure?: "continue";
  /** In Redis, one run always serves for the ticks that pass during a run, or while no server is free. */
  readonly missed?: "runOnce";
}

/** What a `TaskClient` and a `ThreadPool` have in common. Code that asks for this runs on either. */
export interface Runner {
  /** Submits and waits. Interrupting the fiber cancels the job, wherever it is. */
  run<A, E>(task: Task<A, E>, options?: JobOptions): Effect.Effect<A, E | PoolError | RemoteError>;
  /** Gives a future once Redis has the job. Its `cancel` also interrupts a job that is running. */
  submit<A, E>(task: Task<A, E>, options?: JobOptions): Effect.Effect<Future<A, E | RemoteError>, Refusal>;
  /** No result; the server logs a failure. */
  execute(task: Task, options?: JobOptions): Effect.Effect<void, Refusal>;
  /** One task per input, pulled through a window of 256 by default. The first failure cancels the rest. */
  map<In, A, E, InE = never, R = never>(
    inputs: Iterable<In> | Stream.Stream<In, InE, R>,
    toTask: (input: In) => Task<A, E>,
    options?: MapJobOptions<In>,
  ): Stream.Stream<A, E | InE | PoolError | RemoteError, R>;
  /** The same, going on past failures: each input with how it ended. */
  mapExit<In, A, E, InE = never, R = never>(
    inputs: Iterable<In> | Stream.Stream<In, InE, R>,
    toTask: (input: In) => Task<A, E>,
    options?: MapJobOptions<In>,
  ): Stream.Stream<readonly [In, Exit.Exit<A, E | PoolError | RemoteError>], InE, R>;
}

/** What a `TaskClient` and a `TaskScheduler` have in common. In Redis, what is scheduled outlives the client. */
export interface Planner {
  /** Runs a task once, after a delay. A negative delay is zero. */
  schedule<A, E>(task: Task<A, E>, delay: Duration.Input, options?: JobOptions): RemoteScheduled<A, E>;
  /** Runs a task once per period. `onFailure` and `missed` must be given, as a `TaskScheduler` has other defaults. */
  scheduleAtFixedRate<A, E>(
    task: Task<A, E>,
    options: SeriesOptions & FixedRate & Required<Pick<SeriesOptions, "onFailure" | "missed">>,
  ): RemoteScheduled<never, E>;
  /** Runs a task whenever the wall clock matches a cron expression. */
  scheduleCron<A, E>(task: Task<A, E>, options: SeriesOptions & CronTiming): RemoteScheduled<never, E>;
}

/** What a client can do. */
export interface ClientOperations extends Runner, Planner {
  /** Runs a task once per period, on one of the servers. */
  scheduleAtFixedRate<A, E>(task: Task<A, E>, options: SeriesOptions & FixedRate): RemoteScheduled<never, E>;
  /** The names of the queue's series, whoever scheduled them, soonest first. */
  readonly series: Effect.Effect<ReadonlyArray<string>, RedisUnavailable>;
  /** Ends the series of that name on every machine. False if there is none. */
  unschedule(name: string): Effect.Effect<boolean, RedisUnavailable | InvalidConfig>;
}
