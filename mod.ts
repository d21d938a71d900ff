/**
 * Java's `ThreadPoolExecutor` and `ScheduledThreadPoolExecutor` for Deno, as Effect services.
 *
 * @example
 * ```ts
 * import { Effect } from "effect";
 * import { defineTasks, Executors, ThreadPool } from "@spindle/executor";
 *
 * const fib = (n: number): number => n < 2 ? n : fib(n - 1) + fib(n - 2);
 * export const tasks = defineTasks(import.meta, { fib });
 *
 * if (import.meta.main) {
 *   const program = ThreadPool.use((pool) => pool.run(tasks.fib(30)));
 *   console.log(await Effect.runPromise(program.pipe(Effect.provide(Executors.fixed(4))))); // 832040
 * }
 * ```
 *
 * @module
 */
export * from "./lib/task.ts";
export { subtask } from "./lib/subtask.ts";
export * from "./lib/errors.ts";
export { type BrowserOptions, type InlineOptions, type ThreadFactories, ThreadFactory } from "./lib/thread/factory.ts";
export type { ThreadOptions } from "./lib/thread/options.ts";
export type { OutputSource, ProcessOptions } from "./lib/thread/process/process_plan.ts";
export type { Spawn, Spawned, SpawnOptions, ThreadPermissions } from "./lib/platform/threads/spawn.ts";
export * from "./lib/queue/work_queue.ts";
export type { RunState } from "./lib/lifecycle/ctl.ts";
export type { CancelOptions, Future, FutureStatus } from "./lib/lifecycle/future.ts";
export type { SubmitOptions } from "./lib/lifecycle/submission.ts";
export type * from "./lib/pool/types.ts";
export type { Profile, RunningTask, Spread, TaskStats } from "./lib/calls/insight/view.ts";
export type { RangeOptions, ToTask } from "./lib/calls/loops/ranges.ts";
export type { MapOptions } from "./lib/calls/map/mapper.ts";
export type * from "./lib/calls/service.ts";
export { ThreadPool, type ThreadPoolMakers } from "./lib/calls/thread_pool.ts";
export type * from "./lib/scheduler/service.ts";
export * from "./lib/scheduler/task_scheduler.ts";
export * from "./lib/executors.ts";
