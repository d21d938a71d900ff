import { ConfigProvider } from "effect/ConfigProvider";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import type { InvalidConfig } from "../errors.ts";
import { hostRunners } from "../pool/caller.ts";
import { configProviders } from "../pool/context/handler_services.ts";
import type { Executor } from "../pool/executor.ts";
import type { PoolOptions } from "../pool/types.ts";
import type { WorkQueue } from "../queue/work_queue.ts";
import { inlineModule } from "../thread/factory.ts";
import { HostRunner } from "../thread/host_runner.ts";
import * as inline from "../thread/inline_thread.ts";
import { makeExecutor } from "./open.ts";
import { operationsOf } from "./operations.ts";
import { promisedRun, promisedRuns, streamModule } from "./promised.ts";
import type { PoolOperations } from "./service.ts";
import * as streams from "./streams.ts";

// The Effect face has these from the start, since a test's Clock would not wait for an import.
hostRunners.give(HostRunner);
configProviders.give(ConfigProvider);
inlineModule.give(inline);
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

/** The Effect face of a pool. */
export function serviceOf(pool: Executor): ThreadPool {
  const { map, stream, events, ...same } = operationsOf(pool), { inputsOf, toStream } = streams;
  const mapping = (emit: "values" | "exits"): ThreadPool["map"] => (inputs, toTask, options) =>
    toStream(map(toTask, { inputs: inputsOf(inputs), options, emit })) as never;
  promisedRuns.set(same.run, promisedRun(pool));
  return {
    ...same,
    map: mapping("values"),
    mapExit: mapping("exits") as never,
    stream: (task, options) => toStream(stream(task, options)) as never,
    events: toStream(events) as ThreadPool["events"],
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
