import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { checkLayers } from "./calls/open.ts";
import type { InvalidConfig } from "./errors.ts";
import { countCores } from "./platform/process.ts";
import type { PoolOptions, PoolSettings } from "./pool/types.ts";
import { POOL_OPTIONS } from "./pool/settings.ts";
import { ThreadPool } from "./calls/thread_pool.ts";
import { WorkQueue } from "./queue/work_queue.ts";
import type { SchedulerOptions } from "./scheduler/service.ts";
import { TaskScheduler } from "./scheduler/task_scheduler.ts";
import { validated, Validator } from "./validate.ts";

const CACHED_THREADS_PER_CORE = 8;

/** The options of a ready-made pool. */
export interface Preset extends Omit<PoolOptions, "coreSize"> {
  /** Replaces the preset's queue; built afresh for each pool. */
  readonly queue?: Layer.Layer<WorkQueue, InvalidConfig>;
  /** The kind of thread, such as `ThreadFactory.process()`. Default: the one that is provided, or else `stoppable`. */
  readonly factory?: Layer.Layer<never, InvalidConfig>;
}

/** The ready-made pools. */
export interface Presets {
  /** `size` threads (default: one per core) on an unbounded queue. */
  fixed(size?: number, options?: Preset): Layer.Layer<ThreadPool, InvalidConfig>;
  /** One thread on an unbounded queue, so tasks run one after another, in order. */
  single(options?: Preset): Layer.Layer<ThreadPool, InvalidConfig>;
  /** Core 0, hand-off queue, 60 s keep-alive; at most 8 threads per core, then submitters wait. */
  cached(options?: Preset): Layer.Layer<ThreadPool, InvalidConfig>;
  /** A scheduler, and the `fixed` pool that it runs on. */
  scheduled(size?: number, options?: Preset & SchedulerOptions): Layer.Layer<TaskScheduler | ThreadPool, InvalidConfig>;
}

const warnOfProvidedQueue = Effect.flatMap(
  Effect.serviceOption(WorkQueue),
  (provided) =>
    provided._tag === "None" ? Effect.void : Effect.logWarning(
      "A pool from Executors ignores the WorkQueue that was provided to it. Pass the layer as its 'queue' option.",
    ),
);

const check = new Validator("create pool");
const PRESET_OPTIONS = [...POOL_OPTIONS.filter((name) => name !== "coreSize"), "queue", "factory"];

/** A pool with the user's options and the preset's own `settings`, which may throw `InvalidConfig`. */
function pool(
  options: Preset | undefined,
  defaultQueue: Layer.Layer<WorkQueue>,
  settings: () => PoolSettings,
): Layer.Layer<ThreadPool, InvalidConfig> {
  return Layer.unwrap(validated(() => {
    check.options(options, PRESET_OPTIONS);
    const ownQueue = Layer.provide(defaultQueue, Layer.effectDiscard(warnOfProvidedQueue));
    const { queue = ownQueue, factory = Layer.empty, ...rest } = options ?? {};
    checkLayers(queue, factory);
    return Layer.provide(ThreadPool.layer({ ...rest, ...settings() }), [Layer.fresh(queue), factory]);
  }));
}

/**
 * Layers for the usual kinds of pool, as in Java's `Executors`.
 *
 * @example
 * ```ts
 * import { Executors, WorkQueue } from "@spindle/executor";
 *
 * const perCore = Executors.fixed();
 * const backpressured = Executors.fixed(4, { queue: WorkQueue.bounded(100), rejection: "wait" });
 * ```
 */
export const Executors: Presets = {
  fixed: (size = countCores(), options) =>
    pool(options, WorkQueue.unbounded(), () => ({ coreSize: check.integer("size", size, 1) })),
  single: (options) => Executors.fixed(1, options),
  cached: (options) =>
    pool(options, WorkQueue.synchronous(), () => ({
      coreSize: 0,
      maxSize: options?.maxSize ?? CACHED_THREADS_PER_CORE * countCores(),
      rejection: options?.rejection ?? "wait",
    })),
  scheduled(size, options) {
    const { runDelayedAfterShutdown, continuePeriodicAfterShutdown, ...preset } = options ?? {};
    const scheduler = TaskScheduler.layer({ runDelayedAfterShutdown, continuePeriodicAfterShutdown });
    return Layer.provideMerge(scheduler, Executors.fixed(size, typeof options === "object" ? preset : options));
  },
};
