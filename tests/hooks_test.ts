import { assertEquals } from "@std/assert";
import { Deferred, Effect } from "effect";
import { type ThreadPool, WorkQueue } from "@spindle/executor";
import { assertStats, logsWith, range, test, testFactories, testPaths } from "./support/harness.ts";
import { tasks } from "./support/tasks.ts";

testFactories("hooks run around each task in order, and terminated runs in TIDYING", function* ({ board, makePool }) {
  const calls: Array<string> = [];
  const note = (text: () => string) => Effect.andThen(Effect.yieldNow, Effect.sync(() => void calls.push(text())));
  const pool: ThreadPool = yield* makePool({
    name: "p",
    beforeExecute: (task, thread) => note(() => `before ${task.name} on ${thread}, run ${board.entries(1)} times`),
    afterExecute: (task, exit) => note(() => `after ${task.name}: ${exit._tag}`),
    terminated: Effect.flatMap(Effect.suspend(() => pool.stats), ({ state }) => note(() => state)),
  });
  yield* pool.invokeAll([tasks.mark(1), tasks.throwValue(2)]);
  yield* pool.shutdown;
  yield* pool.awaitTermination;
  assertEquals(calls, [
    "before mark on p-thread-1, run 0 times",
    "after mark: Success",
    "before throwValue on p-thread-1, run 1 times",
    "after throwValue: Failure",
    "TIDYING",
  ]);
});

test("an async hook is told to return an Effect, and its rejection harms nothing", function* ({ logs, makePool }) {
  const pool = yield* makePool({ beforeExecute: () => Promise.reject(new Error()) as never });
  assertEquals(yield* pool.run(tasks.double(2)), 4);
  assertEquals(logsWith(logs, "'beforeExecute' must return an Effect").length, 1);
});

testFactories("a hook that throws is logged, and the task and the pool go on", function* ({ logs, makePool }) {
  const pool = yield* makePool({
    beforeExecute: () => {
      throw new Error("early");
    },
    afterExecute: () => Effect.die(new Error("late")),
    terminated: Effect.die(new Error("last")),
  });
  assertEquals(yield* pool.run(tasks.double(2)), 4);
  yield* pool.shutdown;
  yield* pool.awaitTermination;
  assertEquals(["early", "late", "last"].map((text) => logsWith(logs, `Error: ${text}`).length), [1, 1, 1]);
});

testFactories("cancelling a task during beforeExecute interrupts the hook", function* ({ board, makePool }) {
  const entered = yield* Deferred.make<void>();
  const beforeExecute = ({ input }: { input: unknown }) =>
    input === 1 ? Effect.andThen(Deferred.succeed(entered, undefined), Effect.never) : Effect.void;
  const pool = yield* makePool({ beforeExecute });
  const future = yield* pool.submit(tasks.mark(1));
  yield* Deferred.await(entered);
  yield* future.cancel();
  assertEquals([yield* pool.run(tasks.mark(2)), board.entries(1)], [2, 0]);
});

testPaths("a slow afterExecute delays no result, and termination waits for it", function* ({ makePool }) {
  const release = yield* Deferred.make<void>(), seen: Array<unknown> = [];
  const pool = yield* makePool({
    afterExecute: (task) => Effect.map(Deferred.await(release), () => void seen.push(task.input)),
  });
  for (const n of range(20)) yield* pool.run(tasks.double(n));
  yield* pool.shutdown;
  yield* assertStats(pool, { state: "SHUTDOWN" });
  yield* Deferred.succeed(release, undefined);
  yield* pool.awaitTermination;
  assertEquals(seen, range(20));
});

testFactories("a task does not wait behind another's afterExecute while a thread idles", function* ({ makePool }) {
  const audited = yield* Deferred.make<unknown>();
  const pool: ThreadPool = yield* makePool({
    coreSize: 2,
    beforeExecute: () => Effect.void,
    afterExecute: ({ name }) =>
      name === "mark" ? Effect.asVoid(Deferred.into(Effect.orDie(pool.run(tasks.double(4))), audited)) : Effect.void,
  });
  yield* pool.prestartAllCoreThreads;
  yield* pool.run(tasks.mark(1));
  assertEquals(yield* Deferred.await(audited), 8);
});

testFactories("with hooks too, a thread is free before its task's future settles", function* ({ makePool }) {
  const hook = () => Effect.yieldNow;
  const pool = yield* makePool({ queue: WorkQueue.synchronous(), beforeExecute: hook, afterExecute: hook });
  for (const n of range(100)) assertEquals(yield* pool.run(tasks.double(n)), 2 * n);
});

test("an afterExecute that waits for its own thread survives a backlog of hooks", function* ({ makePool }) {
  const audited = yield* Deferred.make<unknown>();
  const pool: ThreadPool = yield* makePool({
    afterExecute: ({ input }) =>
      input === 0 ? Effect.asVoid(Deferred.into(Effect.orDie(pool.run(tasks.echo("audit"))), audited)) : Effect.void,
  });
  yield* pool.invokeAll(range(5000).map((n) => tasks.double(n)));
  assertEquals(yield* Deferred.await(audited), "audit");
});

test("shutdownNow does not hang on a hook that never ends", function* ({ makePool }) {
  const pool = yield* makePool({ interruptGrace: 100, afterExecute: () => Effect.never });
  yield* pool.invokeAll(range(50).map((n) => tasks.double(n)));
  yield* pool.shutdownNow;
  yield* pool.awaitTermination;
  yield* assertStats(pool, { state: "TERMINATED", succeeded: 50 });
});

test("a stopped thread is replaced while an earlier hook of its is still running", function* ({ makePool }) {
  const release = yield* Deferred.make<void>();
  const pool = yield* makePool({ interruptGrace: 100, afterExecute: () => Deferred.await(release) });
  yield* pool.run(tasks.double(1));
  yield* Effect.flip(pool.run(tasks.spin(0), { timeout: 1 }));
  assertEquals(yield* pool.run(tasks.double(2)), 4);
  yield* Deferred.succeed(release, undefined);
});

testFactories("a timeout does not count the wait for beforeExecute, or an earlier task", function* ({ makePool }) {
  const pool = yield* makePool({ beforeExecute: () => Effect.sleep(400) });
  for (const n of [1, 2]) assertEquals(yield* pool.run(tasks.double(n), { timeout: 300 }), 2 * n);
});

test("the event loop has turns between hooks that compute", function* ({ makePool }) {
  const perTurn = [0], never = new Int32Array(new SharedArrayBuffer(4));
  const allRan = yield* Deferred.make<void>(), allHeard = yield* Deferred.make<void>();
  const compute = Effect.sync(() => {
    if (perTurn[perTurn.length - 1]++ === 0) setImmediate(() => perTurn.push(0));
    Atomics.wait(never, 0, 0, 3);
  });
  // Each report that wakes the worker would run a hook too, so the first hook waits until all have come.
  const first = Deferred.await(allRan), last = Deferred.succeed(allHeard, undefined);
  const pool = yield* makePool({ afterExecute: ({ input }) => input === 0 ? first : input === 41 ? last : compute });
  yield* pool.invokeAll(range(42).map((n) => tasks.double(n)));
  yield* Effect.andThen(Deferred.succeed(allRan, undefined), Deferred.await(allHeard));
  yield* Effect.promise(() => new Promise((resolve) => setImmediate(resolve)));
  assertEquals(perTurn.reduce((sum, hooks) => sum + hooks), 40);
  assertEquals(perTurn.filter((hooks) => hooks > 8), []);
});
