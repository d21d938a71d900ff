import { assert, assertEquals, assertInstanceOf, assertStringIncludes } from "@std/assert";
import { Effect, Fiber, Layer, Stream } from "effect";
import {
  InvalidConfig,
  StartFailed,
  TaskRejected,
  TaskScheduler,
  TaskTimedOut,
  ThreadCrashed,
  ThreadFactory,
  ThreadPool,
  WorkQueue,
} from "@spindle/executor";
import { QUEUES } from "./soak/soak.ts";
import { awaiting } from "./support/awaiting.ts";
import type { Board } from "./support/board.ts";
import {
  assertStats,
  defectOf,
  failsWith,
  onlyOneThread,
  range,
  start,
  test,
  testPaths,
  untilStats,
  wait,
} from "./support/harness.ts";
import { Random } from "./support/random.ts";
import { tasks } from "./support/tasks.ts";

type Note = { value: unknown; n: number; start: number; thread: string };

const byValue = (notes: ReadonlyArray<Note>) => [...Map.groupBy(notes, (note) => note.value).values()];
const threadsOf = (notes: ReadonlyArray<Note>) => new Set(notes.map((note) => note.thread));
const assertInOrder = (notes: ReadonlyArray<Note>) =>
  byValue(notes).forEach((its) => assertEquals(its.toSorted((a, b) => a.start - b.start), its));

const threadOf = (pool: ThreadPool, affinity: string | number) => pool.run(tasks.whoAmI(), { affinity });
const occupyThreadOf = (pool: ThreadPool, board: Board, affinity: string, id: number) =>
  Effect.tap(pool.submit(tasks.gated(id), { affinity }), () => wait(board.entered(id)));

const mapNotes = (pool: ThreadPool, count: number, values: number, seed = 1) => {
  const random = new Random(seed);
  const inputs = range(count).map((n) => ({
    value: `v${random.below(values)}`,
    n,
    pause: random.chance(0.01),
    ballast: random.chance(0.01) ? new Uint8Array(260_000) : undefined,
  }));
  return pool.map(inputs, awaiting.note, { affinity: ({ value }) => value });
};

for (const [name, queue] of Object.entries(QUEUES)) {
  for (const concurrency of [1, 8]) {
    test(`equal values run on one thread, in order (${name}, concurrency ${concurrency})`, function* ({ makePool }) {
      const pool = yield* makePool({ coreSize: 3, queue, concurrency });
      const notes = yield* Stream.runCollect(mapNotes(pool, 5000, 20));
      assertInOrder(notes);
      assertEquals(byValue(notes).map((its) => threadsOf(its).size), range(20).map(() => 1));
      assertEquals(threadsOf(notes).size, 3);
    });
  }
}

test("so they do on inline threads", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2, factory: ThreadFactory.inline() });
  const notes = yield* Stream.runCollect(mapNotes(pool, 500, 4));
  assertInOrder(notes);
  assertEquals(byValue(notes).map((its) => threadsOf(its).size), [1, 1, 1, 1]);
});

test("a few values are spread evenly, whatever they are", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 4 }), values = [0, 4096, "a", "", NaN, 0.5, -7, "名"];
  const names = yield* Effect.forEach(values, (value) => threadOf(pool, value));
  assertEquals([...Map.groupBy(names, String).values()].map((its) => its.length), [2, 2, 2, 2]);
  assertEquals(yield* Effect.forEach([-0, ...values.slice(1)], (value) => threadOf(pool, value)), names);
});

for (const concurrency of [1, 4]) {
  testPaths(`order holds while the pool is resized (concurrency ${concurrency})`, function* ({ makePool }) {
    const pool = yield* makePool({ coreSize: 3, concurrency }), sizes = [1, 4, 2, 3];
    const resize = ({ n }: Note, size = sizes[n / 1000 % 4]) =>
      n % 1000 === 0 ? pool.reconfigure({ coreSize: size, maxSize: size }) : Effect.void;
    assertInOrder(yield* Stream.runCollect(Stream.tap(mapNotes(pool, 12_000, 50), resize)));
  }, ["stoppable"]);
}

