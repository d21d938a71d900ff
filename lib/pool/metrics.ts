/** A pool's figures as Effect metrics. */
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Metric from "effect/Metric";
import type * as Scope from "effect/Scope";
import type { Pool } from "./core.ts";
import { BOUNDARIES } from "./histogram.ts";
import { currentStats } from "./reports.ts";
import type { PoolStats } from "./stats.ts";

type Figure = Exclude<keyof PoolStats, "state">;

const GAUGES: ReadonlyArray<readonly [Figure, string, string]> = [
  ["coreSize", "spindle_core_size", "The coreSize setting"],
  ["maxSize", "spindle_max_size", "The maxSize setting"],
  ["poolSize", "spindle_pool_size", "Threads"],
  ["largestPoolSize", "spindle_largest_pool_size", "The most threads so far"],
  ["activeCount", "spindle_active_count", "Threads that have a task"],
  ["queueSize", "spindle_queue_size", "Tasks in the queue"],
];

const COUNTERS: ReadonlyArray<readonly [Figure, string, string]> = [
  ["succeeded", "spindle_tasks_succeeded_total", "Tasks that gave a result"],
  ["failed", "spindle_tasks_failed_total", "Tasks that failed or timed out"],
  ["cancelled", "spindle_tasks_cancelled_total", "Tasks that were cancelled"],
  ["rejected", "spindle_tasks_rejected_total", "Tasks that were refused, discarded or evicted"],
  ["crashedThreads", "spindle_threads_crashed_total", "Threads that died by themselves"],
  ["stoppedThreads", "spindle_threads_stopped_total", "Threads that were stopped by force"],
  ["abandonedThreads", "spindle_threads_abandoned_total", "Threads that could not be stopped"],
];

/** Lists the pool's metrics in the registry while the scope is open. They cost nothing until they are read. */
export function registerMetrics(pool: Pool): Effect.Effect<void, never, Scope.Scope> {
  const registry = Context.get(pool.context, Metric.MetricRegistry), own: typeof registry = new Map();
  const attributes = { pool: pool.fixtures.name };
  const add = <State>(metric: Metric.Metric<never, State>, get: () => State): void => {
    // Reading a metric in an empty registry shows the key and the entry that Effect gives it.
    const scratch: typeof registry = new Map();
    metric.valueUnsafe(Context.add(pool.context, Metric.MetricRegistry, scratch));
    for (const [key, entry] of scratch) own.set(key, { ...entry, hooks: { ...entry.hooks, get } });
  };
  for (const [figure, name, description] of GAUGES) {
    add(Metric.gauge(name, { description, attributes }), () => ({ value: currentStats(pool)[figure] }));
  }
  for (const [figure, name, description] of COUNTERS) {
    const counter = Metric.counter(name, { description, attributes, incremental: true });
    add(counter, () => ({ count: currentStats(pool)[figure], incremental: true }));
  }
  const state = "0 RUNNING, 1 SHUTDOWN, 2 STOP, 3 TIDYING, 4 TERMINATED";
  add(Metric.gauge("spindle_state", { description: state, attributes }), () => ({ value: pool.ctl.rank }));
  const histogram = (name: string, description: string): Metric.Histogram<number> =>
    Metric.histogram(name, { description, attributes, boundaries: BOUNDARIES });
  add(histogram("spindle_task_wait_seconds", "Time from submission to start"), () => pool.waitTime.state);
  add(histogram("spindle_task_run_seconds", "Time in a thread"), () => pool.runTime.state);

  return Effect.acquireRelease(
    Effect.sync(() => own.forEach((entry, key) => registry.set(key, entry))),
    () => Effect.sync(() => own.forEach((entry, key) => registry.get(key) === entry && registry.delete(key))),
  );
}
