import { assertEquals, assertStringIncludes } from "@std/assert";
import { Effect, Fiber, Stream } from "effect";
import { TestClock } from "effect/testing";
import { NotCloneable, StartFailed, TaskRejected, TaskTimedOut, ThreadFactory, WorkQueue } from "@spindle/executor";
import { FAIL } from "./support/board.ts";
import { effects, LAYER, layered } from "./support/effect_tasks.ts";
import { failsWith, logsWith, range, test, testFactories, wait } from "./support/harness.ts";
import { tasks } from "./support/tasks.ts";

for (const kind of ["stoppable", "web", "inline"] as const) {
  const factory = ThreadFactory[kind]();

  test(
    `a layer is built once per thread, and released when it leaves (${kind})`,
    function* ({ board, logs, makePool }) {
      const pool = yield* makePool({ maxTasksPerThread: 3, name: "p" });
      assertEquals(yield* Stream.runCollect(pool.map(range(5), () => layered.connectionId())), [1, 1, 1, 2, 2]);
      yield* pool.shutdown;
      yield* pool.awaitTermination;
      assertEquals(board.exits(LAYER), 2);
      assertEquals(logsWith(logs, "closing").map((log) => log.annotations.thread).sort(), ["p-thread-1", "p-thread-2"]);
    },
    { factory },
  );

  test(`a layer's failure is StartFailed, and the next task tries again (${kind})`, function* ({ board, makePool }) {
    const pool = yield* makePool();
    board.open(LAYER, FAIL);
    const error = yield* failsWith(pool.run(layered.connectionId()), StartFailed);
    assertStringIncludes(error.message, "build its layer");
    assertEquals((error.cause as Error).message, "no database");
    board.open(LAYER);
    assertEquals(yield* pool.run(layered.connectionId()), 1);
  }, { factory });
}

testFactories("each Effect task has a Scope of its own, closed before its result", function* ({ board, makePool }) {
  const pool = yield* makePool(), future = yield* pool.submit(effects.hold(0));
  yield* wait(board.entered(0));
  assertEquals(board.exits(0), 0);
  board.open(0);
  yield* future.await;
  assertEquals(board.exits(0), 1);
});

test(
  "the inline factory admits, copies and times tasks on the test's Clock",
  function* ({ makePool }) {
    const pool = yield* makePool({ factory: ThreadFactory.inline(), maxSize: 2, queue: WorkQueue.bounded(1) });
    const futures = yield* Effect.forEach([100, 10, 300], (millis) => pool.submit(effects.sleep(millis)));
    yield* failsWith(pool.submit(effects.sleep(1)), TaskRejected);
    yield* TestClock.adjust(300);
    assertEquals(yield* Effect.forEach(futures, (future) => future.await), [0, 100, 0]);

    const slow = yield* Effect.forkChild(pool.run(effects.sleep(1000), { timeout: 50 }));
    yield* TestClock.adjust(50);
    yield* failsWith(Fiber.join(slow), TaskTimedOut);
    yield* failsWith(pool.run(tasks.returnUncloneable()), NotCloneable);
    assertEquals(yield* Stream.runCollect(pool.stream(tasks.count(40))), range(40));
    assertEquals((yield* Stream.runCollect(pool.map(range(3000), tasks.double))).length, 3000);
  },
  {},
  TestClock.layer({ warningDelay: "1 hour" }),
);
