/** What users say to a pool. */
import type * as Duration from "effect/Duration";
import type * as Effect from "effect/Effect";
import type * as Exit from "effect/Exit";
import type { Task } from "../task.ts";
import type { PoolStats } from "./stats.ts";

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
  /** Default: `abort`. */
  readonly rejection?: RejectionPolicy;
}

/** The options of a new pool. */
export interface PoolOptions extends PoolSettings {
  /** Names its threads, logs and metrics. Default: `pool-<n>`. */
  readonly name?: string;
  /** Copied to each thread once; shared memory inside it stays shared. */
  readonly threadData?: unknown;
  /** How long an interrupted task may keep its thread from answering. Default: 1 second. Less than 100 ms is 100 ms. */
  readonly interruptGrace?: Duration.Input;
  /** How long one that did answer may take to end. Default: 30 seconds. */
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
  /** Runs on the host before each task, which waits for it. Setting it turns the shared-memory window off. */
  readonly beforeExecute?: (task: Task, threadName: string) => Effect.Effect<void>;
  /** Runs on the host after each task that a thread was given. */
  readonly afterExecute?: (task: Task, exit: Exit.Exit<unknown, unknown>) => Effect.Effect<void>;
  /** Runs once, between TIDYING and TERMINATED. */
  readonly terminated?: Effect.Effect<void>;
}

/** The options of one submission. */
export interface SubmitOptions {
  /** For the priority queue: lower runs first. Default: 0. */
  readonly priority?: number;
  /** Limit on running time alone: starting the thread and loading the module do not count. */
  readonly timeout?: Duration.Input;
  /** Limit on waiting, for room and in the queue. */
  readonly queueTimeout?: Duration.Input;
}

/** The options of `map` and `mapExit`. */
export interface MapOptions<In> extends SubmitOptions {
  /** Results in input order (the default), or as they finish. */
  readonly ordered?: boolean;
  /** The most inputs pulled and not yet emitted. By default it grows with the flow, and is smaller for large values. */
  readonly window?: number;
  /** Inputs with equal keys run one after another, in input order. */
  readonly key?: (input: In) => string | number;
}
