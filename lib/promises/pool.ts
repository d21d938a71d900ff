import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Scope from "effect/Scope";
import { withCallers } from "../calls/insight/callers.ts";
import { PlainTracer } from "../calls/insight/spans.ts";
import { fromAsyncIterable, PullIterator } from "../calls/iterables.ts";
import type { Inputs } from "../calls/map/source.ts";
import { checkLayers, makeExecutor } from "../calls/open.ts";
import { type Operations, operationsOf } from "../calls/operations.ts";
import { type PromisedRun, promisedRun, promisedRuns, reasonOf, streamModule } from "../calls/promised.ts";
import type { Pulled } from "../calls/pulled.ts";
import type { ThreadPool } from "../calls/thread_pool.ts";
import { type EffectPart, watchUses } from "../codec/built_in.ts";
import { loadEffect } from "../codec/load_effect.ts";
import { AllTasksFailed, TaskCancelled } from "../errors.ts";
import type { TaskExit } from "../lifecycle/future.ts";
import { loaded } from "../platform/effect/fibers.ts";
import { countCores } from "../platform/process.ts";
import { POOL_OPTIONS } from "../pool/settings.ts";
import type { PoolOptions } from "../pool/types.ts";
import { WorkQueue } from "../queue/work_queue.ts";
import type { Task } from "../task.ts";
import { optionNames, Validator } from "../validate.ts";
import { hooksOf, loggingTo, policyOf } from "./options.ts";
import { FutureHandle, type Signalled, toPromise, toSettled, toValue } from "./outcomes.ts";
import type { PromiseCalls, PromisePool, PromisePoolOptions } from "./types.ts";

const check = new Validator("create pool");
const OPTIONS = [
  ...POOL_OPTIONS,
  ...optionNames<Omit<PromisePoolOptions, keyof PoolOptions>>({
    queue: true,
    factory: true,
    logger: true,
    tracer: true,
  }),
];

/** What is behind each pool's calls, by its `submit`. */
export const pools: WeakMap<object, { readonly pool: Operations; readonly context: Context.Context<never> }> =
  new WeakMap();

/** Makes a pool. Its threads start with its first tasks. Throws `InvalidConfig`. */
export function createPool(options: PromisePoolOptions = {}): PromisePool {
  check.options(options, OPTIONS);
  const { queue = WorkQueue.unbounded(), factory = Layer.empty, logger, tracer, ...given } = options;
  checkLayers(queue, factory);
  if (tracer !== undefined && typeof tracer?.startSpan !== "function") {
    check.refuse("tracer", `be one of OpenTelemetry's, such as trace.getTracer("spindle")`, tracer);
  }
  const maxSize = check.limit("maxSize", given.maxSize ?? Infinity, 1), scope = Scope.makeUnsafe();
  const coreSize = given.coreSize ?? Math.min(countCores(), maxSize);
  const settings = { ...given, ...hooksOf(given), coreSize } as PoolOptions;
  const making = Effect.flatMap(
    Layer.buildWithScope(Layer.provideMerge(queue, factory), scope),
    (services) => Scope.provide(Effect.provideContext(makeExecutor(settings), services), scope),
  );
  const building = Effect.runForkWith(Context.add(loggingTo(logger), PlainTracer, tracer))(making),
    built = building.pollUnsafe();
  if (built === undefined) {
    building.interruptUnsafe();
    return check.refuse("queue", "be, like 'factory', a layer that is built without waiting", queue);
  }
  if (Exit.isFailure(built)) throw Cause.squash(built.cause);

  watchUses(prepareToRead);
  const calls = callsOf(operationsOf(built.value), promisedRun(built.value));
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => closed ??= Effect.runPromise(Scope.close(scope, Exit.void));
  const closeNow = (): Promise<Array<Task>> => {
    const queued = calls.shutdownNow();
    return close().then(() => queued);
  };
  return { ...calls, close, closeNow, [Symbol.asyncDispose]: close };
}

/** The same calls on a pool that an Effect program owns. Its tasks log with the services that the pool was made with. */
export function promisesOf(pool: ThreadPool): PromiseCalls {
  const own = promisedRuns.get(pool.run), context = own?.context ?? Context.empty(), streams = loaded(streamModule);
  // A wrapper's operations may be inherited.
  const operations: Operations = Object.setPrototypeOf(
    {
      map: (toTask, { inputs, options, emit }) =>
        Effect.flatMap(streams, ({ toPulled, toStream }) => {
          const source = "pulled" in inputs ? toStream(inputs.pulled) : inputs.iterable;
          return toPulled<unknown, never>(
            pool[emit === "values" ? "map" : "mapExit"](source, toTask, options) as never,
          );
        }),
      stream: (task, options) => Effect.flatMap(streams, ({ toPulled }) => toPulled(pool.stream(task, options))),
      events: Effect.flatMap(streams, ({ toPulled }) => toPulled(pool.events)),
    } satisfies Partial<Operations>,
    pool,
  );
  const run: PromisedRun["run"] = (task, options) => toPromise(pool.run(task as Task, options), context, options);
  return callsOf(operations, own ?? { context, run });
}

