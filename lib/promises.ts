/**
 * The pool for plain async code.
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
import { LogToStderr } from "effect/References";
import { availableParallelism } from "node:os";
import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import type { MapOptions } from "./calls/map/mapper.ts";
import { promisedRuns, reasonOf } from "./calls/promised.ts";
import { ThreadPool } from "./calls/thread_pool.ts";
import type { InvalidConfig } from "./errors.ts";
import type { SubmitOptions } from "./lifecycle/submission.ts";
import { POOL_OPTIONS } from "./pool/settings.ts";
import type { PoolOptions, PoolStats } from "./pool/types.ts";
import { WorkQueue } from "./queue/work_queue.ts";
import type { StreamTask, Task } from "./task.ts";
import { optionNames, Validator } from "./validate.ts";

/** A pool's options, with its queue and its kind of thread. `coreSize` defaults to one thread per core. */
export interface PromisePoolOptions extends Partial<PoolOptions> {
  /** Default: `WorkQueue.unbounded()`. */
  readonly queue?: Layer.Layer<WorkQueue, InvalidConfig>;
  /** Default: `ThreadFactory.stoppable()`. */
  readonly factory?: Layer.Layer<never, InvalidConfig>;
}

/**
 * A pool's calls, for plain async code. A failure rejects with what the handler threw or failed with, with the reason
 * of the `signal` that cancelled it, or else with a `PoolError`.
 */
export interface PromiseCalls {
  /** Runs one task. */
  run<A>(task: Task<A, unknown>, options?: SubmitOptions): Promise<A>;
  /** Runs a task for each input. The first failure, or leaving the loop early, cancels the rest. */
  map<In, A>(
    inputs: Iterable<In> | AsyncIterable<In>,
    toTask: (input: In) => Task<A, unknown>,
    options?: MapOptions<In>,
  ): AsyncIterable<A>;
  /** The same, but it goes on after a failure, and pairs each input with its outcome. */
  mapSettled<In, A>(
    inputs: Iterable<In> | AsyncIterable<In>,
    toTask: (input: In) => Task<A, unknown>,
    options?: MapOptions<In>,
  ): AsyncIterable<readonly [In, PromiseSettledResult<A>]>;
  /** The elements of a task whose handler is a generator or returns a Stream. */
  stream<A>(task: StreamTask<A, unknown>, options?: SubmitOptions): AsyncIterable<A>;
  /** Runs a task once on each thread. */
  broadcast<A>(task: Task<A, unknown>, options?: SubmitOptions): Promise<Array<A>>;
  /** The pool's figures. */
  stats(): PoolStats;
}

/** A pool that its maker closes. */
export interface PromisePool extends PromiseCalls, AsyncDisposable {
  /** Finishes what was accepted, as disposing does. */
  close(): Promise<void>;
  /** Cancels what is queued, interrupts what is running, and waits for the threads to end. */
  closeNow(): Promise<void>;
}

const check = new Validator("create pool");
const OPTIONS = [
  ...POOL_OPTIONS,
  ...optionNames<Omit<PromisePoolOptions, keyof PoolOptions>>({ queue: true, factory: true }),
];

/** A program's output may be piped into another. */
const TO_STDERR = Context.make(LogToStderr, true);

/** Makes a pool. Its threads start with its first tasks. Throws `InvalidConfig`. */
export function createPool(options: PromisePoolOptions = {}): PromisePool {
  check.options(options, OPTIONS);
  const { queue = WorkQueue.unbounded(), factory = Layer.empty, ...settings } = options;
  if (!Layer.isLayer(queue)) check.refuse("queue", "be a layer, such as WorkQueue.bounded(100)", queue);
  if (!Layer.isLayer(factory)) check.refuse("factory", "be a layer, such as ThreadFactory.inline()", factory);
  const maxSize = check.limit("maxSize", settings.maxSize ?? Infinity, 1);
  const coreSize = settings.coreSize ?? Math.min(availableParallelism(), maxSize), scope = Scope.makeUnsafe();
  const layer = ThreadPool.layer({ ...settings, coreSize }).pipe(Layer.provide(queue), Layer.provide(factory));
  const building = Effect.runForkWith(TO_STDERR)(Layer.buildWithScope(layer, scope)), built = building.pollUnsafe();
  if (built === undefined) {
    building.interruptUnsafe();
    return check.refuse("queue", "be, like 'factory', a layer that is built without waiting", queue);
  }
  if (Exit.isFailure(built)) throw Cause.squash(built.cause);

  const pool = Context.get(built.value, ThreadPool);
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => closed ??= Effect.runPromise(Scope.close(scope, Exit.void));
  const closeNow = (): Promise<void> => Effect.runPromise(pool.shutdownNow).then(close);
  return { ...promisesOf(pool), close, closeNow, [Symbol.asyncDispose]: close };
}

/** The same calls on a pool that an Effect program owns. Its tasks log with the services that the pool was made with. */
export function promisesOf(pool: ThreadPool): PromiseCalls {
  const own = promisedRuns.get(pool.run), context = own?.context ?? Context.empty();
  const toPromise = async <A>(effect: Effect.Effect<A, unknown>, options?: { signal?: AbortSignal }): Promise<A> => {
    const exit = await Effect.runPromiseExitWith(context)(effect);
    if (Exit.isSuccess(exit)) return exit.value;
    throw reasonOf(exit.cause, options?.signal);
  };
  const toIterable = <A>(stream: Stream.Stream<A, unknown>, options?: { signal?: AbortSignal }): AsyncIterable<A> =>
    Stream.toAsyncIterableWith(
      Stream.catchCause(stream, (cause) => Stream.fail(reasonOf(cause, options?.signal))),
      context,
    );
  return {
    run: own?.run as PromiseCalls["run"] ?? ((task, options) => toPromise(pool.run(task, options), options)),
    map: (inputs, toTask, options) => toIterable(pool.map(sourceOf(inputs), toTask, options), options),
    mapSettled: (inputs, toTask, options) =>
      toIterable(
        Stream.map(pool.mapExit(sourceOf(inputs), toTask, options), ([input, exit]) => [
          input,
          Exit.isSuccess(exit)
            ? { status: "fulfilled", value: exit.value }
            : { status: "rejected", reason: reasonOf(exit.cause, options?.signal) },
        ]),
        options,
      ),
    stream: (task, options) => toIterable(pool.stream(task, options), options),
    broadcast: (task, options) => toPromise(pool.broadcast(task, options), options),
    stats: () => Effect.runSync(pool.stats),
  };
}

function sourceOf<In>(inputs: Iterable<In> | AsyncIterable<In>): Iterable<In> | Stream.Stream<In, unknown> {
  const isAsync = Symbol.asyncIterator in Object(inputs);
  return isAsync ? Stream.fromAsyncIterable(inputs as AsyncIterable<In>, (error) => error) : inputs as Iterable<In>;
}
