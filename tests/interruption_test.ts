import { assertEquals } from "@std/assert";
import { Effect, Fiber, Layer } from "effect";
import { TestClock } from "effect/testing";
import { type Spawn, StartFailed, TaskCancelled, TaskTimedOut, ThreadFactory, WorkQueue } from "@spindle/executor";
import { spawnWeb } from "../lib/platform/threads/spawn.ts";
import { effects } from "./support/effect_tasks.ts";
import {
  assertStats,
  failsWith,
  handOffQueue,
  logsWith,
  occupy,
  range,
  submitQueued,
  test,
  testFactories,
  testPaths,
  until,
  untilStats,
  wait,
} from "./support/harness.ts";
import { misbehaving } from "./support/misbehaving.ts";
import { tasks } from "./support/tasks.ts";

const testClock = TestClock.layer({ warningDelay: "1 hour" });

testPaths(
  "cancelling reaches the flag, the signal and the fiber, and keeps the thread",
  function* ({ board, makePool }) {
    const pool = yield* makePool({ interruptGrace: "1 minute" });
    for (const [id, task] of [tasks.gated, tasks.untilAborted, effects.hold].entries()) {
      const future = yield* submitQueued<unknown, never>(pool, board, task(id));
      yield* wait(board.entered(id));
      assertEquals(yield* future.cancel(), true);
      yield* failsWith(future.await, TaskCancelled);
      yield* wait(board.exited(id));
    }
    assertEquals(yield* pool.run(tasks.wasInterrupted()), false);
    yield* assertStats(pool, { cancelled: 3, stoppedThreads: 0, largestPoolSize: 1 });
  },
);

testFactories("interrupting the fiber of run cancels the task", function* ({ board, makePool }) {
  const pool = yield* makePool(), fiber = yield* Effect.forkChild(pool.run(tasks.gated(0)));
  yield* wait(board.entered(0));
  yield* Fiber.interrupt(fiber);
  yield* wait(board.exited(0));
  yield* assertStats(pool, { cancelled: 1 });
});

testPaths("cancelling without interruption settles the future, and the task runs on", function* ({ board, makePool }) {
  const pool = yield* makePool(), future = yield* occupy(pool, board, 0);
  yield* future.cancel({ interrupt: false });
  yield* failsWith(future.await, TaskCancelled);
  yield* assertStats(pool, { activeCount: 1 });
  board.open(0);
  yield* untilStats(pool, { activeCount: 0, succeeded: 0, cancelled: 1 });
});

testPaths("a thread is busy until its cancelled task has cleaned up", function* ({ board, makePool }) {
  const pool = yield* makePool({ interruptGrace: "1 minute" });
  const future = yield* submitQueued(pool, board, tasks.slowCleanup(0));
  yield* wait(board.entered(0));
  yield* future.cancel();
  yield* wait(board.entered(1));
  const next = yield* pool.submit(tasks.mark(2));
  yield* assertStats(pool, { activeCount: 1, queueSize: 1 });
  board.open(0);
  assertEquals([yield* next.await, board.exits(0)], [2, 1]);
});

testPaths("a cancellation that races with the task's end spares the next task", function* ({ board, makePool }) {
  const pool = yield* makePool({ interruptGrace: "1 minute" });
  for (const id of range(300)) {
    const racing = yield* occupy(pool, board, id), next = yield* pool.submit(tasks.wasInterrupted());
    board.open(id);
    for (let spins = id * 40; spins > 0; spins--) board.exits(id);
    yield* racing.cancel();
    assertEquals(yield* next.await, false);
  }
});

testPaths("a thread that does not answer is stopped and replaced", function* ({ board, logs, makePool }) {
  const pool = yield* makePool({ interruptGrace: 100 });
  for (const [id, task] of [tasks.spin, tasks.spinInRegExp].entries()) {
    const future = yield* submitQueued<unknown, never>(pool, board, task(id));
    const next = yield* pool.submit(tasks.double(id));
    yield* wait(board.entered(id));
    yield* future.cancel();
    assertEquals(yield* next.await, 2 * id);
  }
  yield* assertStats(pool, { stoppedThreads: 2, abandonedThreads: 0, poolSize: 1, largestPoolSize: 1 });
  assertEquals(logsWith(logs, "interruptGrace of 100 ms").length, 2);
}, ["stoppable"]);