/** The pool's logic does not know the types of tasks, so its results are cast to the ones that the tasks declare. */
function callsOf(pool: Operations, { context, run }: PromisedRun): PromiseCalls {
  const toIterable = (pulled: Pulled, options?: Signalled): AsyncIterable<never> => ({
    [Symbol.asyncIterator]: () =>
      new PullIterator(
        pulled as Pulled<never>,
        context,
        (cause) => withCallers(reasonOf(cause, options?.signal), options?.signal),
      ),
  });
  const calls: PromiseCalls = {
    run: run as PromiseCalls["run"],
    async submit(task, options) {
      const future = await toPromise(pool.submit(task, options), context, options);
      const stopped = (how?: { readonly hurry?: boolean }): Promise<void> =>
        toPromise(future.stopped?.(how) ?? Effect.asVoid(Effect.exit(future.await)), context);
      return Object.assign(new FutureHandle(future, context, options, task.name), { stopped });
    },
    execute: (task, options) => toPromise(pool.execute(task, options), context, options),
    async invokeAll(tasks, options) {
      const exits = await toPromise(pool.invokeAll(tasks as Iterable<Task>, options), context);
      return exits.map((exit) => toSettled(exit, options)) as never;
    },
    invokeAny: (tasks, options) =>
      toPromise(Effect.mapError(pool.invokeAny(tasks, options), (error) => unwrapAll(error, options)), context),
    map: (inputs, toTask, options) =>
      toIterable(pool.map(toTask, { inputs: inputsOf(inputs), options, emit: "values" }), options),
    mapSettled(inputs, toTask, options) {
      const exits = pool.map(toTask, { inputs: inputsOf(inputs), options, emit: "exits" });
      const settle = Effect.map((chunk: ReadonlyArray<[unknown, TaskExit]>) =>
        chunk.map(([input, exit]) => [input, toSettled(exit, options)])
      );
      return toIterable(Effect.map(exits as Pulled<[unknown, TaskExit]>, settle) as unknown as Pulled, options);
    },
    stream: (task, options) => toIterable(pool.stream(task, options), options),
    broadcast: (task, options) => toPromise(pool.broadcast(task, options), context, options),
    forRange: (length, toTask, options) => toPromise(pool.forRange(length, toTask, options), context, options),
    reduceRange: (length, toTask, combine, initial, options) =>
      toPromise(pool.reduceRange(length, toTask, combine, initial, options), context, options),
    reconfigure: (changes) =>
      toValue(
        pool.reconfigure(
          changes?.rejection ? { ...changes, rejection: policyOf(changes.rejection) } : changes as never,
        ),
      ),
    prestartCoreThread: () => toPromise(pool.prestartCoreThread, context),
    prestartAllCoreThreads: () => toPromise(pool.prestartAllCoreThreads, context),
    config: pool.config,
    stats: () => toValue(pool.stats),
    queued: () => [...toValue(pool.queued)],
    running: () => toValue(pool.running),
    taskStats: () => toValue(pool.taskStats),
    profile: (duration) => toPromise(pool.profile(duration), context),
    events: () => toIterable(pool.events),
    shutdown: () => toValue(pool.shutdown),
    shutdownNow: () => [...toValue(pool.shutdownNow)],
    awaitTermination: () => toPromise(pool.awaitTermination, context),
  };
  pools.set(calls.submit, { pool, context });
  return calls;
}

/** `queued` and `shutdownNow` rebuild inputs. If this fails, reading such an input says what is missing. */
function prepareToRead(part: EffectPart): void {
  loadEffect(part).catch(() => {});
}

function inputsOf<In>(inputs: Iterable<In> | AsyncIterable<In>): Inputs<In> {
  const isAsync = Symbol.asyncIterator in Object(inputs);
  return isAsync ? { pulled: fromAsyncIterable(inputs as AsyncIterable<In>) } : { iterable: inputs as Iterable<In> };
}

function unwrapAll({ message, errors }: AllTasksFailed<unknown>, options: Signalled): unknown {
  if (options?.signal?.aborted && errors.some((error) => error instanceof TaskCancelled)) return options.signal.reason;
  return new AllTasksFailed({ message, errors: errors.map((error) => reasonOf(Cause.fail(error), undefined)) });
}
