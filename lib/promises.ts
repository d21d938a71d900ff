/**
 * The pool and the scheduler for plain async code.
 *
 * ```ts
 * import { createPool } from "@spindle/executor/promises";
 *
 * await using pool = createPool({ coreSize: 2 });
 * console.log(pool.stats().coreSize); // 2
 * ```
 *
 * @module
 */
export * from "./errors.ts";
export { ThreadFactory } from "./thread/factory.ts";
export { type PriorityOptions, type QueuedTask, WorkQueue } from "./queue/work_queue.ts";
export type { PlainTracer } from "./calls/insight/spans.ts";
export type { Profile, RunningTask, Spread, TaskStats } from "./calls/insight/view.ts";
export type { RangeOptions, ToTask } from "./calls/loops/ranges.ts";
export type { MapOptions } from "./calls/map/mapper.ts";
export type { RunState } from "./lifecycle/ctl.ts";
export type { CancelOptions, FutureStatus } from "./lifecycle/future.ts";
export type { SubmitOptions } from "./lifecycle/submission.ts";
export type { PoolEvent, PoolStats, Verdict } from "./pool/types.ts";
export type { SchedulerOptions } from "./scheduler/service.ts";
export type { StreamTask, Task } from "./task.ts";
export type * from "./promises/types.ts";
export { createPool, promisesOf } from "./promises/pool.ts";
export { prometheusText } from "./promises/prometheus.ts";
export { createScheduler } from "./promises/scheduler.ts";
