import { assert, assertEquals, assertInstanceOf, assertStringIncludes } from "@std/assert";
import { Effect, Exit, Fiber, Layer } from "effect";
import { type Spawn, StartFailed, ThreadCrashed, ThreadFactory, transfer, WorkQueue } from "@spindle/executor";
import { effects } from "./support/effect_tasks.ts";
import {
  assertStats,
  failsWith,
  logsWith,
  occupy,
  range,
  runQueued,
  test,
  testFactories,
  testPaths,
  until,
  untilStats,
  wait,
} from "./support/harness.ts";
import { misbehaving } from "./support/misbehaving.ts";
import { tasks } from "./support/tasks.ts";
import { trouble } from "./support/trouble.ts";

const realSpawn = ThreadFactory.defaultValue().spawn as Spawn;
const factoryOf = (spawn: Spawn) => Layer.succeed(ThreadFactory, { spawn });

testPaths("a crash fails that task alone, with the original error", function* ({ board, makePool }) {
  const pool = yield* makePool();
  for (const [round, how] of (["throw", "reject", "exit", "close"] as const).entries()) {
    const base = round * 30;
    yield* occupy(pool, board, base);
    const ids = range(20, base + 1);
    const all = yield* Effect.forkChild(
      pool.invokeAll(ids.map((id) => id === base + 10 ? tasks.crash({ id, how }) : tasks.mark(id))),
      { startImmediately: true },
    );
    board.open(base);
    const exits = yield* Fiber.join(all), error = yield* failsWith(exits[9], ThreadCrashed);
    assertEquals(exits.filter(Exit.isFailure).length, 1);
    assertEquals(ids.map(board.entries), ids.map(() => 1));
    if (how === "exit" || how === "close") continue;
    assertInstanceOf(error.cause, RangeError);
    assertEquals([error.cause.name, error.cause.message], ["QuotaError", "boom"]);
    assertStringIncludes(error.cause.stack!, "support/tasks.ts");
  }
  yield* assertStats(pool, { crashedThreads: 4, poolSize: 1, largestPoolSize: 1 });
});

testFactories(
  "a thread that crashes while idle fails no task, not even one on its way",
  function* ({ board, logs, makePool }) {
    const pool = yield* makePool();
    yield* pool.run(tasks.leaveBomb(0));
    board.open(0);
    while (board.exits(0) === 0); // The host cannot learn of the crash before it hands the next task off.
    assertEquals([yield* pool.run(tasks.mark(1)), board.entries(1)], [1, 1]);
    yield* assertStats(pool, { crashedThreads: 1, failed: 0 });
    assertEquals(logsWith(logs, "left behind").length, 1);
  },
);

testFactories("threads that exit during shutdown are replaced only for the queue", function* ({ board, makePool }) {
  const pool = yield* makePool();
  yield* occupy(pool, board, 0);
  const futures = yield* Effect.forEach([1, 2], (id) => pool.submit(tasks.crash({ id, how: "exit" })));
  yield* pool.shutdown;
  board.open(0);
  for (const future of futures) yield* failsWith(future.await, ThreadCrashed);
  yield* assertStats(pool, { poolSize: 0, crashedThreads: 2 });
  yield* pool.awaitTermination;
});

testPaths("a module that fails to load fails its tasks alone", function* ({ board, makePool }) {
  const pool = yield* makePool();
  const expected = {
    throw: "broken on load",
    syntax: "Bun" in globalThis ? "BuildMessage" : "SyntaxError",
    undefined: "top level",
    exit: " exited",
  };
  for (const [how, text] of Object.entries(expected)) {
    const broken = yield* misbehaving(how as "throw");
    const error = yield* failsWith(runQueued(pool, board, broken.double(1)), StartFailed);
    assertStringIncludes(error.message, text);
    if (how === "throw") assertInstanceOf(error.cause, RangeError);
    yield* failsWith(pool.run(broken.double(2)), StartFailed);
    assertEquals(yield* pool.run(tasks.double(3)), 6);
  }
});

testPaths("no task is lost while a module awaits at top level", function* ({ makePool }) {
  const slow = yield* misbehaving("await"), pool = yield* makePool({ coreSize: 2 });
  yield* pool.prestartAllCoreThreads;
  const futures = yield* Effect.forEach(range(50), (n) => pool.submit(slow.double(n)));
  slow.finishLoading();
  assertEquals(yield* Effect.forEach(futures, (future) => future.await), range(50).map((n) => 2 * n));
});

test("a module that never loads fails after startTimeout, and the queue carries on", function* ({ board, makePool }) {
  const stuck = yield* misbehaving("hang"), pool = yield* makePool({ startTimeout: "3 seconds" });
  assertStringIncludes((yield* failsWith(runQueued(pool, board, stuck.double(1)), StartFailed)).message, "3000 ms");
  assertEquals(yield* pool.run(tasks.double(3)), 6);
});

testFactories(
  "shutdown does not wait for a module that never loads, once its task is given up",
  function* ({ makePool }) {
    const stuck = yield* misbehaving("hang"), pool = yield* makePool({ startTimeout: "1 hour", interruptGrace: 100 });
    yield* pool.run(tasks.double(1));
    yield* Effect.timeoutOption(pool.run(stuck.double(1)), 100);
    yield* pool.shutdown;
    yield* pool.awaitTermination;
    yield* assertStats(pool, { cancelled: 1, poolSize: 0 });
  },
);

