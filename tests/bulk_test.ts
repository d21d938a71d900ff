import { assert, assertEquals, assertInstanceOf } from "@std/assert";
import { type Cause, Deferred, Effect, Exit, Fiber, Queue, Stream } from "effect";
import { TestClock } from "effect/testing";
import { AllTasksFailed, NotCloneable, TaskRejected, TaskThrew, TaskTimedOut, WorkQueue } from "@spindle/executor";
import { FAIL } from "./support/board.ts";
import { effects, NotFound } from "./support/effect_tasks.ts";
import {
  assertStats,
  defectOf,
  failsWith,
  logsWith,
  occupy,
  range,
  start,
  test,
  testFactories,
  testPaths,
  untilStats,
  wait,
} from "./support/harness.ts";
import { tasks } from "./support/tasks.ts";

/** An endless source that counts what is pulled from it. */
function counting() {
  const state = { pulled: 0, closed: false };
  function* numbers() {
    try {
      for (;;) yield state.pulled++;
    } finally {
      state.closed = true;
    }
  }
  return Object.assign(state, { numbers: numbers() });
}

testPaths("map keeps the order of its inputs", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  assertEquals(yield* Stream.runCollect(pool.map(range(9000), tasks.double)), range(9000).map((n) => 2 * n));
  assertEquals(
    yield* Stream.runCollect(pool.map(Stream.range(1, 5000), tasks.double)),
    range(5000, 1).map((n) => 2 * n),
  );
  assertEquals(yield* Stream.runCollect(pool.map([], tasks.double)), []);
});

testFactories("unordered map emits results as they finish", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  const results = pool.map(range(4), (id) => id === 0 ? tasks.stubborn(0) : tasks.mark(id), { ordered: false });
  assertEquals(yield* Stream.runCollect(Stream.tap(results, (id) => Effect.sync(() => id === 3 && board.open(0)))), [
    1,
    2,
    3,
    0,
  ]);
});

testFactories("map pulls no more than its window, and closes an endless source", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2 }), source = counting();
  let emitted = 0;
  yield* pool.map(source.numbers, tasks.double, { window: 7 }).pipe(
    Stream.take(500),
    Stream.runForEach(() => Effect.sync(() => assert(source.pulled - emitted++ <= 7))),
  );
  assertEquals([emitted, source.closed], [500, true]);
  yield* untilStats(pool, { activeCount: 0, queueSize: 0 });
});

test("map's default window narrows for large results", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2 }), source = counting();
  let emitted = 0, ahead = 0;
  yield* pool.map(source.numbers, () => tasks.bytes(2_000_000)).pipe(
    Stream.take(100),
    Stream.runForEach(() => Effect.sync(() => ahead = Math.max(ahead, source.pulled - emitted++))),
  );
  assert(ahead <= 32, `${ahead} results of 2 MB were in flight`);
});

for (
  const options of [{}, { ordered: false }, { key: (n: number) => n % 3 }, {
    key: (n: number) => n % 3,
    ordered: false,
  }]
) {
  testPaths(`map holds tasks back when results turn large (${Object.keys(options)})`, function* ({ board, makePool }) {
    const pool = yield* makePool({ coreSize: 2 }), sizes = range(1300).map((n) => n < 1000 ? 1 : 500_000);
    let large = 0, mostHeld = 0;
    const letThreadsRun = Effect.map(
      untilStats(pool, { activeCount: 0, queueSize: 0 }),
      () => mostHeld = Math.max(mostHeld, board.entries(0) - large),
    );
    yield* Stream.runForEach(
      pool.map(sizes.keys(), (n) => tasks.sized(sizes[n]), options),
      ({ length }) => length > 1 && large++ % 20 === 0 ? letThreadsRun : Effect.void,
    );
    assert(large === 300 && mostHeld <= 24, `${mostHeld} results of 500 KB waited for the consumer`);
  }, ["stoppable"]);
}

test("tasks that a map has held back still count as accepted at shutdown", function* ({ makePool }) {
  const pool = yield* makePool(), sizes = range(400).map((n) => n < 300 ? 1 : 500_000);
  const shutDownWhenHeld = Effect.andThen(untilStats(pool, { activeCount: 0, queueSize: 0 }), pool.shutdown);
  const results = Stream.tap(pool.map(sizes, tasks.sized), ({ length }) => length > 1 ? shutDownWhenHeld : Effect.void);
  assertEquals(yield* Stream.runCount(results), 400);
});