test("threads that a resize adds take a share of the values", function* ({ makePool }) {
  const pool = yield* makePool(), place = Effect.forEach(range(12), (value) => threadOf(pool, value));
  const [first] = yield* place;
  yield* pool.reconfigure({ coreSize: 3, maxSize: 3 });
  const names = yield* place;
  assertEquals([...Map.groupBy(names, String).values()].map((its) => its.length), [4, 4, 4]);
  assert(names.includes(first));
});

testPaths("with and without a value, one thread's tasks start in the order of submission", function* (kit) {
  const pool = yield* kit.makePool();
  const futures = yield* Effect.forEach(
    range(600),
    (n) => pool.submit(awaiting.note({ value: 0, n }), { affinity: n % 7 < 3 ? undefined : n % 5 }),
  );
  assertInOrder(yield* Effect.forEach(futures, (future) => future.await));
});

for (const [name, queue] of Object.entries({ ...QUEUES, small: WorkQueue.bounded(1) })) {
  test(`tasks for a busy thread hold up none for another (${name})`, function* ({ board, makePool }) {
    const pool = yield* makePool({ coreSize: 2, queue, rejection: "wait" });
    const blocker = yield* occupyThreadOf(pool, board, "a", 0), other = yield* threadOf(pool, "b");
    const behind = yield* Effect.forEach(range(3), () => start(threadOf(pool, "a")));
    assertEquals([yield* threadOf(pool, "b"), yield* pool.run(tasks.whoAmI())], [other, other]);
    board.open(0);
    assertEquals(new Set(yield* Fiber.joinAll(behind)), new Set([yield* blocker.await]));
  });
}

test("they count toward the capacity, and obey the policy and the limits", function* ({ board, makePool }) {
  const pool = yield* makePool({ queue: WorkQueue.bounded(3) }), a = { affinity: "a" };
  yield* occupyThreadOf(pool, board, "a", 0);
  assertEquals((yield* failsWith(pool.run(tasks.mark(1), { ...a, queueTimeout: 1 }), TaskTimedOut)).phase, "queued");
  const oldest = yield* pool.submit(tasks.mark(2), a);
  yield* pool.submit(tasks.mark(3));
  const last = yield* pool.submit(tasks.mark(4), a);
  for (const options of [a, {}]) yield* failsWith(pool.submit(tasks.mark(5), options), TaskRejected);
  yield* assertStats(pool, { queueSize: 3 });
  yield* pool.reconfigure({ rejection: "discardOldest" });
  yield* pool.submit(tasks.mark(6), a);
  assertEquals((yield* failsWith(oldest.await, TaskRejected)).reason, "evicted");
  assertEquals([yield* last.status, (yield* pool.queued).map(({ input }) => input)], ["queued", [3, 4, 6]]);
  assert(yield* last.cancel({ ifQueued: true }));
  assertEquals((yield* pool.shutdownNow).map(({ input }) => input), [3, 6]);
});

testPaths("a replacement takes over its predecessor's values, with fresh state", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  const noteAll = (n: number) =>
    Effect.forEach(["a", "b", "c", "d"], (value) => pool.submit(awaiting.note({ value, n }), { affinity: value }));
  const before = yield* Effect.forEach(yield* noteAll(0), (future) => future.await);
  yield* occupyThreadOf(pool, board, "a", 1);
  const crash = yield* pool.submit(tasks.crash({ id: 2, how: "exit" }), { affinity: "a" }), queued = yield* noteAll(1);
  board.open(1);
  yield* failsWith(crash.await, ThreadCrashed);
  const after = yield* Effect.forEach(queued, (future) => future.await),
    wasLost = (i: number) => before[i].thread === before[0].thread;
  assertEquals(after.map((note) => note.last), range(4).map((i) => wasLost(i) ? undefined : 0));
  assertEquals(after.map((note) => note.thread), range(4).map((i) => wasLost(i) ? after[0].thread : before[i].thread));
});

test("order holds across recycled and expired threads", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2, maxTasksPerThread: 200, keepAlive: 20, allowCoreTimeout: true });
  assertInOrder(yield* Stream.runCollect(mapNotes(pool, 1000, 10)));
  yield* untilStats(pool, { poolSize: 0 });
  assertInOrder(yield* Stream.runCollect(mapNotes(pool, 100, 10)));
});

