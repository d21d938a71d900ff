import type * as Duration from "effect/Duration";
import type * as Effect from "effect/Effect";
import type * as Exit from "effect/Exit";
import type * as Stream from "effect/Stream";
import type { AllTasksFailed, InvalidConfig, NotCloneable, PoolError, StartFailed, TaskRejected } from "../errors.ts";
import type { Future } from "../lifecycle/future.ts";
import type { SubmitOptions } from "../lifecycle/submission.ts";
import type { PoolChanges, PoolEvent, PoolStats } from "../pool/types.ts";
import type { StreamTask, Task } from "../task.ts";
import type { Profile, RunningTask, TaskStats } from "./insight/view.ts";
import type { RangeOptions, ToTask } from "./loops/ranges.ts";
import type { MapOptions } from "./map/mapper.ts";

/** How a task of type `T` can end. */
export type ExitOf<T> = T extends Task<infer A, infer E> ? Exit.Exit<A, E | PoolError> : never;

/** Those of a pool's options that apply to a scheduler on it too. Durations are in milliseconds. */
export interface PoolConfig {
  /** For logs. */
  readonly name: string;
  /** How long closing waits for runs in progress. */
  readonly closeTimeout: number | undefined;
  /** How long a hook gets after `shutdownNow`. */
  readonly interruptGrace: number;
}

/** What a pool of threads can do. */
export interface PoolOperations {
  /** Submits and waits. Interrupting the fiber cancels the task. */
  run<A, E>(task: Task<A, E>, options?: SubmitOptions): Effect.Effect<A, E | PoolError>;
  /** Submits, and gives a future once the pool has accepted the task. A discarded task's future has failed. */
  submit<A, E>(task: Task<A, E>, options?: SubmitOptions): Effect.Effect<Future<A, E>, TaskRejected | NotCloneable>;
  /** No result; a failure is logged. */
  execute(task: Task, options?: SubmitOptions): Effect.Effect<void, TaskRejected | NotCloneable>;

  /** One Exit per task, in order. What has not ended at `deadline` fails with `TaskTimedOut`. */
  invokeAll<const T extends Iterable<Task>>(
    tasks: T,
    options?: SubmitOptions,
  ): Effect.Effect<
    T extends ReadonlyArray<Task> ? { -readonly [K in keyof T]: ExitOf<T[K]> }
      : T extends Iterable<infer One> ? Array<ExitOf<One>>
      : never
  >;
  /** The first success; the rest are cancelled. */
  invokeAny<A, E>(tasks: Iterable<Task<A, E>>, options?: SubmitOptions): Effect.Effect<A, AllTasksFailed<E>>;
  /** One task per input, pulled through a bounded window. The first failure cancels the rest. */
  map<In, A, E, InE = never, R = never>(
    inputs: Iterable<In> | Stream.Stream<In, InE, R>,
    toTask: (input: In) => Task<A, E>,
    options?: MapOptions<In>,
  ): Stream.Stream<A, E | InE | PoolError, R>;
  /** The same, going on past failures: each input with how it ended. */
  mapExit<In, A, E, InE = never, R = never>(
    inputs: Iterable<In> | Stream.Stream<In, InE, R>,
    toTask: (input: In) => Task<A, E>,
    options?: MapOptions<In>,
  ): Stream.Stream<readonly [In, Exit.Exit<A, E | PoolError>], InE, R>;
  /** The values one task yields, with backpressure. */
  stream<A, E>(task: StreamTask<A, E>, options?: SubmitOptions): Stream.Stream<A, E | PoolError>;
  /** Runs the task once on each thread, after it has started the core threads, and at least one. */
  broadcast<A, E>(task: Task<A, E>, options?: SubmitOptions): Effect.Effect<Array<A>, E | PoolError>;
  /** Splits the indexes below `length` into ranges, and runs a task for each. The first failure cancels the rest. */
  forRange<E>(length: number, toTask: ToTask<unknown, E>, options?: RangeOptions): Effect.Effect<void, E | PoolError>;
  /** The same, and folds the results on the host, in the order of their ranges. */
  reduceRange<A, E, B>(
    length: number,
    toTask: ToTask<A, E>,
    combine: (sum: B, result: A) => B,
    initial: B,
    options?: RangeOptions,
  ): Effect.Effect<B, E | PoolError>;

  /** All or nothing. `capacity` resizes a bounded queue and never drops what is in it. */
  reconfigure(settings: PoolChanges): Effect.Effect<void, InvalidConfig>;
  /** Starts a thread if the pool is below core, and completes when it is ready. */
  readonly prestartCoreThread: Effect.Effect<boolean, StartFailed>;
  /** Starts threads up to core, and gives their number when they are ready. */
  readonly prestartAllCoreThreads: Effect.Effect<number, StartFailed>;

  /** What a scheduler on this pool goes by. Without it, as on a test double, the defaults hold. */
  readonly config?: PoolConfig;
  /** The pool's sizes and counts. */
  readonly stats: Effect.Effect<PoolStats>;
  /** The tasks in the queue, in the order they will start. */
  readonly queued: Effect.Effect<ReadonlyArray<Task>>;
  /** What the threads hold now, longest first. */
  readonly running: Effect.Effect<Array<RunningTask>>;
  /** Counts and times by task name, since the pool was made. */
  readonly taskStats: Effect.Effect<Record<string, TaskStats>>;
  /** Watches the pool for up to 5 minutes of real time, and gives a timeline and each thread's CPU profile. */
  profile(duration: Duration.Input): Effect.Effect<Profile, InvalidConfig>;
  /** The current state, then each change of state and each thread's start and end, until TERMINATED. */
  readonly events: Stream.Stream<PoolEvent>;

  /** Accepts nothing new, and lets what was accepted run. It does not wait. */
  readonly shutdown: Effect.Effect<void>;
  /** Returns the queued tasks, in order, each with its input as submitted, fit to submit again. */
  readonly shutdownNow: Effect.Effect<ReadonlyArray<Task>>;
  /** Waits for TERMINATED. Use `Effect.timeout` for a limit. */
  readonly awaitTermination: Effect.Effect<void>;
}
