import * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Scope from "effect/Scope";
import { InvalidConfig } from "../errors.ts";
import { WorkQueue } from "../queue/work_queue.ts";
import { ThreadFactory } from "../thread/factory.ts";
import { isTopLevel } from "../thread/top_level.ts";
import { validated, Validator } from "../validate.ts";
import { broadcast, invokeAll, invokeAny } from "./bulk.ts";
import { close } from "./closing.ts";
import { Pool } from "./core.ts";
import { events } from "./events.ts";
import { map } from "./map/pool_map.ts";
import { registerMetrics } from "./metrics.ts";
import type { PoolOptions } from "./options.ts";
import { currentStats, readAllReports } from "./reports.ts";
import { prestart, reconfigure, warnIfMaxIsUnreachable } from "./resizing.ts";
import { review } from "./review.ts";
import type { PoolOperations } from "./service.ts";
import { checkFixtures, checkSettings } from "./settings.ts";
import { run, submit } from "./single.ts";
import { stream } from "./stream.ts";
import { shutdown, shutdownNow } from "./termination.ts";
import { launchWorker } from "./worker_loop.ts";

/** A pool of threads: Java's `ThreadPoolExecutor`. */
export interface ThreadPool extends PoolOperations {}

/** The ways to make a pool. */
export interface ThreadPoolMakers {
  /** A pool that lasts as long as the scope. Closing the scope waits for the tasks that it accepted. */
  make(options: PoolOptions): Effect.Effect<ThreadPool, InvalidConfig, WorkQueue | Scope.Scope>;
  /** The same as a layer. */
  layer(options: PoolOptions): Layer.Layer<ThreadPool, InvalidConfig, WorkQueue>;
}

const service = Context.Service<ThreadPool>("@spindle/executor/ThreadPool");
const queuesInUse = new WeakSet<WorkQueue>();
const CORE = Symbol("core");

const make: ThreadPoolMakers["make"] = Effect.fnUntraced(function* (options: PoolOptions) {
  const queue = yield* WorkQueue, factory = yield* ThreadFactory, context = yield* Effect.context<never>();
  const fibers = yield* Scope.make();
  const pool = yield* validated(() => {
    if (isTopLevel()) {
      const message = "Cannot create pool from the top level of a task module, as every thread would do the " +
        "same. Put the program behind 'if (import.meta.main)', or move the tasks to a file of their own.";
      throw new InvalidConfig({ message });
    }
    const check = new Validator("create pool");
    const settings = checkSettings(check, options), fixtures = checkFixtures(check, options);
    if (queuesInUse.has(queue)) {
      const message = "Cannot create pool as its WorkQueue belongs to another pool. A layer that is used twice is " +
        "built once, so make the queue's layer anew for each pool, or wrap it in Layer.fresh.";
      throw new InvalidConfig({ message });
    }
    queuesInUse.add(queue);
    const launch = (pool: Pool, name: string, id: number) => launchWorker(pool, fibers, name, id);
    return new Pool({ settings, fixtures, queue, factory, context, review, launch });
  });
  warnIfMaxIsUnreachable(pool);
  yield* registerMetrics(pool);
  yield* Effect.addFinalizer((exit) =>
    close({
      timers: pool.timers,
      closeTimeout: pool.fixtures.closeTimeout,
      terminated: pool.terminated,
      shutdown: () => pool.ctl.decide(() => shutdown(pool)),
      force: () => pool.ctl.decide(() => dropAll(pool)),
    }, exit).pipe(Effect.ensuring(Scope.close(fibers, exit)))
  );
  return serviceOf(pool);
});

function dropAll(pool: Pool): void {
  const { queued, interrupted } = shutdownNow(pool);
  if (queued.length + interrupted === 0) return;
  const dropped = `${queued.length + interrupted} tasks: ${queued.length} queued and ${interrupted} running`;
  pool.log(Effect.logWarning(`Closing pool ${pool.label} dropped ${dropped}`));
}

/** The pool's logic does not know the types of tasks, so its results are cast to the ones that the tasks declare. */
function serviceOf(pool: Pool): ThreadPool {
  const decide = <A>(decision: () => A): Effect.Effect<A> => Effect.sync(() => pool.ctl.decide(decision));
  const operations: ThreadPool = {
    run: (task, options) => run(pool, task, options) as never,
    submit: (task, options) => submit(pool, task, options, false) as never,
    execute: (task, options) => Effect.asVoid(submit(pool, task, options, true)) as never,
    invokeAll: (tasks, options) => invokeAll(pool, tasks, options) as never,
    invokeAny: (tasks, options) => invokeAny(pool, tasks, options) as never,
    map: (inputs, toTask, options) => map(pool, toTask, { inputs, options, emit: "values" }) as never,
    mapExit: (inputs, toTask, options) => map(pool, toTask, { inputs, options, emit: "exits" }) as never,
    stream: (task, options) => stream(pool, task, options) as never,
    broadcast: (task) => broadcast(pool, task) as never,
    reconfigure: (changes) => validated(() => pool.ctl.decide(() => reconfigure(pool, changes))),
    prestartCoreThread: Effect.map(prestart(pool, 1), (started) => started > 0),
    prestartAllCoreThreads: prestart(pool, Infinity),
    stats: Effect.sync(() => currentStats(pool)),
    queued: decide(() => {
      readAllReports(pool);
      return pool.backlog.jobs().map((job) => job.asSubmitted());
    }),
    events: events(pool),
    shutdown: decide(() => shutdown(pool)),
    shutdownNow: decide(() => shutdownNow(pool).queued),
    awaitTermination: Deferred.await(pool.terminated),
  };
  return Object.assign(operations, { [CORE]: pool });
}

/** The state behind a pool, for the scheduler. */
export function coreOf(pool: ThreadPool): Pool {
  if (CORE in pool) return pool[CORE] as Pool;
  throw new TypeError("Cannot use this ThreadPool as it was not made by 'ThreadPool.make' or one of its layers");
}

/**
 * The service that runs tasks on threads. {@linkcode Executors} has ready-made layers.
 *
 * @example
 * ```ts
 * import { Effect, Layer } from "effect";
 * import { defineTasks, ThreadPool, WorkQueue } from "@spindle/executor";
 *
 * export const tasks = defineTasks(import.meta, { square: (n: number) => n * n });
 *
 * const layer = ThreadPool.layer({ coreSize: 2, maxSize: 4, rejection: "wait" }).pipe(
 *   Layer.provide(WorkQueue.bounded(100)),
 * );
 * const program = ThreadPool.use((pool) => pool.run(tasks.square(12))).pipe(Effect.provide(layer));
 * ```
 */
export const ThreadPool: Context.Service<ThreadPool, ThreadPool> & ThreadPoolMakers = Object.assign(
  service,
  { make, layer: (options) => Layer.effect(service, make(options)) } satisfies ThreadPoolMakers,
);
