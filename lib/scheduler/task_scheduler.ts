import * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { TaskRejected } from "../errors.ts";
import { close } from "../pool/closing.ts";
import { fork } from "../pool/fibers.ts";
import { CANCELLED } from "../pool/future.ts";
import type { PoolEvent } from "../pool/stats.ts";
import { coreOf, ThreadPool } from "../pool/thread_pool.ts";
import { Validator } from "../validate.ts";
import { cron, fixedDelay, fixedRate } from "./cadence.ts";
import { type Schedulable, Scheduler } from "./core.ts";
import { scheduleOnce, scheduleSeries } from "./scheduling.ts";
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

const make: TaskSchedulerMakers["make"] = Effect.fnUntraced(function* (options: SchedulerOptions = {}) {
  new Validator("create scheduler").options(options, ["runDelayedAfterShutdown", "continuePeriodicAfterShutdown"]);
  const pool = coreOf(yield* ThreadPool), context = yield* Effect.context<never>();
  const scheduler = new Scheduler(pool, context), { ctl, time } = scheduler;
  const sleeper = fork(context, scheduler.queue.serve(() => scheduler.fireDue()));

  const onPoolEvent = (event: PoolEvent): void => {
    if (event._tag !== "StateChanged" || ctl.hasReached("TIDYING")) return;
    const message = `Cannot run a scheduled task as pool ${pool.label} is shut down`;
    ctl.decide(() => scheduler.shutdown(Exit.fail(new TaskRejected({ reason: "shutdown", message })), () => true));
  };
  pool.listeners.add(onPoolEvent);

  const shutdown = (
    { runDelayedAfterShutdown = true, continuePeriodicAfterShutdown = false }: SchedulerOptions,
  ): number => {
    const now = time.monotonic();
    const drops = (entry: Schedulable): boolean =>
      entry.isPeriodic ? !continuePeriodicAfterShutdown : !runDelayedAfterShutdown && entry.due > now;
    return ctl.decide(() => scheduler.shutdown(CANCELLED, drops));
  };
  const logDropped = (count: number, which: string): void => {
    if (count > 0) pool.log(Effect.logWarning(`Closing the scheduler dropped ${count} ${which}`), context);
  };
  yield* Effect.addFinalizer((exit) =>
    close({
      timers: pool.timers,
      closeTimeout: pool.fixtures.closeTimeout,
      terminated: scheduler.terminated,
      shutdown: () => logDropped(shutdown({ runDelayedAfterShutdown: false }), "tasks that were not yet due"),
      force: () => logDropped(scheduler.shutdownNow().length, "due tasks that had not started"),
    }, exit).pipe(
      Effect.ensuring(Fiber.interrupt(sleeper)),
      Effect.ensuring(Effect.sync(() => pool.listeners.delete(onPoolEvent))),
    )
  );

  // The scheduler's logic does not know the types of tasks, so its futures are cast to the ones they declare.
  return service.of({
    schedule: (task, delay, options) => scheduleOnce(scheduler, task, delay, options) as never,
    scheduleAtFixedRate: (task, options) =>
      scheduleSeries(scheduler, task, options, "stop", (check) => fixedRate(check, time, options)) as never,
    scheduleWithFixedDelay: (task, options) =>
      scheduleSeries(scheduler, task, options, "stop", (check) => fixedDelay(check, time, options)) as never,
    scheduleCron: (task, options) =>
      scheduleSeries(scheduler, task, options, "continue", (check) => cron(check, time, options)) as never,
    size: Effect.sync(() => scheduler.queue.size),
    state: Effect.sync(() => ctl.state),
    shutdown: Effect.sync(() => void shutdown(options)),
    shutdownNow: Effect.sync(() => scheduler.shutdownNow()),
    awaitTermination: Deferred.await(scheduler.terminated),
  });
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
