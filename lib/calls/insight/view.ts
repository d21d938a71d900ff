import type { Executor } from "../../pool/executor.ts";
import type { TimeHistogram } from "../../pool/task_record.ts";

/** All that this folder may use of a pool. */
export interface PoolView extends Pick<Executor, "running" | "stats" | "refresh" | "threads" | "answerWith"> {
  readonly parts: Pick<Executor["parts"], "telemetry" | "settings" | "threads">;
}

/** A task that a thread holds. */
export interface RunningTask {
  /** The task's name. */
  readonly name: string;
  /** The thread's name. */
  readonly thread: string;
  /** From its submission until the thread had it. */
  readonly waitedMillis: number;
  /** Since then. */
  readonly runningMillis: number;
}

/** Times in milliseconds. The two percentiles are within 6%, or a microsecond. */
export interface Spread {
  /** Half of the times were no longer. */
  readonly p50: number;
  /** One in a hundred was longer. */
  readonly p99: number;
  /** The longest. */
  readonly max: number;
  /** The sum. */
  readonly total: number;
}

/** What has become of the tasks that have one name. The times are of those that a thread has run. */
export interface TaskStats {
  /** These four add up to the pool's `stats`. */
  readonly succeeded: number;
  /** Those that timed out too. */
  readonly failed: number;
  /** While queued or running. */
  readonly cancelled: number;
  /** Refused, discarded or evicted. */
  readonly rejected: number;
  /** From submission to start. */
  readonly waitMillis: Spread;
  /** In a thread. */
  readonly runMillis: Spread;
}

/** A profile of a pool. Both parts are fit for `JSON.stringify`. */
export interface Profile {
  /** Chrome's trace-event format: a track per thread, a slice per task, and the queue's size. */
  readonly timeline: { readonly traceEvents: Array<object> };
  /** A `.cpuprofile` for each thread that answered, by its name. */
  readonly threads: Record<string, object>;
}

export function running(pool: PoolView): Array<RunningTask> {
  return pool.running().sort((a, b) => b.runningMillis - a.runningMillis)
    .map(({ name, thread, waitedMillis, runningMillis }) => ({ name, thread, waitedMillis, runningMillis }));
}

export function taskStats(pool: PoolView): Record<string, TaskStats> {
  pool.refresh();
  return Object.fromEntries(Array.from(pool.parts.telemetry.records, ([name, { waitTime, runTime, ...counts }]) => [
    name,
    { ...counts, waitMillis: spreadOf(waitTime), runMillis: spreadOf(runTime) },
  ]));
}

function spreadOf(times: TimeHistogram): Spread {
  return { p50: times.percentile(0.5), p99: times.percentile(0.99), max: times.max, total: times.total };
}
