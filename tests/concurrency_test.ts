import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { Deferred, Effect, Fiber, Stream } from "effect";
import {
  type Future,
  InvalidConfig,
  StartFailed,
  TaskCancelled,
  TaskRejected,
  TaskTimedOut,
  ThreadCrashed,
  ThreadFactory,
  type ThreadPool,
  transfer,
  WorkQueue,
} from "@spindle/executor";
import { QUEUES } from "./soak/soak.ts";
import { awaiting } from "./support/awaiting.ts";
import type { Board } from "./support/board.ts";
import { effects } from "./support/effect_tasks.ts";
import {
  assertStats,
  failsWith,
  logsWith,
  occupy,
  range,
  start,
  test,
  testPaths,
  until,
  untilStats,
  wait,
} from "./support/harness.ts";
import { Stuck, tasks as stuck } from "./support/never_loads.ts";
import { tasks } from "./support/tasks.ts";
import { trouble } from "./support/trouble.ts";

/** Submits tasks that await their gates, and waits until all have begun. */
const hold = (pool: ThreadPool, board: Board, ids: Array<number>) =>
  Effect.tap(
    Effect.forEach(ids, (id) => pool.submit(awaiting.gated(id))),
    () => wait(Promise.all(ids.map(board.entered))),
  );

const release = <A>(board: Board, ids: Array<number>, futures: Array<Future<A>>) =>
  Effect.suspend(() => (ids.forEach((id) => board.open(id)), Effect.forEach(futures, (future) => future.await)));

const FACTORIES = { stoppable: ThreadFactory.stoppable(), web: ThreadFactory.web(), inline: ThreadFactory.inline() };
for (const [kind, factory] of Object.entries(FACTORIES)) {
  for (const [name, queue] of Object.entries(QUEUES)) {
    test(`a thread holds as many tasks as it may, and no more (${kind}, ${name})`, function* ({ board, makePool }) {
      const pool = yield* makePool({ concurrency: 5, factory, queue, rejection: "wait" });
      const futures = yield* hold(pool, board, range(5)), sixth = yield* start(pool.run(awaiting.gated(5)));
      yield* failsWith(pool.run(tasks.mark(6), { queueTimeout: 20 }), TaskTimedOut);
      assertEquals(board.entries(5), 0);
      yield* release(board, [2], [futures[2]]);
      yield* wait(board.entered(5));
      const results = yield* release(board, range(6), futures);
      assertEquals([...results, yield* Fiber.join(sixth)].map((it) => it.heldAtStart), [1, 2, 3, 4, 5, 5]);
    });
  }
}

testPaths("a thread holds more tasks than a page of slots has, large ones too", function* ({ board, makePool }) {
  const pool = yield* makePool({ concurrency: 1e9 }), ids = range(200);
  const bytesOf = (id: number) => new Uint8Array([8, 20_000, 260_000][id % 3]).fill(id);
  const futures = yield* Effect.forEach(ids, (id) => {
    const bytes = bytesOf(id);
    return pool.submit(awaiting.large(id % 4 === 0 ? transfer({ id, bytes }, [bytes.buffer]) : { id, bytes }));
  });
  yield* wait(Promise.all(ids.map(board.entered)));
  assertEquals(yield* release(board, ids.toReversed(), futures), ids.map(bytesOf));
});

testPaths("map fills every slot", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2, concurrency: 50 });
  const all = yield* start(Stream.runCount(pool.map(range(150), awaiting.gated)));
  yield* wait(Promise.all(range(100).map(board.entered)));
  range(150).forEach((id) => board.open(id));
  assertEquals(yield* Fiber.join(all), 150);
  assertEquals(yield* Stream.runCollect(pool.map(range(5000), tasks.doubleLater)), range(5000).map((n) => 2 * n));
});

testPaths("an idle thread comes before a thread with room", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 3, concurrency: 8 });
  yield* pool.prestartAllCoreThreads;
  const futures = (yield* Effect.forEach(range(3), (id) => hold(pool, board, [id]))).flat();
  assertEquals(new Set((yield* release(board, range(3), futures)).map((it) => it.threadName)).size, 3);
});

testPaths("no task waits behind a thread that has begun to compute", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2, concurrency: 8 });
  const computing = yield* pool.submit(awaiting.thenCompute(0)), others = yield* hold(pool, board, [2]);
  yield* wait(board.entered(0));
  yield* Effect.forEach(range(10), (n) => pool.run(tasks.double(n)));
  board.open(0);
  yield* wait(board.entered(1));
  const names = yield* Effect.forEach(range(20), () => pool.run(tasks.whoAmI()), { concurrency: 4 });
  board.open(1);
  assert(!names.includes(yield* computing.await));
  yield* release(board, [2], others);
});

