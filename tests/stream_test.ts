import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { Effect, Exit, Fiber, Logger, Stream } from "effect";
import { NotCloneable, TaskThrew, TaskTimedOut, ThreadCrashed, ThreadFactory, WorkQueue } from "@spindle/executor";
import { awaiting } from "./support/awaiting.ts";
import { effects, NotFound } from "./support/effect_tasks.ts";
import {
  assertStats,
  failsWith,
  occupy,
  onlyOneThread,
  range,
  start,
  test,
  testFactories,
  testPaths,
  until,
  untilStats,
  wait,
} from "./support/harness.ts";
import { tasks } from "./support/tasks.ts";

const collectInto = <A, E>(list: Array<A>, stream: Stream.Stream<A, E>) =>
  Stream.runForEach(stream, (element) => Effect.sync(() => list.push(element)));

testPaths("elements and the end arrive in one order, whichever way each travels", function* ({ board, makePool }) {
  const pool = yield* makePool(), seen: Array<number | Uint8Array> = [];
  yield* occupy(pool, board, 0);
  const fiber = yield* Effect.forkChild(collectInto(seen, pool.stream(tasks.mixedThenThrow(60))));
  yield* untilStats(pool, { queueSize: 1 });
  board.open(0);
  yield* failsWith(Fiber.join(fiber), TaskThrew);
  assertEquals(seen.map((element) => typeof element === "number" ? element : element[0]), range(60));
  assertEquals(yield* Stream.runCollect(pool.stream(tasks.count(1000))), range(1000));
});

testFactories("a Stream handler fails with its own error, after its elements", function* ({ makePool }) {
  const pool = yield* makePool(), seen: Array<number> = [];
  yield* failsWith(collectInto(seen, pool.stream(effects.numbersThenFail())), NotFound);
  assertEquals(seen, range(40, 1));
});

testFactories("a producer stays at most 16 elements ahead of its consumer", function* ({ board, makePool }) {
  const pool = yield* makePool(), pull = yield* Stream.toPull(pool.stream(tasks.endless(0)));
  let consumed = 0;
  for (const _ of range(20)) {
    const chunk = yield* pull;
    yield* until(Effect.sync(() => board.entries(0)), (produced) => produced >= consumed + 16);
    yield* Effect.yieldNow;
    assertEquals(board.entries(0), consumed + 16);
    consumed += chunk.length;
  }
});

testFactories("a consumer that stops early runs the clean-up and frees the thread", function* ({ board, makePool }) {
  const pool = yield* makePool({ interruptGrace: "1 minute" });
  for (const [id, task] of [tasks.endless, effects.numbers].entries()) {
    assertEquals(yield* Stream.runCollect(Stream.take(pool.stream(task(id)), 3)), [0, 1, 2]);
    yield* wait(board.exited(id));
  }
  assertEquals(yield* pool.run(tasks.double(1)), 2);
  yield* assertStats(pool, { cancelled: 2, stoppedThreads: 0 });
});

testFactories("an element that cannot cross fails the stream", function* ({ makePool }) {
  const pool = yield* makePool(), seen: Array<unknown> = [];
  const error = yield* failsWith(collectInto(seen, pool.stream(tasks.yieldUncloneable())), NotCloneable);
  assertStringIncludes(error.message, "element is a function");
  assert(seen.length === 1);
});

const QUEUES = {
  unbounded: WorkQueue.unbounded(),
  synchronous: WorkQueue.synchronous(),
  priority: WorkQueue.priority({ capacity: 2 }),
};
for (const [name, queue] of Object.entries(QUEUES)) {
  for (const factory of [ThreadFactory.stoppable(), ThreadFactory.inline()].entries()) {
    test(`a map of a stream runs on one thread (${name}, ${factory[0] ? "inline" : "real"})`, function* (kit) {
      const pool = yield* kit.makePool({ queue, factory: factory[1] });
      const doubled = yield* Stream.runCollect(pool.map(pool.stream(tasks.count(500)), tasks.double));
      assertEquals([doubled, kit.logs], [range(500).map((n) => 2 * n), []]);
    });
  }
}

test("streams nest, and their consumers can run, broadcast and use affinity", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2, maxTasksPerThread: 5 });
  const perElement = (n: number) =>
    Effect.all([
      Stream.runCount(pool.map(pool.stream(tasks.count(40)), tasks.double)),
      pool.run(tasks.double(n), { affinity: n }),
      Effect.map(pool.broadcast(tasks.double(1)), ([two]) => two),
    ]);
  const results = yield* Stream.runCollect(Stream.mapEffect(Stream.take(pool.stream(tasks.count(100)), 6), perElement));
  assertEquals(results, range(6).map((n) => [40, 2 * n, 2]));
});

test("a stream lends its thread only while no other could take the task", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2 }), pull = yield* Stream.toPull(pool.stream(tasks.endless(0)));
  yield* pull;
  const other = yield* occupy(pool, board, 1), queued = yield* pool.submit(tasks.whoAmI());
  // The pool has long seen the stream pause when this limit passes.
  yield* failsWith(pool.run(tasks.mark(2), { queueTimeout: 50 }), TaskTimedOut);
  board.open(1);
  assertEquals(yield* queued.await, yield* other.await);
});

test("a thread that was lent holds one task again once its stream goes on", function* ({ board, makePool }) {
  const pool = yield* makePool(), pull = yield* Stream.toPull(pool.stream(awaiting.countThenAwait({ id: 0, to: 20 })));
  let seen = (yield* pull).length;
  assertEquals(yield* pool.run(tasks.double(1)), 2);
  while (seen < 20) seen += (yield* pull).length;
  yield* start(Effect.ignore(pull));
  yield* wait(board.entered(0));
  yield* failsWith(pool.run(tasks.mark(1), { queueTimeout: 50 }), TaskTimedOut);
  board.open(0);
});

test("a stream lends its thread when no other can be started", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2, factory: onlyOneThread() });
  assertEquals(yield* Stream.runCount(pool.map(pool.stream(tasks.count(100)), tasks.double)), 100);
});

test("a task that never settles does not take down the stream that lent it a thread", function* ({ makePool }) {
  const pool = yield* makePool({ interruptGrace: 100, cleanupGrace: 100 });
  const toTask = (n: number) => n === 3 ? tasks.neverSettles(0) : tasks.double(n);
  const exits = yield* Stream.runCollect(pool.mapExit(pool.stream(tasks.count(500)), toTask, { timeout: 50 }));
  assertEquals([exits.length, Exit.isFailure(exits[3][1])], [500, true]);
});

test("a stream whose thread is stopped for another task is whole, or fails", function* ({ board, makePool }) {
  const openOnStop = Logger.layer([
    Logger.make(({ message }) => String(message).includes("Stopping") && board.open(1)),
  ]);
  const pool = yield* Effect.provide(makePool({ concurrency: 2, interruptGrace: 100, cleanupGrace: 200 }), openOnStop);
  const reading = yield* start(Effect.exit(Stream.runCollect(pool.stream(awaiting.aroundGate(1)))));
  yield* wait(board.entered(1));
  yield* failsWith(pool.run(tasks.neverSettles(2), { timeout: 1 }), TaskTimedOut);
  yield* pool.shutdown;
  const exit = yield* Fiber.join(reading);
  if (Exit.isSuccess(exit)) assertEquals(exit.value, [0, 1, 2]);
  else yield* failsWith(exit, ThreadCrashed);
});
