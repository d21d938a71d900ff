/** Making a pool, for either face. */
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Scope from "effect/Scope";
import { InvalidConfig } from "../errors.ts";
import { close } from "../lifecycle/closing.ts";
import { onIdleProcess } from "../platform/exit.ts";
import { Executor } from "../pool/executor.ts";
import { Parts } from "../pool/parts.ts";
import { Settings } from "../pool/settings.ts";
import type { PoolOptions } from "../pool/types.ts";
import { runWorkers } from "../pool/worker_loop.ts";
import { WorkQueue } from "../queue/work_queue.ts";
import { isTopLevel, KEEP_APART } from "../runner/top_level.ts";
import { kindOf, reference as ThreadFactory } from "../thread/service.ts";
import { validated, Validator } from "../validate.ts";
import { registerMetrics } from "./insight/metrics.ts";
import { watchSlowTasks } from "./insight/slow_tasks.ts";

const queuesInUse = new WeakSet<WorkQueue>();

/** A pool on the provided queue and threads, which lasts as long as the scope. */
export const makeExecutor: (options: PoolOptions) => Effect.Effect<Executor, InvalidConfig, WorkQueue | Scope.Scope> =
  Effect.fnUntraced(function* (options) {
    const queue = yield* WorkQueue, factory = yield* ThreadFactory, context = yield* Effect.context<never>();
    const threads = yield* validated(() => kindOf(factory));
    const settings = yield* validated(() => checkNewPool(options, queue, threads.isElsewhere));
    const parts = new Parts(settings, queue, threads, context), executor = new Executor(parts);
    const untilClosed = (start: () => () => void) => Effect.acquireRelease(Effect.sync(start), Effect.sync);
    yield* untilClosed(() => registerMetrics(executor, context));
    if (settings.slowTask < Infinity) yield* untilClosed(() => watchSlowTasks(executor));
    // Otherwise the children of a pool that is never closed are killed, and run nothing that they have for their exit.
    if (threads.isElsewhere) yield* untilClosed(() => onIdleProcess(() => executor.retireIdle()));
    yield* open(parts, executor);
    return executor;
  });

/** Runs a pool's workers for as long as the scope lasts, and then closes it. */
export function open(parts: Parts, executor: Executor): Effect.Effect<void, never, Scope.Scope> {
  const { settings: { label, closeTimeout }, context } = parts, fibers = Scope.makeUnsafe();
  const force = Effect.sync(() => {
    const { queued, interrupted } = executor.shutdownNow();
    if (queued.length + interrupted === 0) return;
    const dropped = `${queued.length + interrupted} tasks: ${queued.length} queued and ${interrupted} running`;
    parts.telemetry.log(Effect.logWarning(`Closing pool ${label} dropped ${dropped}`));
  });
  const shutdown = Effect.sync(() => executor.shutdown()), terminated = Deferred.await(parts.terminated);
  return Effect.acquireRelease(
    Effect.sync(() => runWorkers(parts, fibers)),
    (_, exit) =>
      Effect.ensuring(close({ context, closeTimeout, shutdown, force, terminated }, exit), Scope.close(fibers, exit)),
  );
}

/** For the options that stand for a pool's services. Throws `InvalidConfig`. */
export function checkLayers(queue: unknown, factory: unknown): void {
  const check = new Validator("create pool");
  if (!Layer.isLayer(queue)) check.refuse("queue", "be a layer, such as WorkQueue.bounded(100)", queue);
  if (!Layer.isLayer(factory)) check.refuse("factory", "be a layer, such as ThreadFactory.inline()", factory);
}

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
