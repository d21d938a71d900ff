/** What users say to a pool, and what it says about itself. */
import type * as Duration from "effect/Duration";
import type * as Effect from "effect/Effect";
import type * as Exit from "effect/Exit";
import type { RunState } from "../lifecycle/ctl.ts";
import type { Task } from "../task.ts";

/**
 * A ready-made answer to a task that finds the pool full: fail it, run it on the host, drop it, drop
 * the queue's oldest task for it, or suspend the submitting fiber until there is room.
 */
export type Verdict = "abort" | "callerRuns" | "discard" | "discardOldest" | "wait";

/** A {@linkcode Verdict}, or a function that gives one per task, and may log, count or sleep first. */
export type RejectionPolicy = Verdict | ((task: Task, stats: PoolStats) => Effect.Effect<Verdict>);

/** The settings that `reconfigure` can change. */
export interface PoolSettings {
  /** Up to this many threads, each new task starts one. They stay when idle. */
  readonly coreSize: number;
  /** Default: `coreSize`, and at least 1. */
  readonly maxSize?: number;
  /** How long a thread above `coreSize` may idle. Default: 60 seconds. */
  readonly keepAlive?: Duration.Input;
  /** Lets `keepAlive` end core threads too. Default: false. */
  readonly allowCoreTimeout?: boolean;
  /** Above core: fill the queue before adding threads (Java's way, the default), or the reverse. */
  readonly growth?: "queueFirst" | "threadsFirst";
  /** How many tasks a thread may hold at once while they await. Default: 1. */
  readonly concurrency?: number;
  /** Default: `abort`. */
  readonly rejection?: RejectionPolicy;
}

/** What `reconfigure` takes. */
export interface PoolChanges extends Partial<PoolSettings> {
  /** Resizes a bounded queue. */
  readonly capacity?: number;
}

/** The options of a new pool. */
export interface PoolOptions extends PoolSettings {
  /** Names its threads, logs and metrics. Default: `pool-<n>`. */
  readonly name?: string;
  /** Copied to each thread once; shared memory inside it stays shared. */
  readonly threadData?: unknown;
  /** How long a thread may go without answering an interruption, or taking up a task. Default: 1 second. Less than 100 ms is 100 ms. */
  readonly interruptGrace?: Duration.Input;
  /** How long an interrupted task that did answer may take to end. Default: 30 seconds. */
  readonly cleanupGrace?: Duration.Input;
  /** How long a thread may take to start, or to load a task's module and build its layer. Default: 30 seconds. */
  readonly startTimeout?: Duration.Input;
  /**
   * How long closing the scope waits for accepted tasks before `shutdownNow`.
   * Default: no limit, or 5 seconds when the scope ends by interruption.
   */
  readonly closeTimeout?: Duration.Input;
  /** Replaces each thread after this many tasks. Default: no limit. */
  readonly maxTasksPerThread?: number;
  /** A task that runs this long, in real time, is logged once and is a `SlowTask` event. Default: none. */
  readonly slowTask?: Duration.Input;
  /** Runs on the host before each task, which waits for it. Setting it turns the shared-memory window off. */
  readonly beforeExecute?: (task: Task, threadName: string) => Effect.Effect<void>;
  /** Runs on the host after each task that a thread was given. */
  readonly afterExecute?: (task: Task, exit: Exit.Exit<unknown, unknown>) => Effect.Effect<void>;
  /** Runs once, between TIDYING and TERMINATED. */
  readonly terminated?: Effect.Effect<void>;
}

/** A pool at one moment. Each task ends in exactly one of `succeeded`, `failed`, `cancelled` and `rejected`. */
export interface PoolStats {
  /** Where the pool is in its life. */
  readonly state: RunState;
  /** The current setting. */
  readonly coreSize: number;
  /** The current setting. */
  readonly maxSize: number;
  /** The current setting. */
  readonly concurrency: number;
  /** Threads, counting those that are starting. */
  readonly poolSize: number;
  /** The highest `poolSize` so far. */
  readonly largestPoolSize: number;
  /** Threads that have a task. */
  readonly activeCount: number;
  /** Tasks in the queue. Submitters that wait for room are not among them. */
  readonly queueSize: number;
  /** Tasks that gave a result. */
  readonly succeeded: number;
  /** Tasks that failed, timed out, or could not be copied. */
  readonly failed: number;
  /** Tasks that were cancelled, or interrupted or handed back by `shutdownNow`. */
  readonly cancelled: number;
  /** Tasks that were refused, discarded or evicted. */
  readonly rejected: number;
  /** Subtasks that were made, counted as the tasks that made them end. No other figure includes them. */
  readonly subtasks: number;
  /** Subtasks that ran on another thread than their parent. */
  readonly steals: number;
  /** Threads that died by themselves. */
  readonly crashedThreads: number;
  /** Threads that the pool stopped by force. */
  readonly stoppedThreads: number;
  /** Threads that the pool tried to stop, and gave up on. */
  readonly abandonedThreads: number;
}

/** Something that happened to a pool. */
export type PoolEvent =
  | { readonly _tag: "StateChanged"; readonly state: RunState }
  | { readonly _tag: "ThreadStarted" | "ThreadRetired" | "ThreadStopped" | "ThreadAbandoned"; readonly thread: string }
  | { readonly _tag: "SlowTask"; readonly name: string; readonly thread: string; readonly runningMillis: number }
  | { readonly _tag: "ThreadCrashed"; readonly thread: string; readonly cause: unknown };