testPaths("a task that only a computing thread could take is still queued", function* ({ board, makePool }) {
  const pool = yield* makePool({ concurrency: 8 }), computing = yield* pool.submit(awaiting.thenCompute(0));
  yield* pool.run(tasks.double(1));
  board.open(0);
  yield* wait(board.entered(1));
  assertEquals((yield* failsWith(pool.run(tasks.mark(2), { queueTimeout: 5 }), TaskTimedOut)).phase, "queued");
  const queued = yield* pool.submit(tasks.mark(3));
  yield* until(queued.status, (status) => status === "queued");
  board.open(1);
  assertEquals([yield* queued.await, board.entries(2)], [3, 0]);
  yield* computing.await;
  yield* assertStats(pool, { stoppedThreads: 0 });
});

for (const [queue, capacity] of [[WorkQueue.synchronous(), 0], [WorkQueue.bounded(2), 2]] as const) {
  test(`free slots are room, before a queue of ${capacity} is full and the pool grows`, function* (kit) {
    const pool = yield* kit.makePool({ concurrency: 3, maxSize: 2, queue }), ids = range(6 + capacity);
    const futures = yield* Effect.forEach(ids.slice(0, 3 + capacity), (id) => pool.submit(awaiting.gated(id)));
    yield* assertStats(pool, { poolSize: 1 });
    for (const id of ids.slice(3 + capacity)) futures.push(yield* pool.submit(awaiting.gated(id)));
    yield* failsWith(pool.submit(tasks.double(1)), TaskRejected);
    yield* untilStats(pool, { poolSize: 2, activeCount: 2, queueSize: capacity });
    yield* release(kit.board, ids, futures);
  });
}

test("a full priority queue keeps its order while slots are free", function* ({ board, makePool }) {
  const pool = yield* makePool({ concurrency: 3, queue: WorkQueue.priority({ capacity: 2 }) });
  const blocker = yield* occupy(pool, board, 9);
  for (const priority of [3, 1, 4, 2]) yield* pool.execute(tasks.double(priority), { priority });
  yield* failsWith(pool.submit(tasks.double(0)), TaskRejected);
  assertEquals((yield* pool.queued).map(({ input }) => input), [1, 2, 3, 4]);
  yield* release(board, [9], [blocker]);
});

testPaths("reconfigure raises and lowers it", function* ({ board, makePool }) {
  const pool = yield* makePool(), futures = yield* Effect.forEach(range(5), (id) => pool.submit(awaiting.gated(id)));
  yield* wait(board.entered(0));
  yield* pool.reconfigure({ concurrency: 3 });
  yield* wait(board.entered(2));
  yield* pool.reconfigure({ concurrency: 1 });
  yield* release(board, [0, 1], futures.slice(0, 2));
  yield* assertStats(pool, { concurrency: 1, queueSize: 2 });
  assertEquals((yield* release(board, range(5), futures)).map((it) => it.heldAtStart), [1, 2, 3, 1, 1]);
});

test("a concurrency that is no positive integer is refused", function* ({ makePool }) {
  const pool = yield* makePool();
  for (const concurrency of [0, -1, 1.5, NaN, Infinity, "2" as never]) {
    for (const attempt of [makePool({ concurrency }), pool.reconfigure({ concurrency })]) {
      assertStringIncludes((yield* failsWith(attempt, InvalidConfig)).message, "'concurrency' must be an integer >= 1");
    }
  }
});

testPaths("cancelling a task, or its time limit, touches no other", function* ({ board, makePool }) {
  const pool = yield* makePool({ concurrency: 4 }), futures = yield* hold(pool, board, range(3));
  yield* futures[1].cancel();
  yield* failsWith(pool.run(awaiting.gated(3), { timeout: 10 }), TaskTimedOut);
  yield* futures[1].stopped!();
  assertEquals([board.exits(0), board.exits(1), board.exits(2)], [0, 1, 0]);
  const later = yield* hold(pool, board, [4, 5]);
  const results = yield* release(board, range(6), [futures[0], futures[2], ...later]);
  assertEquals(results.map((it) => it.wasInterrupted), [false, false, false, false]);
});

test("each task logs with its own submitter's annotations", function* ({ logs, makePool }) {
  const pool = yield* makePool({ concurrency: 8 });
  const run = (n: number) => Effect.annotateLogs(pool.run(effects.logLater(n)), { n });
  yield* Effect.forEach(range(16), run, { concurrency: "unbounded" });
  assertEquals(logs.map(({ message, annotations }) => message[0] === annotations.n), range(16).map(() => true));
});

