import { assert, assertEquals, assertInstanceOf } from "@std/assert";
import { deadline, delay } from "@std/async";
import { Cause, Effect, Exit, Layer, Logger, References, type Scope } from "effect";
import {
  type PoolOptions,
  type PoolStats,
  type Spawn,
  type SubmitOptions,
  type Task,
  ThreadFactory,
  ThreadPool,
  WorkQueue,
} from "@spindle/executor";
import { Fifo } from "../../lib/queue/fifo.ts";
import { Board } from "./board.ts";
import { temporaryFolder } from "./process.ts";
import { register } from "./register.ts";
import { tasks } from "./tasks.ts";

export type Log = { level: string; text: string; message: Array<unknown>; annotations: Record<string, unknown> };
type Options = Partial<PoolOptions> & {
  queue?: Layer.Layer<WorkQueue, unknown>;
  factory?: Layer.Layer<never, unknown>;
};
export type Kit = { board: Board; logs: Array<Log>; makePool: (options?: Options) => ReturnType<typeof makePool> };
type Body = (kit: Kit) => Generator<Effect.Effect<unknown, unknown, Scope.Scope>, unknown, never>;

const STOPPABLE = ThreadFactory.stoppable();
export const PROCESSES = ThreadFactory.process();
/** Set where the tests of other files are run again on processes: says which are left out. */
let isLeftOut: ((name: string) => boolean) | undefined;
let denoTest: typeof Deno.test | undefined;

/** Registers those tests of other files that run on the default kind of thread, with processes in its place. */
export async function runOnProcesses(files: Array<string>, exceptions: Array<string>) {
  const unused = new Set(exceptions);
  isLeftOut = (name) => exceptions.some((start) => name.includes(start) && (unused.delete(start), true));
  denoTest = Deno.test;
  Reflect.set(Deno, "test", () => {});
  for (const file of files) await import(`../${file}_test.ts`);
  denoTest("each exception names a test", () => assertEquals([...unused], []));
}

function makePool({ queue = WorkQueue.unbounded(), factory = STOPPABLE, ...options }: Options) {
  if (isLeftOut && factory === STOPPABLE) factory = PROCESSES;
  return Effect.flatMap(
    Layer.build(Layer.merge(Layer.fresh(queue), factory)),
    (context) => Effect.provideContext(ThreadPool.make({ coreSize: 1, ...options }), context),
  );
}

/** Runs a body in a scope, with a board and with its logs collected. `makePool` defaults to one thread. */
export async function runScoped(body: Body, defaults: Options = {}, layer: Layer.Layer<never> = Layer.empty) {
  using folder = isLeftOut || defaults.factory === PROCESSES ? temporaryFolder() : undefined;
  const board = new Board(folder?.path), logs: Array<Log> = [];
  const logger = Logger.make(({ logLevel, message, cause, fiber }) => {
    const parts = [message].flat(), annotations = fiber.getRef(References.CurrentLogAnnotations);
    logs.push({
      level: logLevel,
      text: `${parts.join(" ")} ${Cause.pretty(cause)}`.trim(),
      message: parts,
      annotations,
    });
  });
  const kit = {
    board,
    logs,
    makePool: (options?: Options) => makePool({ threadData: board.words, ...defaults, ...options }),
  };
  // A failed assertion must not leave the scope waiting for gated tasks.
  const openGates = Effect.sync(() => Array.from({ length: 200 }, (_, id) => board.open(id)));
  const program = Effect.gen(() => body(kit)).pipe(Effect.onError(() => openGates), Effect.scoped);
  await deadline(Effect.runPromise(Effect.provide(program, Layer.merge(Logger.layer([logger]), layer))), 30_000);
}

/** A test in a scope, with the sanitizers on. */
export function test(name: string, body: Body, defaults?: Options, layer?: Layer.Layer<never>) {
  if (isLeftOut && (isLeftOut(name) || (defaults?.factory ?? STOPPABLE) !== STOPPABLE)) return;
  const fn = () => runScoped(body, defaults, layer);
  if (denoTest === undefined) register(name, fn, true);
  else denoTest({ name, sanitizeOps: true, sanitizeResources: true, fn });
}

