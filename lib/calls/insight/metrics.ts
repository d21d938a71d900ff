/** A pool's figures as Effect metrics. */
import type * as Context from "effect/Context";
import * as Metric from "effect/Metric";
import { RUN_STATES } from "../../lifecycle/ctl.ts";
import { registerLazily } from "../../platform/effect/lazy_metrics.ts";
import type { TaskRecord, TimeHistogram } from "../../pool/task_record.ts";
import type { Tally } from "../../pool/telemetry.ts";
import type { PoolStats } from "../../pool/types.ts";
import type { PoolView } from "./view.ts";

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
  ["subtasks", "spindle_subtasks_total", "Subtasks that were made"],
  ["steals", "spindle_steals_total", "Subtasks that ran on another thread than their parent"],
  ["crashedThreads", "spindle_threads_crashed_total", "Threads that died by themselves"],
  ["stoppedThreads", "spindle_threads_stopped_total", "Threads that were stopped by force"],
  ["abandonedThreads", "spindle_threads_abandoned_total", "Threads that could not be stopped"],
];

/** These have the label `task`. */
const BY_TASK: ReadonlyArray<readonly [Tally, string, string]> = [
  ["succeeded", "spindle_tasks_succeeded_total", "Tasks that gave a result"],
  ["failed", "spindle_tasks_failed_total", "Tasks that failed or timed out"],
  ["cancelled", "spindle_tasks_cancelled_total", "Tasks that were cancelled"],
  ["rejected", "spindle_tasks_rejected_total", "Tasks that were refused, discarded or evicted"],
];

/** The histograms' upper bounds in microseconds: 1, 4, 16 and so on, to 18 minutes; then one for the rest. */
const BOUNDS = [...Array.from({ length: 16 }, (_, i) => 4 ** i), Infinity];

/** Lists the pool's metrics in a registry. They cost nothing until they are read. Gives the way to remove them. */
export function registerMetrics(pool: PoolView, context: Context.Context<never>): () => void {
  const { telemetry } = pool.parts, { annotations } = telemetry, removals: Array<() => void> = [];
  const add = <State>(metric: Metric.Metric<never, State>, get: () => State): void =>
    void removals.push(registerLazily(context, metric, get));
  const addCounter = (name: string, description: string, attributes: Record<string, string>, get: () => number): void =>
    add(
      Metric.counter(name, { description, attributes, incremental: true }),
      () => ({ count: get(), incremental: true }),
    );

  for (const [figure, name, description] of GAUGES) {
    add(Metric.gauge(name, { description, attributes: annotations }), () => ({ value: pool.stats()[figure] }));
  }
  for (const [figure, name, description] of COUNTERS) {
    addCounter(name, description, annotations, () => pool.stats()[figure]);
  }
  const description = RUN_STATES.map((state, rank) => `${rank} ${state}`).join(", ");
  const state = Metric.gauge("spindle_state", { description, attributes: annotations });
  add(state, () => ({ value: RUN_STATES.indexOf(pool.stats().state) }));

  telemetry.onNewName((task: string, record: TaskRecord) => {
    const attributes = { ...annotations, task }, boundaries = BOUNDS.map((micros) => micros / 1e6);
    for (const [tally, name, description] of BY_TASK) {
      addCounter(name, description, attributes, () => (pool.refresh(), record[tally]));
    }
    const addTimes = (name: string, description: string, times: TimeHistogram): void =>
      add(Metric.histogram(name, { description, attributes, boundaries }), () => stateOf(times));
    addTimes("spindle_task_wait_seconds", "Time from submission to start", record.waitTime);
    addTimes("spindle_task_run_seconds", "Time in a thread", record.runTime);
  });
  return () => {
    telemetry.onNewName(() => {});
    for (const remove of removals) remove();
  };
}

/** In seconds, with cumulative buckets. */
function stateOf(times: TimeHistogram): Metric.HistogramState {
  const buckets = BOUNDS.map((micros): [number, number] => [micros / 1e6, times.countBelow(micros)]);
  return { buckets, count: buckets.at(-1)![1], sum: times.total / 1000, min: times.min / 1000, max: times.max / 1000 };
}
