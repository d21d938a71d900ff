/** A pool's figures as Effect metrics. */
import * as Effect from "effect/Effect";
import * as Metric from "effect/Metric";
import type * as Scope from "effect/Scope";
import { RUN_STATES } from "../lifecycle/ctl.ts";
import { registerLazily } from "../platform/effect/lazy_metrics.ts";
import { BOUNDARIES, type Telemetry } from "../pool/telemetry.ts";
import type { PoolStats } from "../pool/types.ts";

type Figure = Exclude<keyof PoolStats, "state">;

const GAUGES: ReadonlyArray<readonly [Figure, string, string]> = [
  ["coreSize", "spindle_core_size", "The coreSize setting"],
  ["maxSize", "spindle_max_size", "The maxSize setting"],
  ["concurrency", "spindle_concurrency", "The concurrency setting"],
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
  ["subtasks", "spindle_subtasks_total", "Subtasks that were made"],
  ["steals", "spindle_steals_total", "Subtasks that ran on another thread than their parent"],
  ["crashedThreads", "spindle_threads_crashed_total", "Threads that died by themselves"],
  ["stoppedThreads", "spindle_threads_stopped_total", "Threads that were stopped by force"],
  ["abandonedThreads", "spindle_threads_abandoned_total", "Threads that could not be stopped"],
];

/** Lists the pool's metrics in the registry while the scope is open. They cost nothing until they are read. */
export const registerMetrics: (
  stats: () => PoolStats,
  telemetry: Pick<Telemetry, "annotations" | "waitTime" | "runTime">,
) => Effect.Effect<void, never, Scope.Scope> = Effect.fnUntraced(function* (stats, telemetry) {
  const attributes = telemetry.annotations;
  for (const [figure, name, description] of GAUGES) {
    yield* registerLazily(Metric.gauge(name, { description, attributes }), () => ({ value: stats()[figure] }));
  }
  for (const [figure, name, description] of COUNTERS) {
    const counter = Metric.counter(name, { description, attributes, incremental: true });
    yield* registerLazily(counter, () => ({ count: stats()[figure], incremental: true }));
  }
  const description = RUN_STATES.map((state, rank) => `${rank} ${state}`).join(", ");
  const state = Metric.gauge("spindle_state", { description, attributes });
  yield* registerLazily(state, () => ({ value: RUN_STATES.indexOf(stats().state) }));
  const times = (name: string, description: string): Metric.Histogram<number> =>
    Metric.histogram(name, { description, attributes, boundaries: BOUNDARIES });
  yield* registerLazily(
    times("spindle_task_wait_seconds", "Time from submission to start"),
    () => telemetry.waitTime.state,
  );
  yield* registerLazily(times("spindle_task_run_seconds", "Time in a thread"), () => telemetry.runTime.state);
});
