// Threads that do not take up a task, or do not let go of one.
import { assertEquals } from "@std/assert";
import { Effect, Fiber, Stream } from "effect";
import { TaskRejected, TaskTimedOut, ThreadFactory, type ThreadPool, transfer, WorkQueue } from "@spindle/executor";
import type { Board } from "./support/board.ts";
import {
  assertStats,
  failsWith,
  logsWith,
  occupy,
  range,
  start,
  test,
  testFactories,
  testPaths,
  until,
  wait,
} from "./support/harness.ts";
import { makeScheduler } from "./support/scheduling.ts";
import { tasks } from "./support/tasks.ts";
import { trouble } from "./support/trouble.ts";

/** Blocks the most recently idle thread until gate `id + 1` opens, and gives its name. */
const blockThread = (pool: ThreadPool, board: Board, id: number) =>
  Effect.tap(pool.run(trouble.leaveBlock(id)), () => (board.open(id), wait(board.entered(id))));

/** Cancels a task once it has entered. */
const abandon = (pool: ThreadPool, board: Board, id: number) =>
  Effect.raceFirst(pool.run(trouble.deaf(id)), wait(board.entered(id)));

testPaths("a task moves from a blocked thread to another, with all that it moves", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2, interruptGrace: "1 minute" });
  yield* pool.broadcast(trouble.markLarge({ id: 9, bytes: new Uint8Array(1) }));
  for (const [id, size] of [[0, 1], [2, 260_000], [4, -8]]) {
    const blocked = yield* blockThread(pool, board, id), bytes = new Uint8Array(Math.abs(size)).fill(7);
    const input = { id: 10 + id, bytes }, task = trouble.markLarge(size < 0 ? transfer(input, [bytes.buffer]) : input);
    const [thread, last] = yield* pool.run(task);
    assertEquals([thread === blocked, last], [false, 7]);
    board.open(id + 1);
    yield* pool.broadcast(tasks.double(1));
    assertEquals(board.entries(10 + id), 1);
  }
  yield* assertStats(pool, { stoppedThreads: 0, largestPoolSize: 2 });
});

testPaths("a task on a blocked thread counts as waiting, and keeps its place", function* ({ board, makePool }) {
  const order: Array<unknown> = [],
    afterExecute = ({ input }: { input: unknown }) => Effect.sync(() => order.push(input));
  const pool = yield* makePool({ interruptGrace: "1 minute", afterExecute });
  yield* blockThread(pool, board, 0);
  assertEquals(
    (yield* failsWith(pool.run(tasks.mark(5), { timeout: 1, queueTimeout: 1 }), TaskTimedOut)).phase,
    "queued",
  );
  assertEquals((yield* failsWith(pool.broadcast(tasks.mark(5), { queueTimeout: 1 }), TaskTimedOut)).phase, "queued");
  board.open(1);
  yield* blockThread(pool, board, 2);
  const futures = yield* Effect.forEach([6, 7], (id) => pool.submit(tasks.mark(id)));
  yield* until(futures[0].status, (status) => status === "queued");
  assertEquals((yield* pool.queued).map((task) => task.input), [6, 7]);
  board.open(3);
  yield* Effect.andThen(pool.shutdown, pool.awaitTermination);
  assertEquals([board.entries(5), order], [0, [0, 2, 6, 7]]);
});

testPaths("a thread that stays blocked is replaced, and a broadcast follows it", function* ({ board, logs, makePool }) {
  const pool = yield* makePool({ name: "p", interruptGrace: 100 });
  yield* blockThread(pool, board, 0);
  assertEquals(yield* pool.run(tasks.whoAmI()), "p-thread-2");
  yield* blockThread(pool, board, 2);
  assertEquals(yield* pool.broadcast(tasks.whoAmI()), ["p-thread-3"]);
  yield* assertStats(pool, { stoppedThreads: 2, poolSize: 1, failed: 0 });
  assertEquals(logsWith(logs, "left behind still blocked it").length, 2);
}, ["stoppable"]);

const graces = { interruptGrace: 100, cleanupGrace: "1 hour" } as const;

testPaths("a handler that cannot know of its interruption gives way to a task", function* ({ board, logs, makePool }) {
  const pool = yield* makePool(graces);
  yield* abandon(pool, board, 0);
  assertEquals(yield* pool.run(tasks.double(1)), 2);
  yield* Effect.raceFirst(Stream.runDrain(pool.stream(trouble.deafStream(1))), wait(board.entered(1)));
  yield* pool.shutdown;
  yield* pool.awaitTermination;
  assertEquals(logsWith(logs, "interruptGrace of 100 ms").length, 2);
});

test("it runs on while nothing wants its thread, and so does one that listens", function* ({ board, makePool }) {
  const spared = yield* makePool(graces), listening = yield* makePool(graces), wanted = yield* makePool(graces);
  yield* abandon(spared, board, 0);
  yield* Effect.raceFirst(listening.run(tasks.slowCleanup(2)), wait(board.entered(2)));
  const next = yield* listening.submit(tasks.double(1));
  // By the time that a later grace has passed, theirs have.
  yield* Effect.andThen(abandon(wanted, board, 1), wanted.run(tasks.double(1)));
  board.open(0);
  board.open(2);
  yield* Effect.all([wait(board.exited(0)), next.await]);
  for (const pool of [spared, listening]) yield* assertStats(pool, { stoppedThreads: 0 });
});

