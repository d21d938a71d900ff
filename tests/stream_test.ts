import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { Effect, Fiber, Stream } from "effect";
import { NotCloneable, TaskThrew, TaskTimedOut, ThreadFactory, WorkQueue } from "@spindle/executor";
import { awaiting } from "./support/awaiting.ts";
import { effects, NotFound } from "./support/effect_tasks.ts";
import {
  assertStats,
  failsWith,
  occupy,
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