testPaths("a thread with a stuck task takes no more, and is stopped when its others have ended", function* (kit) {
  const { board } = kit, pool = yield* kit.makePool({ concurrency: 2, interruptGrace: 100 });
  const bystanders = yield* hold(pool, board, [0]);
  yield* failsWith(pool.run(tasks.neverSettles(1), { timeout: 1 }), TaskTimedOut);
  const next = yield* pool.submit(tasks.whoAmI());
  const impatient = yield* pool.submit(tasks.mark(2), { queueTimeout: 400 });
  yield* Effect.andThen(pool.shutdown, failsWith(impatient.await, TaskTimedOut));
  yield* assertStats(pool, { stoppedThreads: 0 });
  const [{ threadName, wasInterrupted }] = yield* release(board, [0], bystanders);
  assert((yield* next.await) !== threadName && !wasInterrupted);
  yield* assertStats(pool, { stoppedThreads: 1 });
});

test("tasks that die with a stuck one are told which it was", function* ({ board, makePool }) {
  const pool = yield* makePool({ concurrency: 3, interruptGrace: 100, cleanupGrace: 100 });
  const bystanders = yield* hold(pool, board, [0, 1]);
  yield* failsWith(pool.run(tasks.spin(2), { timeout: 1 }), TaskTimedOut);
  const next = yield* pool.submit(tasks.double(2));
  for (const future of bystanders) {
    const { message } = yield* failsWith(future.await, ThreadCrashed);
    assertStringIncludes(message, `held task "gated", as task "spin" was still running`);
  }
  assertEquals(yield* next.await, 4);
});

test("a thread that was only busy with another task goes back to work", function* ({ board, makePool }) {
  const pool = yield* makePool({ concurrency: 3, interruptGrace: 100 }), [cancelled] = yield* hold(pool, board, [1]);
  const [bystander] = yield* hold(pool, board, [2]), computing = yield* occupy(pool, board, 0);
  yield* cancelled.cancel();
  yield* failsWith(pool.run(tasks.mark(3), { queueTimeout: 300 }), TaskTimedOut);
  board.open(0);
  assertEquals(yield* pool.run(tasks.whoAmI()), yield* computing.await);
  yield* release(board, [2], [bystander]);
  yield* assertStats(pool, { stoppedThreads: 0 });
});

test("a deaf task is left alone while its thread has slots to spare", function* ({ board, makePool }) {
  const pool = yield* makePool({ concurrency: 3, interruptGrace: 100 }), name = yield* pool.run(tasks.whoAmI());
  yield* failsWith(pool.run(trouble.deaf(0), { timeout: 1 }), TaskTimedOut);
  yield* failsWith(pool.run(awaiting.gated(1), { timeout: 400 }), TaskTimedOut);
  assertEquals(yield* pool.run(tasks.whoAmI()), name);
  board.open(0);
});

testPaths("a crash fails the tasks that had begun, and no other", function* ({ board, makePool }) {
  const pool = yield* makePool({ concurrency: 3 }), begun = yield* hold(pool, board, [0, 1]);
  begun.push(yield* pool.submit(tasks.crash({ id: 2, how: "exit" })));
  const queued = yield* Effect.forEach(range(5, 3), (id) => pool.submit(tasks.mark(id)));
  for (const future of begun) yield* failsWith(future.await, ThreadCrashed);
  assertEquals(yield* release(board, [], queued), range(5, 3));
  assertEquals(range(8).map(board.entries), range(8).map(() => 1));
});

test("a module that never loads fails its task, and spares the thread's others", function* ({ board, makePool }) {
  const pool = yield* makePool({ concurrency: 2, startTimeout: 1500, interruptGrace: 100 });
  const bystanders = yield* hold(pool, board, [0]);
  yield* failsWith(pool.run(stuck.double(1)), StartFailed);
  yield* release(board, [0], bystanders);
  assertEquals(yield* pool.run(tasks.double(1)), 2);
});

test("a module that never loads fails each call of its actor", function* ({ makePool }) {
  const pool = yield* makePool({ concurrency: 2, startTimeout: 1500, interruptGrace: 100 });
  yield* Effect.all([1, 2].map((n) => failsWith(pool.run(Stuck("a").double(n)), StartFailed)), { concurrency: 2 });
});

