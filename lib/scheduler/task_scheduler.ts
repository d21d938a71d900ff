import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { ThreadPool } from "../calls/thread_pool.ts";
import { openScheduler } from "./open.ts";
import type { SchedulerOperations, SchedulerOptions } from "./service.ts";

/** Runs tasks on a pool after a delay, or again and again: Java's `ScheduledThreadPoolExecutor`. */
export interface TaskScheduler extends SchedulerOperations {}

/** The ways to make a scheduler. */
export interface TaskSchedulerMakers {
  /** A scheduler that lasts as long as the scope. Closing the scope cancels what is not yet due. */
  make(options?: SchedulerOptions): Effect.Effect<TaskScheduler, never, ThreadPool | Scope.Scope>;
  /** The same as a layer. */
  layer(options?: SchedulerOptions): Layer.Layer<TaskScheduler, never, ThreadPool>;
}

const service = Context.Service<TaskScheduler>("@spindle/executor/TaskScheduler");

const make: TaskSchedulerMakers["make"] = (options) =>
  ThreadPool.use((pool) => {
    const submit: ThreadPool["submit"] = (task, options) => pool.submit(task, options);
    return openScheduler({ submit, config: pool.config, events: Stream.toPull(pool.events) }, options);
  });

/**
 * The service that runs tasks later, on a `ThreadPool`.
 *
 * @example
 * ```ts
 * import { Effect } from "effect";
 * import { defineTasks, Executors, TaskScheduler } from "@spindle/executor";
 *
 * export const tasks = defineTasks(import.meta, { greet: (name: string) => `Hello, ${name}` });
 *
 * const program = Effect.gen(function* () {
 *   const scheduler = yield* TaskScheduler;
 *   const future = yield* scheduler.schedule(tasks.greet("world"), "2 seconds");
 *   return yield* future.await;
 * }).pipe(Effect.provide(Executors.scheduled(2)));
 * ```
 */
export const TaskScheduler: Context.Service<TaskScheduler, TaskScheduler> & TaskSchedulerMakers = Object.assign(
  service,
  { make, layer: (options) => Layer.effect(service, make(options)) } satisfies TaskSchedulerMakers,
);