test("it gives way to tasks that are turned away, to its key's next input, and to its series", function* (kit) {
  const { board, makePool } = kit, full = yield* makePool({ ...graces, queue: WorkQueue.synchronous() });
  yield* abandon(full, board, 0);
  yield* failsWith(full.run(tasks.double(1)), TaskRejected);
  yield* until(full.stats, (stats) => stats.stoppedThreads === 1);

  const { pool, scheduler } = yield* makeScheduler(kit, { ...graces, coreSize: 2 });
  const keyed = pool.mapExit([1, 2], (id) => id === 1 ? trouble.deaf(1) : tasks.mark(2), { key: () => 0, timeout: 1 });
  yield* Stream.runDrain(keyed);
  const series = yield* scheduler.scheduleAtFixedRate(trouble.deaf(3), { period: 1, timeout: 1 });
  yield* failsWith(series.await, TaskTimedOut);
  assertEquals([board.entries(2), board.exits(1), board.exits(3)], [1, 0, 0]);
});

test("with no thread to stop, its place is given up until it ends", function* ({ board, makePool }) {
  const pool = yield* makePool({ ...graces, factory: ThreadFactory.inline() });
  yield* abandon(pool, board, 0);
  assertEquals(yield* pool.run(tasks.double(1)), 2);
  yield* assertStats(pool, { abandonedThreads: 1 });
  board.open(0);
  yield* wait(board.exited(0));
});

testPaths("a loop around a call that throws is stopped, every time", function* ({ board, makePool }) {
  const pool = yield* makePool({ interruptGrace: 100 });
  for (const id of range(5)) {
    yield* Effect.raceFirst(pool.run(trouble.retry(id)), wait(board.entered(id)));
    yield* pool.run(tasks.double(1));
  }
  yield* assertStats(pool, { stoppedThreads: 5, abandonedThreads: 0 });
});

testFactories("so is one around a node: module's", function* ({ board, makePool }) {
  const pool = yield* makePool({ interruptGrace: 100 });
  for (const id of range(4)) {
    yield* Effect.raceFirst(pool.run(trouble.retryInNode(id)), wait(board.entered(id)));
    yield* pool.run(tasks.double(1));
  }
  yield* assertStats(pool, { stoppedThreads: 4, abandonedThreads: 0 });
});

testPaths("a broadcast waits for the thread that replaces one being stopped", function* ({ board, logs, makePool }) {
  const pool = yield* makePool({ name: "p", interruptGrace: 100 });
  yield* Effect.raceFirst(pool.run(tasks.spin(0)), wait(board.entered(0)));
  yield* until(Effect.sync(() => logs.length), (count) => count > 0);
  assertEquals(yield* pool.broadcast(tasks.whoAmI()), ["p-thread-2"]);
}, ["stoppable"]);

test("a broadcast starts the core threads that are missing, and at least one", function* ({ board, makePool }) {
  assertEquals(yield* (yield* makePool({ coreSize: 0 })).broadcast(tasks.double(1)), [2]);
  const pool = yield* makePool({ coreSize: 3 });
  yield* occupy(pool, board, 0);
  const fiber = yield* start(pool.broadcast(tasks.double(1)));
  board.open(0);
  assertEquals(yield* Fiber.join(fiber), [2, 2, 2]);
});

test("a blocked thread is noticed whichever call reads its report", function* ({ board, makePool }) {
  const pool = yield* makePool({ interruptGrace: 100 });
  yield* pool.run(tasks.mark(9));
  yield* pool.execute(trouble.workThenBlock(0));
  const next = yield* pool.submit(tasks.mark(1));
  // Long enough for the pool to have seen the first task running, and stopped looking.
  yield* Effect.sleep(250);
  board.open(0);
  while (board.entries(0) === 0);
  yield* pool.stats;
  assertEquals(yield* next.await, 1);
});

test("a scheduled handler that cannot know of its interruption runs on until shutdown", function* (kit) {
  const { board } = kit, { pool, scheduler } = yield* makeScheduler(kit, graces), other = yield* kit.makePool(graces);
  yield* failsWith((yield* scheduler.schedule(trouble.deaf(0), 0, { timeout: 1 })).await, TaskTimedOut);
  yield* Effect.andThen(abandon(other, board, 1), other.run(tasks.double(1)));
  yield* assertStats(pool, { stoppedThreads: 0 });
  yield* Effect.andThen(scheduler.shutdown, scheduler.awaitTermination);
  yield* assertStats(pool, { stoppedThreads: 1 });
});

test("a stuck task's thread does not wait for another task that has had its grace", function* ({ board, makePool }) {
  const pool = yield* makePool({ concurrency: 3, interruptGrace: 100, cleanupGrace: "10 minutes" });
  const futures = [yield* pool.submit(tasks.neverSettles(0)), yield* pool.submit(tasks.neverSettles(1))];
  yield* Effect.andThen(wait(board.entered(0)), wait(board.entered(1)));
  for (const future of futures) yield* future.cancel();
  yield* futures[0].stopped!({ hurry: true });
  yield* assertStats(pool, { stoppedThreads: 1 });
});