testPaths("shutdown lets them all end, and shutdownNow interrupts them all", function* ({ board, makePool }) {
  const pool = yield* makePool({ concurrency: 3 }), futures = yield* hold(pool, board, range(3));
  const queued = yield* Effect.forEach([3, 4], (id) => pool.submit(awaiting.gated(id)));
  yield* pool.shutdown;
  yield* release(board, [0], [futures[0]]);
  yield* wait(board.entered(3));
  assertEquals((yield* pool.shutdownNow).map(({ input }) => input), [4]);
  for (const future of [...futures.slice(1), ...queued]) yield* failsWith(future.await, TaskCancelled);
  yield* pool.awaitTermination;
  assertEquals(range(5).map(board.exits), [1, 1, 1, 1, 0]);
});

test("hooks run once for each task", function* ({ board, makePool }) {
  const before: Array<unknown> = [], after: Array<unknown> = [];
  const pool = yield* makePool({
    concurrency: 4,
    beforeExecute: ({ input }) => Effect.andThen(Effect.yieldNow, Effect.sync(() => before.push(input))),
    afterExecute: ({ input }) => Effect.sync(() => after.push(input)),
  });
  const futures = yield* hold(pool, board, range(4));
  for (const id of [3, 1, 0, 2]) yield* release(board, [id], [futures[id]]);
  yield* Effect.andThen(pool.shutdown, pool.awaitTermination);
  assertEquals([before, after], [range(4), [3, 1, 0, 2]]);
});

testPaths("a thread that is to leave first ends what it holds, while the others work on", function* (kit) {
  const { board } = kit, pool = yield* kit.makePool({ coreSize: 2, concurrency: 4 });
  const futures = yield* hold(pool, board, [0, 1]);
  yield* pool.reconfigure({ coreSize: 1, maxSize: 1 });
  assertEquals(new Set(yield* Effect.forEach(range(10), () => pool.run(tasks.whoAmI()))).size, 1);
  yield* assertStats(pool, { poolSize: 2 });
  yield* release(board, [0, 1], futures);
  yield* untilStats(pool, { poolSize: 1 });
});

testPaths("maxTasksPerThread counts the tasks of all slots", function* ({ logs, makePool }) {
  const pool = yield* makePool({ concurrency: 3, maxTasksPerThread: 7 });
  const notes = yield* Stream.runCollect(pool.map(range(21), (n) => awaiting.note({ value: 0, n, pause: true })));
  assertEquals(Object.values(Object.groupBy(notes, (it) => it.thread)).map((its) => its!.length), [7, 7, 7]);
  assertEquals(logsWith(logs, "Stopping"), []);
});

test("cancelling a task interrupts its own beforeExecute, and no other hook", function* ({ board, makePool }) {
  const [inBefore, ranAfter] = yield* Effect.all([Deferred.make<void>(), Deferred.make<void>()]);
  const pool = yield* makePool({
    concurrency: 2,
    beforeExecute: ({ input }) =>
      input === 1 ? Effect.andThen(Deferred.succeed(inBefore, undefined), Effect.never) : Effect.void,
    afterExecute: ({ input }) =>
      input === 0 ? Effect.andThen(Effect.yieldNow, Deferred.succeed(ranAfter, undefined)) : Effect.void,
  });
  const first = yield* hold(pool, board, [0]), second = yield* pool.submit(awaiting.gated(1));
  yield* Deferred.await(inBefore);
  yield* release(board, [0], first);
  yield* second.cancel();
  yield* Deferred.await(ranAfter);
  assertEquals([yield* pool.run(tasks.double(5)), board.entries(1)], [10, 0]);
});

test("a task whose beforeExecute has run leaves a thread that computes for long", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2, concurrency: 4, beforeExecute: () => Effect.void });
  yield* Effect.andThen(pool.submit(awaiting.thenCompute(0)), wait(board.entered(0)));
  yield* hold(pool, board, [2]);
  board.open(0);
  yield* wait(board.entered(1));
  const doubled = yield* Effect.forEach(range(4), (n) => pool.run(tasks.double(n)), { concurrency: 4 });
  assertEquals(doubled, [0, 2, 4, 6]);
  [1, 2].forEach((id) => board.open(id));
});

test("a thread that has had its share of tasks has no room, whatever its slots", function* ({ board, makePool }) {
  const deaf = yield* makePool({ concurrency: 3, maxTasksPerThread: 2, interruptGrace: 100 });
  yield* failsWith(deaf.run(tasks.neverSettles(2), { timeout: 1 }), TaskTimedOut);
  assertEquals(yield* Effect.forEach([1, 2], (n) => deaf.run(tasks.double(n))), [2, 4]);

  const pool = yield* makePool({ concurrency: 8, maxSize: 2, maxTasksPerThread: 2, queue: WorkQueue.synchronous() });
  const held = yield* hold(pool, board, [0]);
  assertEquals(yield* Effect.forEach([1, 2], (n) => pool.run(tasks.double(n))), [2, 4]);
  yield* release(board, [0], held);
});
