import { ConfigProvider } from "effect/ConfigProvider";
import * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import type { InvalidConfig } from "../errors.ts";
import { hostRunners } from "../pool/caller.ts";
import { configProviders } from "../pool/context/handler_services.ts";
import type { Executor } from "../pool/executor.ts";
import type { PoolOptions } from "../pool/types.ts";
import type { WorkQueue } from "../queue/work_queue.ts";
import { HostRunner } from "../thread/host_runner.ts";
import { validated } from "../validate.ts";
import { broadcast, invokeAll, invokeAny } from "./bulk.ts";
import { events } from "./events.ts";
import { map } from "./map/pool_map.ts";
import { makeExecutor } from "./open.ts";
import { promisedRun, promisedRuns, streamModule } from "./promised.ts";
import type { PoolOperations } from "./service.ts";
import { run, submit } from "./single.ts";
import { Pacer } from "./stream/pacer.ts";
import { stream } from "./stream/stream.ts";
import * as streams from "./streams.ts";

// The Effect face has these from the start, since a test's Clock would not wait for an import.
hostRunners.give(HostRunner);
configProviders.give(ConfigProvider);
streamModule.give(streams);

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

const make: ThreadPoolMakers["make"] = (options) => Effect.map(makeExecutor(options), serviceOf);

/** The pool's logic does not know the types of tasks, so its results are cast to the ones that the tasks declare. */
export function serviceOf(pool: Executor): ThreadPool {
  const { settings: { name, closeTimeout, interruptGrace }, telemetry, ctl, terminated } = pool.parts;
  const { inputsOf, toStream } = streams, pacer = new Pacer(pool);
  const mapping = (emit: "values" | "exits"): ThreadPool["map"] => (inputs, toTask, options) =>
    toStream(map(pool, toTask, { inputs: inputsOf(inputs), options, emit })) as never;
  const runTask: ThreadPool["run"] = (task, options) => run(pool, task, options) as never;
  promisedRuns.set(runTask, promisedRun(pool));
  return {
    run: runTask,
    submit: (task, options) => submit(pool, task, options, false) as never,
    execute: (task, options) => submit(pool, task, options, true) as never,
    invokeAll: (tasks, options) => invokeAll(pool, tasks, options) as never,
    invokeAny: (tasks, options) => invokeAny(pool, tasks, options) as never,
    map: mapping("values"),
    mapExit: mapping("exits") as never,
    stream: (task, options) => toStream(stream(pool, pacer, task, options)) as never,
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
