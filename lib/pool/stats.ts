/** What a pool says about itself. */
import type { RunState } from "./ctl.ts";

/** A pool at one moment. Each task ends in exactly one of `succeeded`, `failed`, `cancelled` and `rejected`. */
export interface PoolStats {
  /** Where the pool is in its life. */
  readonly state: RunState;
  /** The current setting. */
  readonly coreSize: number;
  /** The current setting. */
  readonly maxSize: number;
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
  | { readonly _tag: "ThreadCrashed"; readonly thread: string; readonly cause: unknown };