testFactories("a slow source does not hold back results", function* ({ makePool }) {
  const pool = yield* makePool(), inputs = yield* Queue.unbounded<number, Cause.Done>();
  yield* Queue.offer(inputs, 1);
  const next = (result: number) => result < 100 ? Queue.offer(inputs, result) : Queue.end(inputs);
  const results = yield* Stream.runCollect(Stream.tap(pool.map(Stream.fromQueue(inputs), tasks.double), next));
  assertEquals(results, [2, 4, 8, 16, 32, 64, 128]);
});

testFactories("a source's failure comes after the results in flight", function* ({ makePool }) {
  const pool = yield* makePool(), seen: Array<number> = [], keep = (n: number) => Effect.sync(() => seen.push(n));
  const source = Stream.concat(Stream.make(1, 2), Stream.fail("dry"));
  assertEquals(yield* Effect.flip(Stream.runForEach(pool.map(source, tasks.double), keep)), "dry");
  const throwing = pool.map([3, 0], (n) => tasks.double(n || JSON.parse("")));
  assertInstanceOf(yield* defectOf(Stream.runForEach(throwing, keep)), SyntaxError);
  assertEquals(seen, [2, 4, 6]);
});

testPaths("map's first failure cancels the rest", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  const results = pool.map(range(10), (id) => id === 1 ? tasks.throwValue("no") : tasks.gated(id));
  yield* failsWith(Stream.runDrain(results), TaskThrew);
  yield* untilStats(pool, { activeCount: 0, failed: 1, cancelled: 9 });
  assertEquals(board.entries(9), 0);
});

testFactories("mapExit goes on past failures, with each input", function* ({ makePool }) {
  const pool = yield* makePool();
  const pairs = yield* Stream.runCollect(
    pool.mapExit(["a", "b", () => {}, "a"], (key) => effects.lookup(key as string)),
  );
  assertEquals(pairs.map(([, exit]) => exit._tag), ["Success", "Failure", "Failure", "Success"]);
  assertEquals((yield* failsWith(pairs[1][1], NotFound)).key, pairs[1][0]);
  yield* failsWith(pairs[2][1], NotCloneable);
});

testFactories("inputs with one key run in turn, and other keys go ahead", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 3 });
  const fiber = yield* start(Stream.runCollect(pool.map(range(6), tasks.stubborn, { key: (id) => id % 2 })));
  [1, 2, 3, 4, 5].forEach((id) => board.open(id));
  yield* wait(board.exited(5));
  assertEquals([board.entries(2), board.entries(4)], [0, 0]);
  board.open(0);
  assertEquals(yield* Fiber.join(fiber), range(6));
});

test(
  "a key's next input waits until one that timed out has really stopped",
  function* ({ board, makePool }) {
    const pool = yield* makePool({ coreSize: 2, interruptGrace: "1 minute" }), timedOut = yield* Deferred.make<void>();
    const exits = pool.mapExit([0, 1], (id) => id === 0 ? tasks.stubborn(0) : tasks.mark(1), {
      key: () => "k",
      timeout: 5,
    });
    const fiber = yield* start(Stream.runForEach(exits, () => Deferred.succeed(timedOut, undefined)));
    yield* wait(board.entered(0));
    yield* pool.stats;
    yield* TestClock.adjust(5);
    yield* Deferred.await(timedOut);
    yield* assertStats(pool, { poolSize: 1, activeCount: 1, queueSize: 0 });
    board.open(0);
    yield* Fiber.join(fiber);
    assertEquals(board.entries(1), 1);
  },
  {},
  TestClock.layer({ warningDelay: "1 hour" }),
);

testFactories("bulk calls wait for room under any policy, until shutdown", function* ({ board, makePool }) {
  const pool = yield* makePool({ queue: WorkQueue.bounded(1), rejection: "discard" });
  assertEquals((yield* Stream.runCollect(pool.map(range(300), tasks.double))).length, 300);
  assert((yield* pool.invokeAll(range(300).map((n) => tasks.double(n)))).every(Exit.isSuccess));
  const fiber = yield* start(Stream.runDrain(pool.map(range(5), tasks.gated)));
  yield* wait(board.entered(0));
  yield* pool.shutdown;
  assertEquals((yield* failsWith(Fiber.join(fiber), TaskRejected)).reason, "shutdown");
});

