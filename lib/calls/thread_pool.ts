import * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Scope from "effect/Scope";
import { ParentSpan } from "effect/Tracer";
import { InvalidConfig } from "../errors.ts";
import { close } from "../lifecycle/closing.ts";
import { Executor } from "../pool/executor.ts";
import { Parts } from "../pool/parts.ts";
import { Settings } from "../pool/settings.ts";
import type { PoolOptions } from "../pool/types.ts";
import { runWorkers } from "../pool/worker_loop.ts";
import { WorkQueue } from "../queue/work_queue.ts";
import { isTopLevel, KEEP_APART } from "../runner/top_level.ts";
import { kindOf, ThreadFactory } from "../thread/factory.ts";
import { validated } from "../validate.ts";
import { broadcast, invokeAll, invokeAny } from "./bulk.ts";
import { events } from "./events.ts";
import { map } from "./map/pool_map.ts";
import { registerMetrics } from "./metrics.ts";
import { promisedRun, promisedRuns } from "./promised.ts";
import type { PoolOperations } from "./service.ts";
import { run, submit } from "./single.ts";
import { Pacer } from "./stream/pacer.ts";
import { stream } from "./stream/stream.ts";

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

const make: ThreadPoolMakers["make"] = Effect.fnUntraced(function* (options: PoolOptions) {
  const queue = yield* WorkQueue, threads = kindOf(yield* ThreadFactory), context = yield* Effect.context<never>();
  const settings = yield* validated(() => checkNewPool(options, queue, threads.isElsewhere));
  const parts = new Parts(settings, queue, threads, context), executor = new Executor(parts);
  yield* registerMetrics(() => executor.stats(), parts.telemetry);
  return yield* open(parts, executor);
});

/** Runs a pool for as long as the scope lasts. */
export const open: (parts: Parts, executor: Executor) => Effect.Effect<ThreadPool, never, Scope.Scope> = Effect
  .fnUntraced(function* (parts, executor) {
    const { settings, context } = parts, fibers = yield* Scope.make(), pool = serviceOf(parts, executor);
    const force = Effect.sync(() => {
      const { queued, interrupted } = executor.shutdownNow();
      if (queued.length + interrupted === 0) return;
      const dropped = `${queued.length + interrupted} tasks: ${queued.length} queued and ${interrupted} running`;
      parts.telemetry.log(Effect.logWarning(`Closing pool ${settings.label} dropped ${dropped}`));
    });
    const { closeTimeout } = settings, { shutdown, awaitTermination: terminated } = pool;
    yield* Effect.acquireRelease(
      Effect.sync(() => runWorkers(parts, fibers)),
      (_, exit) =>
        Effect.ensuring(close({ context, closeTimeout, shutdown, force, terminated }, exit), Scope.close(fibers, exit)),
    );
    return pool;
  });

function checkNewPool(options: PoolOptions, queue: WorkQueue, isElsewhere?: boolean): Settings {
  if (isTopLevel()) {
    const message = "Cannot create pool from the top level of a module that a pool's thread has loaded, as every " +
      `thread would do the same. Only a handler, or what it starts, may. ${KEEP_APART}`;
    throw new InvalidConfig({ message });
  }
  const settings = new Settings(options, isElsewhere);
  if (queuesInUse.has(queue)) {
    const message = "Cannot create pool as its WorkQueue belongs to another pool. A layer that is used twice is " +
      "built once, so make the queue's layer anew for each pool, or wrap it in Layer.fresh.";
    throw new InvalidConfig({ message });
  }
  queuesInUse.add(queue);
  return settings;
}

/** The pool's logic does not know the types of tasks, so its results are cast to the ones that the tasks declare. */
function serviceOf({ settings, telemetry, ctl, context, terminated }: Parts, pool: Executor): ThreadPool {
  const { name, closeTimeout, interruptGrace } = settings, pacer = new Pacer(pool);
  const runTask: ThreadPool["run"] = (task, options) => run(pool, task, options) as never;
  // The span in which the pool was made is no parent of its tasks.
  promisedRuns.set(runTask, promisedRun(pool, Context.omit(ParentSpan)(context)));
  return {
    run: runTask,
    submit: (task, options) => submit(pool, task, options, false) as never,
    execute: (task, options) => submit(pool, task, options, true) as never,
    invokeAll: (tasks, options) => invokeAll(pool, tasks, options) as never,
    invokeAny: (tasks, options) => invokeAny(pool, tasks, options) as never,
    map: (inputs, toTask, options) => map(pool, toTask, { inputs, options, emit: "values" }) as never,
    mapExit: (inputs, toTask, options) => map(pool, toTask, { inputs, options, emit: "exits" }) as never,
    stream: (task, options) => stream(pool, pacer, task, options) as never,
    broadcast: (task, options) => broadcast(pool, task, options) as never,
    reconfigure: (changes) => validated(() => pool.reconfigure(changes)),
    prestartCoreThread: Effect.map(Effect.suspend(() => pool.prestart(1)), (started) => started > 0),
    prestartAllCoreThreads: Effect.suspend(() => pool.prestart(Infinity)),
    config: { name, closeTimeout, interruptGrace },
    stats: Effect.sync(() => pool.stats()),
    queued: Effect.sync(() => pool.queued()),
    events: events(telemetry, ctl),
    shutdown: Effect.sync(() => pool.shutdown()),
    shutdownNow: Effect.sync(() => pool.shutdownNow().queued),
    awaitTermination: Deferred.await(terminated),
  };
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
