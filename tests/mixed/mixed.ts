// Hundreds of fibers make every kind of call, with limits and cancels, for as long as a timer takes to tick.
import { assert, assertEquals } from "@std/assert";
import { Cause, Effect, Exit, Layer, Logger, Stream } from "effect";
import { Executors, type Future, type Preset, type SubmitOptions, TaskScheduler, ThreadPool } from "@spindle/executor";
import { range } from "../support/harness.ts";
import { Random } from "../support/random.ts";
import { type Input, tasks } from "./tasks.ts";

const FIBERS = 300, TICKS = 400, MOST_TASKS = 8_000_000;
/**
 * The most tasks that may end between two ticks of a 1 ms timer. It is a count and not a time, so that a busy
 * machine cannot break it: even the quickest call needs over 10 ms for so many.
 */
const MOST_PER_TICK = 25_000;

type Ending = Exit.Exit<unknown, unknown>;

/** Gives how many tasks ended in each way. With `only`, all fibers loop over that call, without limits. */
export function mixCalls(seed: number, preset: Preset, factory: Layer.Layer<never>, only?: string) {
  const tally = new Uint8Array(new SharedArrayBuffer(MOST_TASKS)), random = new Random(seed);
  const mustNotRun: Array<number> = [], ends: Record<string, number> = {};
  let next = 0, ticks = 0, sinceTick = 0;

  const input = (): Input => {
    if (only !== undefined) return { id: next++, waits: false };
    return { id: next++, waits: random.chance(0.002), ...random.chance(0.002) && { ballast: new Uint8Array(260_000) } };
  };
  const inputs = (most: number) => range(1 + random.below(most)).map(input);
  const limit = (chance: number) => only === undefined && random.chance(chance) ? random.below(6) : undefined;

  function check({ id }: Input, exit: Ending) {
    assert(++sinceTick < MOST_PER_TICK, "the host's timer has stopped");
    const error = Exit.isFailure(exit) ? Cause.squash(exit.cause) as { _tag: string; phase?: string } : undefined;
    const end = error === undefined ? "success" : error.phase ?? error._tag;
    ends[end] = (ends[end] ?? 0) + 1;
    assert(["success", "queued", "running", "TaskCancelled", "TaskRejected"].includes(end), `task ${id}: ${error}`);
    if (end === "success") assertEquals(tally[id], 1);
    if (end === "queued" || end === "TaskRejected") mustNotRun.push(id);
  }
  const checked = (one: Input, effect: Effect.Effect<unknown, unknown>) =>
    Effect.map(Effect.exit(effect), (exit) => check(one, exit));

  const program = Effect.gen(function* () {
    const pool = yield* ThreadPool, scheduler = yield* TaskScheduler;
    const awaitOrCancel = (one: Input, submitted: Effect.Effect<Future<unknown, unknown>, unknown>) =>
      checked(
        one,
        Effect.gen(function* () {
          const future = yield* submitted, ifQueued = random.chance(0.5);
          if (limit(0.1) !== undefined && (yield* future.cancel({ ifQueued })) && ifQueued) mustNotRun.push(one.id);
          return yield* future.await;
        }),
      );
    const mapOver = (source: Iterable<Input> | Stream.Stream<Input>, options: SubmitOptions) =>
      Stream.runForEach(
        pool.mapExit(source, tasks.act, { ...options, ordered: random.chance(0.5) }),
        ([one, exit]) => Effect.sync(() => check(one, exit)),
      );
    const calls: Record<string, (options: SubmitOptions, one: Input) => Effect.Effect<unknown, unknown>> = {
      run: (options, one) => checked(one, pool.run(tasks.act(one), options)),
      submit: (options, one) => awaitOrCancel(one, pool.submit(tasks.act(one), options)),
      schedule: (options, one) => awaitOrCancel(one, scheduler.schedule(tasks.act(one), 0, options)),
      stream: (options, one) => checked(one, Stream.runDrain(pool.stream(tasks.count(one), options))),
      map: (options) => mapOver(inputs(20), options),
      mapOfStream: (options) =>
        mapOver(Stream.map(Stream.take(Stream.iterate(0, (n) => n), random.below(200)), input), options),
      invokeAll(options) {
        const all = inputs(random.chance(0.01) ? 3000 : 20);
        return Effect.map(
          pool.invokeAll(all.map(tasks.act), options),
          (exits) => exits.forEach((exit, i) => check(all[i], exit)),
        );
      },
      invokeAny(options) {
        const all = inputs(4);
        return pool.invokeAny(all.map(tasks.act), options).pipe(
          Effect.map((id) => check({ id, waits: false }, Exit.void)),
          Effect.catch(({ errors }) =>
            Effect.sync(() => errors.forEach((error, i) => check(all[i], Exit.fail(error))))
          ),
        );
      },
      events: () => Effect.andThen(Stream.runHead(pool.events), calls.run({}, input())),
    };
    const names = only === undefined ? Object.keys(calls) : [only];
    const round = Effect.suspend(() => {
      const abortIn = limit(0.1), interruptIn = limit(0.05);
      const signal = abortIn === undefined ? undefined : AbortSignal.timeout(abortIn);
      const options = { deadline: limit(0.2), queueTimeout: limit(0.1), timeout: limit(0.1), signal };
      const call = calls[random.pick(names)](options, input());
      return interruptIn === undefined ? call : Effect.timeoutOption(call, interruptIn);
    });

    yield* pool.broadcast(tasks.act({ id: MOST_TASKS - 1, waits: false }));
    yield* Effect.acquireRelease(
      Effect.sync(() => setInterval(() => (ticks++, sinceTick = 0), 1)),
      (timer) => Effect.sync(() => clearInterval(timer)),
    );
    const loop = Effect.whileLoop({ while: () => ticks < TICKS, body: () => round, step() {} });
    yield* Effect.all(range(FIBERS).map(() => loop), { concurrency: "unbounded" });
  });
  const layer = Layer.provide(Executors.scheduled(2, { ...preset, threadData: tally }), factory);
  return Effect.runPromise(program.pipe(Effect.scoped, Effect.provide(layer), Effect.provide(Logger.layer([])))).then(
    () => {
      assertEquals(tally.subarray(0, next).findIndex((runs) => runs > 1), -1, "a task ran twice");
      assertEquals(mustNotRun.filter((id) => tally[id] > 0), [], "tasks ran that were said not to");
      return ends;
    },
  );
}