test(
  "invokeAll gives each task's exit, and times out what is left at the deadline",
  function* ({ board, makePool }) {
    const pool = yield* makePool();
    const all = pool.invokeAll([tasks.double(1), tasks.throwValue(1), tasks.gated(0), tasks.mark(1)], { deadline: 50 });
    const fiber = yield* start(all);
    yield* wait(board.entered(0));
    yield* TestClock.adjust(50);
    const [done, threw, running, queued] = yield* Fiber.join(fiber);
    assertEquals(done, Exit.succeed(2));
    yield* failsWith(threw, TaskThrew);
    assertEquals((yield* failsWith(running, TaskTimedOut)).phase, "running");
    assertEquals((yield* failsWith(queued, TaskTimedOut)).phase, "queued");
    yield* failsWith((yield* pool.invokeAll([tasks.mark(1)], { deadline: 0 }))[0], TaskTimedOut);
    yield* untilStats(pool, { activeCount: 0 });
    assertEquals([board.entries(1), yield* pool.invokeAll([])], [0, []]);
  },
  {},
  TestClock.layer({ warningDelay: "1 hour" }),
);

testFactories("interrupting invokeAll cancels its tasks", function* ({ board, makePool }) {
  const pool = yield* makePool(), fiber = yield* start(pool.invokeAll(range(3).map((id) => tasks.gated(id))));
  yield* wait(board.entered(0));
  yield* Fiber.interrupt(fiber);
  yield* untilStats(pool, { cancelled: 3, activeCount: 0 });
  assertEquals(board.entries(1), 0);
});

testFactories("invokeAny gives the first success, or every error", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  assertEquals(yield* pool.invokeAny<unknown, never>([tasks.gated(0), tasks.throwValue(1), tasks.double(2)]), 4);
  yield* untilStats(pool, { cancelled: 1, activeCount: 0 });
  const { errors } = yield* failsWith(pool.invokeAny(["x", "y"].map(effects.lookup)), AllTasksFailed);
  assertEquals(errors.map((error) => (error as NotFound).key), ["x", "y"]);
  assertEquals((yield* failsWith(pool.invokeAny([]), AllTasksFailed)).errors, []);
});

testPaths("broadcast runs once on each thread, ahead of the queue", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2, name: "p" });
  assertEquals(yield* pool.broadcast(tasks.whoAmI()), ["p-thread-1", "p-thread-2"]);
  yield* occupy(pool, board, 0);
  yield* occupy(pool, board, 1);
  for (const id of [2, 3]) yield* pool.execute(tasks.gated(id));
  const fiber = yield* start(pool.broadcast(tasks.whoAmI()));
  board.open(0);
  board.open(1);
  assertEquals((yield* Fiber.join(fiber)).sort(), ["p-thread-1", "p-thread-2"]);
  board.open(2);
  board.open(3);
  yield* pool.shutdown;
  yield* failsWith(pool.broadcast(tasks.whoAmI()), TaskRejected);
});

testPaths("a broadcast's large input is whole for the thread that comes to it last", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2 }), [first, later] = ["a", "b"].map((letter) => letter.repeat(100_000));
  yield* occupy(pool, board, 0);
  const fiber = yield* start(pool.broadcast(tasks.echo(first)));
  yield* untilStats(pool, { succeeded: 1 });
  assert((yield* pool.run(tasks.echo(later))) === later);
  board.open(0);
  assertEquals((yield* Fiber.join(fiber)).map((text) => text === first), [true, true]);
});

test("a broadcast to a thread that crashes runs on its replacement", function* ({ makePool }) {
  const pool = yield* makePool({ name: "p" });
  yield* Effect.ignore(pool.execute(tasks.crash({ id: 0, how: "exit" })));
  assertEquals(yield* pool.broadcast(tasks.whoAmI()), ["p-thread-2"]);
});

test("a source may fork a fiber that feeds it for as long as the map lasts", function* ({ makePool }) {
  const pool = yield* makePool();
  const source = Stream.unwrap(Effect.gen(function* () {
    const queue = yield* Queue.bounded<number, Cause.Done>(1);
    yield* Effect.forkChild(Effect.andThen(Effect.forEach(range(200), (n) => Queue.offer(queue, n)), Queue.end(queue)));
    return Stream.fromQueue(queue);
  }));
  assertEquals((yield* Stream.runCollect(pool.map(source, tasks.double))).length, 200);
});

for (const call of ["map", "mapExit"] as const) {
  test(`a failure that ${call}'s consumer left too early to see is logged`, function* ({ board, logs, makePool }) {
    const pool = yield* makePool();
    const results: Stream.Stream<unknown, unknown> = pool[call](
      [0, 1],
      (id) => id === 0 ? tasks.mark(0) : tasks.gated(1),
    );
    const failMeanwhile = Effect.andThen(Effect.sync(() => board.open(1, FAIL)), untilStats(pool, { failed: 1 }));
    yield* Stream.runForEach(Stream.take(results, 1), () => failMeanwhile);
    assertEquals(logsWith(logs, "failed on request").length, 1);
  });
}