const mapSizes = (pool: ThreadPool, inputs: Array<{ value: unknown; n: number; size: number; gate?: number }>) =>
  pool.map(inputs, awaiting.noteOfSize, { affinity: ({ value }) => value }).pipe(
    Stream.mapEffect(([note]) => Effect.as(Effect.yieldNow, note)),
    Stream.runCollect,
  );

test("order holds while large results make a map hold its tasks back", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  assertInOrder(yield* mapSizes(pool, range(2000).map((n) => ({ value: n % 3, n, size: n < 1000 ? 0 : 100_000 }))));
  const spikes = range(4000).map((n) => ({ value: n % 50 === 0, n, size: n > 500 && n % 400 === 0 ? 5e6 : 0 }));
  for (const _ of range(5)) assertInOrder(yield* mapSizes(pool, spikes.map((it) => ({ ...it, value: +it.value }))));
});

test("and when a shutdown lets those tasks go", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  const inputs = range(12).map((n) => ({ n, value: +(n === 2), size: n === 2 ? 5e6 : 0, gate: n ? undefined : 0 }));
  const notes = yield* start(mapSizes(pool, inputs));
  yield* Effect.andThen(wait(board.entered(0)), untilStats(pool, { succeeded: 1 }));
  yield* pool.shutdown;
  board.open(0);
  assertInOrder(yield* Fiber.join(notes));
});

test("a pool that keeps no threads starts some for them, and shutdown lets them run", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 0, maxSize: 2, queue: WorkQueue.synchronous(), rejection: "wait" });
  assert((yield* threadOf(pool, "a")) !== (yield* threadOf(pool, "b")));
  const fixed = yield* makePool({ coreSize: 2 });
  const futures = yield* Effect.forEach(range(20), (n) => fixed.submit(tasks.double(n), { affinity: n % 3 }));
  yield* fixed.shutdown;
  assertEquals(yield* Effect.forEach(futures, (future) => future.await), range(20).map((n) => 2 * n));
});

test("when no thread can start, they fail", function* ({ makePool }) {
  const spawn = () => {
    throw new Error("no threads today");
  };
  const pool = yield* makePool({ coreSize: 2, factory: Layer.succeed(ThreadFactory, { spawn }) });
  const futures = yield* Effect.forEach(range(6), (n) => pool.submit(tasks.double(n), { affinity: n % 3 }));
  for (const future of futures) yield* failsWith(future.await, StartFailed);
});

test("while starts fail, a new value goes to a thread that works", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2, concurrency: 4, factory: onlyOneThread() });
  yield* Effect.andThen(pool.submit(awaiting.gated(0), { affinity: "a" }), wait(board.entered(0)));
  assertEquals(yield* pool.run(tasks.double(1), { affinity: "b" }), 2);
  board.open(0);
});

test("invokeAll, stream and the scheduler take it too", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 3 }), a = { affinity: "a" }, name = yield* threadOf(pool, "a");
  yield* pool.prestartAllCoreThreads;
  const exits = yield* pool.invokeAll(range(9).map(() => tasks.whoAmI()), a);
  const scheduler = yield* Effect.provideService(TaskScheduler.make(), ThreadPool, pool);
  yield* threadOf(pool, "b");
  const scheduled = yield* scheduler.schedule(tasks.whoAmI(), 1, a);
  assertEquals(new Set([...yield* Effect.all(exits), yield* scheduled.await]), new Set([name]));
  assertEquals(yield* Stream.runCollect(pool.stream(tasks.count(2), a)), [0, 1]);
});

test("a value that is no string or number is refused", function* ({ makePool }) {
  const pool = yield* makePool();
  const attempts = [
    ...[{}, null, true, 1n, () => 1].map((value) => threadOf(pool, value as never)),
    Stream.runDrain(pool.map([1], tasks.double, { affinity: () => undefined as never })),
    Stream.runDrain(pool.map([1], tasks.double, { affinity: "a" as never })),
    pool.broadcast(tasks.double(1), { affinity: "a" }),
  ];
  for (const attempt of attempts) {
    const error = yield* defectOf(attempt);
    assertInstanceOf(error, InvalidConfig);
    assertStringIncludes(error.message, "'affinity' must be");
  }
});