const neverReady = factoryOf((options) =>
  realSpawn({ ...options, url: "data:text/javascript,export const main = () => setInterval(() => {}, 1000)" })
);

test("a thread that never becomes ready fails its task after startTimeout", function* ({ makePool }) {
  const pool = yield* makePool({ factory: neverReady, startTimeout: 200 });
  assertStringIncludes((yield* failsWith(pool.run(tasks.double(1)), StartFailed)).message, "200 ms");
});

test("shutdownNow finishes while a thread never becomes ready", function* ({ makePool }) {
  const spawned = Promise.withResolvers<void>();
  const factory = factoryOf((options) => {
    spawned.resolve();
    return realSpawn({ ...options, url: "data:text/javascript,export const main = () => setInterval(() => {}, 1000)" });
  });
  const pool = yield* makePool({ factory, startTimeout: "1 hour" });
  const prestart = yield* Effect.forkChild(pool.prestartCoreThread);
  yield* wait(spawned.promise);
  yield* Fiber.interrupt(prestart);
  yield* pool.shutdownNow;
  yield* pool.awaitTermination;
  yield* assertStats(pool, { stoppedThreads: 1 });
});

test("a thread that dies while starting gives the original error", function* ({ makePool }) {
  const factory = factoryOf((options) =>
    realSpawn({ ...options, url: "data:text/javascript,export const main = 1; throw new Error('no boot')" })
  );
  const pool = yield* makePool({ factory });
  assertStringIncludes((yield* failsWith(pool.prestartCoreThread, StartFailed)).message, "no boot");
});

test("failing starts back off, log once, settle every task, and recover", function* ({ logs, makePool }) {
  const attempts: Array<number> = [];
  let broken = true;
  const factory = factoryOf((options) => {
    attempts.push(performance.now());
    if (broken) throw new Error("out of threads");
    return realSpawn(options);
  });
  const pool = yield* makePool({ factory });
  const exits = yield* pool.invokeAll(range(1000).map((n) => tasks.double(n)));
  for (const exit of exits) assertStringIncludes((yield* failsWith(exit, StartFailed)).message, "out of threads");
  assertEquals([attempts.length, logs.length], [3, 1]);
  assert(attempts[2] - attempts[1] > 90, "the third start did not wait");
  broken = false;
  assertEquals(yield* pool.run(tasks.double(1)), 2);
  yield* untilStats(pool, { poolSize: 1 });
});

for (const [name, queue] of Object.entries({ queue: WorkQueue.unbounded(), "hand-off": WorkQueue.synchronous() })) {
  test(`when no more threads start, tasks run on those there are (${name})`, function* ({ board, logs, makePool }) {
    let starts = 0, broken = true;
    const factory = factoryOf((options) => {
      if (starts++ > 0 && broken) throw new Error("out of threads");
      return realSpawn(options);
    });
    const pool = yield* makePool({ coreSize: 2, factory, queue, rejection: "wait" });
    yield* pool.prestartCoreThread;
    assertEquals(
      yield* Effect.forEach(range(20), (n) => pool.run(tasks.double(n)), { concurrency: 4 }),
      range(20).map((n) => 2 * n),
    );
    assertEquals(logsWith(logs, "out of threads").length, 1);

    // The one thread may be waiting for the task that found none, so the pool keeps trying.
    yield* occupy(pool, board, 0);
    const next = yield* Effect.forkChild(pool.run(tasks.double(1)), { startImmediately: true }), before = starts;
    yield* until(Effect.sync(() => starts), (count) => count > before);
    broken = false;
    assertEquals(yield* Fiber.join(next), 2);
    board.open(0);
  });
}

testPaths("a module that failed to load gets a fresh try, with back-off", function* ({ makePool }) {
  const flaky = yield* misbehaving("needsFile"), pool = yield* makePool({ name: "p" });
  const large = new Uint8Array(260_000) as never;
  const exits = yield* pool.invokeAll(range(200).map(() => flaky.double(large)));
  for (const exit of exits) assertStringIncludes((yield* failsWith(exit, StartFailed)).message, "o such file");
  const threads = Number((yield* pool.run(tasks.whoAmI())).replace("p-thread-", ""));
  assert(threads < 10, `200 tasks took ${threads} threads`);
  flaky.finishLoading();
  yield* Effect.eventually(pool.run(flaky.double(large)));
  assertEquals(yield* pool.run(flaky.double(2)), 4);
});

testPaths("a task that never began goes to the replacement, whatever its size", function* ({ board, makePool }) {
  const pool = yield* makePool();
  for (const [id, size] of [1, 260_000, 260_000, 2_000_000, -8, -8].entries()) {
    yield* pool.run(trouble.markLarge({ id: 9, bytes: new Uint8Array(Math.abs(size)) }));
    const bytes = new Uint8Array(Math.abs(size)).fill(7), input = { id, bytes };
    const task = trouble.markLarge(size < 0 ? transfer(input, [bytes.buffer]) : input);
    const [, exit] = yield* pool.invokeAll([trouble.leaveRejection(), task]);
    assertEquals([(yield* exit)[1], board.entries(id)], [7, 1]);
    yield* untilStats(pool, { crashedThreads: id + 1 });
  }
});

testFactories("a task can open a pool of its own", function* ({ makePool }) {
  assertEquals(yield* (yield* makePool()).run(effects.nestedPool(4)), 8);
});
