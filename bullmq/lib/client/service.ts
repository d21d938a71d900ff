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

/** The options of every series. `priority` and `timeout` apply to each run. */
export interface SeriesOptions extends Pick<SubmitOptions, "priority" | "timeout"> {
  /** Any text. A queue has one series per name, however many machines schedule it; the latest one's settings hold. */
  readonly name: string;
}

/** What a `TaskClient` and a `ThreadPool` have in common. Code that asks for this runs on either. */
export interface Runner {
  /** Submits and waits. Interrupting the fiber cancels the job, wherever it is. */
  run<A, E>(task: Task<A, E>, options?: SubmitOptions): Effect.Effect<A, E | PoolError | RemoteError>;
  /** Gives a future once Redis has the job. Its `cancel` also interrupts a job that is running. */
  submit<A, E>(task: Task<A, E>, options?: SubmitOptions): Effect.Effect<Future<A, E | RemoteError>, Refusal>;
  /** No result; the server logs a failure. */
  execute(task: Task, options?: SubmitOptions): Effect.Effect<void, Refusal>;
  /** One task per input, pulled through a window of 256 by default. The first failure cancels the rest. */
  map<In, A, E, InE = never, R = never>(
    inputs: Iterable<In> | Stream.Stream<In, InE, R>,
    toTask: (input: In) => Task<A, E>,
    options?: MapOptions<In>,
  ): Stream.Stream<A, E | InE | PoolError | RemoteError, R>;
  /** The same, going on past failures: each input with how it ended. */
  mapExit<In, A, E, InE = never, R = never>(
    inputs: Iterable<In> | Stream.Stream<In, InE, R>,
    toTask: (input: In) => Task<A, E>,
    options?: MapOptions<In>,
  ): Stream.Stream<readonly [In, Exit.Exit<A, E | PoolError | RemoteError>], InE, R>;
}

/** What a `TaskClient` and a `TaskScheduler` have in common. In Redis, what is scheduled outlives the client. */
export interface Planner {
  /** Runs a task once, after a delay. A negative delay is zero. */
  schedule<A, E>(task: Task<A, E>, delay: Duration.Input, options?: SubmitOptions): RemoteScheduled<A, E>;
  /** Runs a task once per period, on one of the servers. */
  scheduleAtFixedRate<A, E>(
    task: Task<A, E>,
    options: SeriesOptions & Omit<FixedRate, "missed">,
  ): RemoteScheduled<never, E>;
  /** Runs a task whenever the wall clock matches a cron expression, on one of the servers. */
  scheduleCron<A, E>(task: Task<A, E>, options: SeriesOptions & Omit<CronTiming, "missed">): RemoteScheduled<never, E>;
}

/** What a client can do. */
export interface ClientOperations extends Runner, Planner {
  /** The names of the queue's series, whoever scheduled them, soonest first. */
  readonly series: Effect.Effect<ReadonlyArray<string>, RedisUnavailable>;
  /** Ends the series of that name on every machine. False if there is none. */
  unschedule(name: string): Effect.Effect<boolean, RedisUnavailable | InvalidConfig>;
}
