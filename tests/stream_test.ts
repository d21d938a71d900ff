import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { Effect, Fiber, Stream } from "effect";
import { TestClock } from "effect/testing";
import { NotCloneable, TaskThrew } from "@spindle/executor";
import { effects, NotFound } from "./support/effect_tasks.ts";
import {
  assertStats,
  failsWith,
  occupy,
  range,
  testFactories,
  testPaths,
  until,
  untilStats,
  wait,
} from "./support/harness.ts";
import { onTestClock } from "./support/scheduling.ts";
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

onTestClock("streams that hold every thread while tasks wait get one warning", function* ({ logs, makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  const leaveUnread = Effect.flatten(Stream.toPull(pool.stream(tasks.count(100))));
  yield* leaveUnread;
  assertEquals(yield* Stream.runCount(pool.map(range(100), tasks.double)), 100);
  yield* TestClock.adjust("1 minute");
  assertEquals(logs, []);

  yield* Effect.forkChild(Stream.runDrain(pool.map(pool.stream(tasks.count(100)), tasks.double)));
  yield* until(pool.stats, ({ queueSize }) => queueSize > 0);
  yield* until(Effect.as(TestClock.adjust("5 seconds"), logs), (logs) => logs.length > 0);
  assertEquals(logs.length, 1);
  assertStringIncludes(logs[0].text, "run the streams on a pool of their own");
});

onTestClock("the warning comes too if the task is submitted long after the stream paused", function* (kit) {
  const pool = yield* kit.makePool();
  yield* Effect.flatten(Stream.toPull(pool.stream(tasks.count(100))));
  yield* TestClock.adjust("1 minute");
  assertEquals(kit.logs, []);
  yield* pool.execute(tasks.double(1));
  yield* until(Effect.as(TestClock.adjust("1 minute"), kit.logs), (logs) => logs.length === 1);
});
