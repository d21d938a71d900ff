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
import { broadcast } from "./calls/bulk.ts";
import { fromAsyncIterable, PullIterator } from "./calls/iterables.ts";
import type { MapOptions } from "./calls/map/mapper.ts";
import { map } from "./calls/map/pool_map.ts";
import type { Inputs } from "./calls/map/source.ts";
import { makeExecutor } from "./calls/open.ts";
import { type PromisedRun, promisedRun, promisedRuns, reasonOf, streamModule } from "./calls/promised.ts";
import type { Pulled } from "./calls/pulled.ts";
import { Pacer } from "./calls/stream/pacer.ts";
import { stream } from "./calls/stream/stream.ts";
import type { ThreadPool } from "./calls/thread_pool.ts";
import type { InvalidConfig } from "./errors.ts";
import type { SubmitOptions } from "./lifecycle/submission.ts";
import { loaded } from "./platform/effect/fibers.ts";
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
  const making = Effect.flatMap(
    Layer.buildWithScope(Layer.provideMerge(queue, factory), scope),
    (services) => Scope.provide(Effect.provideContext(makeExecutor({ ...settings, coreSize }), services), scope),
  );
  const building = Effect.runForkWith(TO_STDERR)(making), built = building.pollUnsafe();
  if (built === undefined) {
    building.interruptUnsafe();
    return check.refuse("queue", "be, like 'factory', a layer that is built without waiting", queue);
  }
  if (Exit.isFailure(built)) throw Cause.squash(built.cause);

  const pool = built.value, pacer = new Pacer(pool);
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => closed ??= Effect.runPromise(Scope.close(scope, Exit.void));
  const closeNow = (): Promise<void> => (pool.shutdownNow(), close());
  const calls = callsOf({
    ...promisedRun(pool),
    map: (emit, inputs, toTask, options) => map(pool, toTask, { inputs, options, emit }),
    stream: (task, options) => stream(pool, pacer, task, options),
    broadcast: (task, options) => broadcast(pool, task, options),
    stats: () => pool.stats(),
  });
  return { ...calls, close, closeNow, [Symbol.asyncDispose]: close };
}

/** The same calls on a pool that an Effect program owns. Its tasks log with the services that the pool was made with. */
export function promisesOf(pool: ThreadPool): PromiseCalls {
  const own = promisedRuns.get(pool.run), context = own?.context ?? Context.empty();
  return callsOf({
    context,
    run: own?.run ?? ((task, options) => toPromise(pool.run(task as Task, options), context, options)),
    map: (emit, inputs, toTask, options) =>
      Effect.flatMap(loaded(streamModule), ({ toPulled, toStream }) => {
        const source = "pulled" in inputs ? toStream(inputs.pulled) : inputs.iterable;
        return toPulled<unknown, never>(pool[emit === "values" ? "map" : "mapExit"](source, toTask, options));
      }),
    stream: (task, options) => Effect.flatMap(loaded(streamModule), (it) => it.toPulled(pool.stream(task, options))),
    broadcast: (task, options) => pool.broadcast(task, options),
    stats: () => Effect.runSync(pool.stats),
  });
}

/** A pool's calls, before their Effects become promises and their pulls async iterables. */
interface Calls extends PromisedRun {
  map<In>(emit: "values" | "exits", inputs: Inputs<In>, toTask: (input: In) => Task, options?: MapOptions<In>): Pulled;
  stream(task: StreamTask, options?: SubmitOptions): Pulled;
  broadcast(task: Task, options?: SubmitOptions): Effect.Effect<unknown, unknown>;
  stats(): PoolStats;
}

type Signalled = { readonly signal?: AbortSignal } | undefined;

/** The pool's logic does not know the types of tasks, so its results are cast to the ones that the tasks declare. */
function callsOf({ context, run, map, stream, broadcast, stats }: Calls): PromiseCalls {
  const toIterable = (pulled: Pulled, options: Signalled): AsyncIterable<never> => ({
    [Symbol.asyncIterator]: () =>
      new PullIterator(pulled as Pulled<never>, context, (cause) => reasonOf(cause, options?.signal)),
  });
  return {
    run: run as PromiseCalls["run"],
    map: (inputs, toTask, options) => toIterable(map("values", inputsOf(inputs), toTask, options), options),
    mapSettled(inputs, toTask, options) {
      const exits = map("exits", inputsOf(inputs), toTask, options) as Pulled<[unknown, Exit.Exit<unknown, unknown>]>;
      const settle = Effect.map((chunk: ReadonlyArray<[unknown, Exit.Exit<unknown, unknown>]>) =>
        chunk.map(([input, exit]) => [input, toSettled(exit, options)])
      );
      return toIterable(Effect.map(exits, settle) as unknown as Pulled, options);
    },
    stream: (task, options) => toIterable(stream(task, options), options),
    broadcast: (task, options) => toPromise(broadcast(task, options), context, options) as never,
    stats,
  };
}

function inputsOf<In>(inputs: Iterable<In> | AsyncIterable<In>): Inputs<In> {
  const isAsync = Symbol.asyncIterator in Object(inputs);
  return isAsync ? { pulled: fromAsyncIterable(inputs as AsyncIterable<In>) } : { iterable: inputs as Iterable<In> };
}

function toSettled(exit: Exit.Exit<unknown, unknown>, options: Signalled): PromiseSettledResult<unknown> {
  if (Exit.isSuccess(exit)) return { status: "fulfilled", value: exit.value };
  return { status: "rejected", reason: reasonOf(exit.cause, options?.signal) };
}

async function toPromise<A>(
  effect: Effect.Effect<A, unknown>,
  context: Context.Context<never>,
  options: Signalled,
): Promise<A> {
  const exit = await Effect.runPromiseExitWith(context)(effect);
  if (Exit.isSuccess(exit)) return exit.value;
  throw reasonOf(exit.cause, options?.signal);
}