testPaths("a thread that answers but never ends is stopped after cleanupGrace", function* ({ board, logs, makePool }) {
  const pool = yield* makePool({ interruptGrace: 500, cleanupGrace: 10 });
  const future = yield* submitQueued(pool, board, tasks.listensButNeverSettles(0));
  yield* wait(board.entered(0));
  yield* future.cancel();
  assertEquals(yield* pool.run(tasks.double(1)), 2);
  yield* assertStats(pool, { stoppedThreads: 1 });
  assertEquals(logsWith(logs, "cleanupGrace of 10 ms").length, 1);
});

test("threads that cannot be stopped are abandoned, up to a limit", function* ({ board, logs, makePool }) {
  let releases = 0;
  const spawn: Spawn = (options) => {
    const worker = spawnWeb(options);
    return { terminate: () => (releases++, worker.terminate()) };
  };
  const pool = yield* makePool({ factory: Layer.succeed(ThreadFactory, { spawn }), interruptGrace: 100 });
  const strand = (id: number) =>
    Effect.flatMap(
      pool.submit(tasks.stubborn(id)),
      (future) => Effect.andThen(wait(board.entered(id)), future.cancel()),
    );
  yield* strand(0);
  const waiting = yield* pool.submit(tasks.mark(5));
  assertEquals(yield* waiting.await, 5);
  yield* strand(1);
  yield* failsWith(pool.run(tasks.mark(6)), StartFailed);
  yield* assertStats(pool, { abandonedThreads: 2, poolSize: 1, activeCount: 1 });
  assertEquals(logsWith(logs, "Abandoned thread").length, 2);

  board.open(1);
  yield* untilStats(pool, { activeCount: 0 });
  assertEquals([yield* pool.run(tasks.mark(7)), board.entries(5), board.entries(6)], [7, 1, 0]);
  yield* pool.shutdown;
  yield* pool.awaitTermination;
  assertEquals(board.exits(0), 0);
  const before = releases;
  board.open(0);
  // The pool keeps an abandoned thread's port open until that thread ends, and the sanitizer would see it.
  yield* until(Effect.sync(() => releases), (count) => count > before);
});

for (const [path, queue] of Object.entries({ window: WorkQueue.unbounded(), "hand-off": handOffQueue })) {
  test(
    `timeout counts running time alone (${path})`,
    function* ({ board, makePool }) {
      const slowToLoad = yield* misbehaving("await"), pool = yield* makePool({ queue });
      yield* occupy(pool, board, 0);
      const future = yield* pool.submit(slowToLoad.gated(1), { timeout: "1 second" });
      yield* TestClock.adjust("1 hour");
      board.open(0);
      yield* untilStats(pool, { queueSize: 0 });
      yield* TestClock.adjust("1 hour");
      slowToLoad.finishLoading();
      yield* wait(board.entered(1));
      assertEquals(yield* future.status, "running");
      yield* TestClock.adjust(999);
      assertEquals(yield* future.status, "running");
      yield* TestClock.adjust(1);
      assertEquals((yield* failsWith(future.await, TaskTimedOut)).phase, "running");
      yield* wait(board.exited(1));
      yield* assertStats(pool, { failed: 1 });
    },
    {},
    testClock,
  );
}

test(
  "queueTimeout limits the wait for room and in the queue, and not the run",
  function* ({ board, makePool }) {
    const pool = yield* makePool({ queue: WorkQueue.bounded(1), rejection: "wait" }), options = { queueTimeout: 100 };
    const running = yield* pool.submit(tasks.gated(0), options);
    const queued = yield* pool.submit(tasks.mark(1), { queueTimeout: 200 });
    const waiting = yield* Effect.forkChild(pool.run(tasks.mark(2), options), { startImmediately: true });
    yield* TestClock.adjust(100);
    assertEquals((yield* failsWith(Fiber.join(waiting), TaskTimedOut)).phase, "queued");
    yield* TestClock.adjust(100);
    assertEquals((yield* failsWith(queued.await, TaskTimedOut)).phase, "queued");
    board.open(0);
    yield* running.await;
    assertEquals([board.entries(1), board.entries(2)], [0, 0]);
  },
  {},
  testClock,
);