/** A first-in, first-out queue without the window. */
export const handOffQueue = Layer.sync(
  WorkQueue,
  () => Object.defineProperty(new Fifo(Infinity), "windowCursor", { value: undefined }) as never,
);

const FACTORIES = { stoppable: STOPPABLE, web: ThreadFactory.web() };

/** One test per kind of thread. */
export function testFactories(name: string, body: Body) {
  for (const [kind, factory] of Object.entries(FACTORIES)) test(`${name} (${kind})`, body, { factory });
}

/** One test each on threads, on processes and inline. */
export function testKinds(name: string, body: Body) {
  const factories = { threads: STOPPABLE, processes: PROCESSES, inline: ThreadFactory.inline() };
  for (const [kind, factory] of Object.entries(factories)) test(`${name} (${kind})`, body, { factory });
}

/** One test per kind of thread and way to it. */
export function testPaths(name: string, body: Body, kinds: Array<keyof typeof FACTORIES> = ["stoppable", "web"]) {
  for (const kind of kinds) {
    test(`${name} (${kind}, window)`, body, { factory: FACTORIES[kind] });
    test(`${name} (${kind}, hand-off)`, body, { factory: FACTORIES[kind], queue: handOffQueue });
  }
}

/** A factory whose starts fail after the first. */
export function onlyOneThread() {
  let starts = 0;
  const spawn: Spawn = (spec) => {
    if (starts++ > 0) throw new Error("no more threads");
    return (ThreadFactory.defaultValue().spawn as Spawn)(spec);
  };
  return Layer.succeed(ThreadFactory, { spawn });
}

export const start = <A, E>(effect: Effect.Effect<A, E>) => Effect.forkChild(effect, { startImmediately: true });

export const wait = (latch: Promise<unknown>) => Effect.promise(() => latch);

/** Asks until the answer is right, for states that nothing announces. */
export const until = <A>(ask: Effect.Effect<A>, isRight: (answer: A) => boolean) =>
  Effect.gen(function* () {
    for (;;) {
      const answer = yield* ask;
      if (isRight(answer)) return answer;
      yield* Effect.promise(() => delay(1));
    }
  });

export const untilStats = (pool: ThreadPool, expected: Partial<PoolStats>) =>
  until(pool.stats, (stats) => Object.entries(expected).every(([key, value]) => stats[key as "state"] === value));

export const assertStats = (pool: ThreadPool, expected: Partial<PoolStats>) =>
  Effect.map(pool.stats, (stats) => assertEquals(stats, { ...stats, ...expected }));

/** Submits a gated task, and waits until it holds a thread. */
export const occupy = (pool: ThreadPool, board: Board, id: number) =>
  Effect.tap(pool.submit(tasks.gated(id)), () => wait(board.entered(id)));

let blockers = 0;

/** Submits to a pool of one thread so that the task goes through the queue, and so through the window if there is one. */
export const submitQueued = <A, E>(pool: ThreadPool, board: Board, task: Task<A, E>, options?: SubmitOptions) =>
  Effect.gen(function* () {
    const id = 1000 + blockers++;
    yield* occupy(pool, board, id);
    const future = yield* pool.submit(task, options);
    board.open(id);
    return future;
  });

export const runQueued = <A, E>(pool: ThreadPool, board: Board, task: Task<A, E>, options?: SubmitOptions) =>
  Effect.flatMap(submitQueued(pool, board, task, options), (future) => future.await);

// deno-lint-ignore no-explicit-any
export const failsWith = <T>(effect: Effect.Effect<unknown, unknown, Scope.Scope>, type: new (...args: any) => T) =>
  Effect.map(Effect.flip(effect), (error) => {
    assertInstanceOf(error, type);
    return error;
  });

export const defectOf = (effect: Effect.Effect<unknown, unknown>) =>
  Effect.map(Effect.exit(effect), (exit) => {
    assert(Exit.isFailure(exit) && Exit.hasDies(exit), `Expected a defect: ${exit}`);
    return Cause.squash(exit.cause) as Error;
  });

export const range = (length: number, from = 0) => Array.from({ length }, (_, i) => from + i);

export const logsWith = (logs: Array<Log>, text: string) => logs.filter((log) => log.text.includes(text));
