import { assert, assertEquals, assertStringIncludes, assertThrows } from "@std/assert";
import { delay } from "@std/async";
import { Effect, Exit, Fiber, Stream } from "effect";
import {
  ActorLost,
  callback,
  TaskCancelled,
  TaskRejected,
  TaskThrew,
  TaskTimedOut,
  ThreadCrashed,
  WorkQueue,
} from "@spindle/executor";
import { promisesOf } from "@spindle/executor/promises";
import {
  Accounts,
  CLOSED,
  Flaky,
  Idling,
  misuse,
  NoSuchTenant,
  OPENED,
  Reopening,
  Saving,
  Scoped,
  SLOW_CLOSE,
} from "./support/actors.ts";
import {
  assertStats,
  defectOf,
  failsWith,
  logsWith,
  occupy,
  PROCESSES,
  range,
  test,
  testKinds,
  untilStats,
  wait,
} from "./support/harness.ts";
import { makeScheduler } from "./support/scheduling.ts";
import { tasks } from "./support/tasks.ts";

const testThreads = (name, body) => {
  test(`${name} (threads)`, body);
  test(`${name} (processes)`, body, { factory: PROCESSES });
};

/** A callback that waits until it is opened. */
function gate() {
  const entered = Promise.withResolvers(), opened = Promise.withResolvers();
  return {
    pause: callback(() => (entered.resolve(), opened.promise)),
    entered: wait(entered.promise),
    open: opened.resolve,
  };
}

testKinds("an actor opens at its first call, keeps its state, and is closed once", function* (kit) {
  const { pool, scheduler } = yield* makeScheduler(kit),
    { board } = kit,
    keys = range(600).map((i) => [1, "1", "b"][i % 3]);
  const totals = yield* Stream.runCollect(pool.map(keys, (key) => Accounts(key).add(1)));
  assertEquals([totals, board.entries(OPENED)], [range(600).map((i) => 1 + Math.floor(i / 3)), 3]);
  assertEquals(yield* Stream.runCollect(pool.stream(Accounts("c").count(2))), [1, 2]);
  assertEquals(yield* (yield* scheduler.schedule(Accounts("c").add(1), 0)).await, 3);
  assertEquals(yield* wait(promisesOf(pool).run(Accounts("c").add(1))), 4);
  yield* Effect.forEach(["c", "c", "never"], (key) => pool.run(Accounts.close(key)));
  assertEquals([board.exits(CLOSED), yield* pool.run(Accounts("c").add(1))], [1, 1]);
  yield* Effect.andThen(pool.shutdown, pool.awaitTermination);
  assertEquals([board.entries(OPENED), board.exits(CLOSED)], [5, 5]);
});

testKinds("each pool has actors of its own", function* ({ makePool }) {
  const pools = [yield* makePool(), yield* makePool()];
  assertEquals(yield* Effect.forEach(pools, (pool) => pool.run(Accounts("a").add(1))), [1, 1]);
});

testKinds("one actor has one call at a time, and others go on meanwhile", function* ({ makePool }) {
  const pool = yield* makePool({ concurrency: 2 }), { pause, entered, open } = gate();
  const futures = yield* Effect.forEach(range(200), () => pool.submit(Accounts("slow").addSlowly(pause)));
  yield* entered;
  assertEquals([yield* pool.run(Accounts("quick").add(1)), yield* pool.run(tasks.double(2))], [1, 4]);
  assert(yield* futures.pop()!.cancel({ ifQueued: true }));
  yield* assertStats(pool, { queueSize: 198 });
  for (const concurrency of [1, 8]) yield* pool.reconfigure({ concurrency });
  open();
  assertEquals(yield* Effect.forEach(futures, (future) => future.await), range(199, 1));
});

testKinds("an actor's stream may be read by a loop that calls that actor", function* ({ makePool }) {
  for (const concurrency of [1, 4]) {
    const pool = yield* makePool({ concurrency });
    const totals = Stream.mapEffect(pool.stream(Accounts("a").count(50)), () => pool.run(Accounts("a").add(1)));
    assertEquals(yield* Stream.runCollect(totals), range(50, 51));
  }
});

testKinds("if open fails, so does that call, and the next tries again", function* ({ makePool }) {
  const pool = yield* makePool(), [first, second] = yield* pool.invokeAll([Flaky("a").add(1), Flaky("a").add(1)]);
  assertStringIncludes((yield* failsWith(first, TaskThrew)).message, 'Task "Flaky.add" threw Error: not yet');
  assertEquals(yield* second, 1);
});

testKinds("an Effect opens an actor in a scope of its own, with the set's services", function* ({ makePool, board }) {
  const pool = yield* makePool();
  assertEquals(yield* Stream.runCollect(pool.stream(Scoped("a").letters())), ["-", "a"]);
  assertEquals([yield* pool.run(Scoped("a").name()), board.exits(CLOSED)], ["-a-", 0]);
  yield* pool.run(Scoped.close("a"));
  yield* failsWith(pool.run(Scoped("").name()), NoSuchTenant);
  assertEquals(board.exits(CLOSED), 2);
});

testKinds("an idle actor is closed, and its thread may then expire", function* ({ makePool, board }) {
  const pool = yield* makePool({ coreSize: 0, keepAlive: 1 });
  assertEquals(yield* pool.run(Idling("a").addSlowly(callback(() => delay(100)))), 1);
  yield* untilStats(pool, { poolSize: 0 });
  assertEquals([board.exits(CLOSED), yield* pool.run(Idling("a").add(1))], [1, 1]);
});

testKinds("an actor is not idle while a call waits for it", function* ({ makePool, board }) {
  const pool = yield* makePool(), { pause, open } = gate(), add = Idling("a").add(1);
  const calls = [add, Saving("left alone").ping(), Accounts("busy").addSlowly(pause), add];
  const all = yield* Effect.forkChild(pool.invokeAll(calls));
  yield* wait(board.entered(SLOW_CLOSE));
  board.open(SLOW_CLOSE);
  open();
  assertEquals(yield* (yield* Fiber.join(all))[3], 2);
});

testKinds("a call that times out behind an idle actor's disposal costs no thread", function* ({ makePool, board }) {
  const pool = yield* makePool({ interruptGrace: 100, cleanupGrace: 5000 });
  yield* pool.invokeAll([Accounts("other").add(1), Saving("a").ping()]);
  yield* wait(board.entered(SLOW_CLOSE));
  yield* failsWith(pool.run(Saving("a").ping(), { timeout: 20 }), TaskTimedOut);
  assertEquals(yield* pool.run(Accounts("other").add(1)), 2);
  board.open(SLOW_CLOSE);
  assertEquals(yield* pool.run(Saving("a").ping()), "pong");
});

testThreads("a stream that is left does not use up the news of a loss", function* ({ makePool }) {
  const pool = yield* makePool();
  yield* failsWith(pool.run(Accounts("a").crash()), ThreadCrashed);
  const plain = promisesOf(pool), elements = plain.stream(Accounts("a").count(3))[Symbol.asyncIterator]();
  const calls = [elements.next(), elements.return().then(() => plain.run(Accounts("a").add(1)))];
  const outcomes = yield* wait(Promise.allSettled(calls));
  assertEquals(outcomes.filter(({ reason }) => reason instanceof ActorLost).length, 1);
});

testKinds("a disposal that throws fails the close, or is logged", function* ({ makePool, logs }) {
  const pool = yield* makePool();
  yield* pool.run(Accounts("sticky").add(1));
  yield* failsWith(pool.run(Accounts.close("sticky")), TaskThrew);
  assertEquals([yield* pool.run(Accounts("sticky").add(1)), logs], [1, []]);
  yield* Effect.andThen(pool.shutdown, pool.awaitTermination);
  assertEquals(logsWith(logs, "Failed to close actor Accounts").length, 1);
});

testKinds("keep-alive, maxTasksPerThread and resizing leave a thread that has actors", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2, keepAlive: 1, allowCoreTimeout: true, maxTasksPerThread: 2 });
  const addToAll = Effect.flatMap(pool.invokeAll(range(20).map((key) => Accounts(key).add(1))), Effect.all);
  const sizes = [[2, 2], [0, 1], [4, 4], [1, 1]];
  for (const [round, [coreSize, maxSize]] of sizes.entries()) {
    yield* pool.reconfigure({ coreSize, maxSize });
    yield* Effect.andThen(pool.run(tasks.double(1)), Effect.sleep(5));
    assertEquals(yield* addToAll, range(20).map(() => round + 1));
  }
  yield* pool.invokeAll(range(20).map(Accounts.close));
  yield* untilStats(pool, { poolSize: 0, failed: 0 });
});

testThreads("after a crash, each actor's next call fails without having run", function* ({ makePool, board }) {
  const pool = yield* makePool();
  yield* pool.invokeAll([Accounts("a").add(5), Accounts("b").add(5), Accounts("c").add(5), Reopening("a").add(5)]);
  yield* occupy(pool, board, 0);
  const queued = [Accounts("a").crash(), Accounts("b").add(1), Accounts("b").add(1), Accounts("new").add(1)];
  const [crash, lost, ...rest] = yield* Effect.forEach(queued, (task) => pool.submit(task));
  board.open(0);
  yield* failsWith(crash.await, ThreadCrashed);
  assertStringIncludes((yield* failsWith(lost.await, ActorLost)).message, 'Accounts("b") lost its state');
  assertEquals(yield* Effect.forEach(rest, (future) => future.await), [1, 1]);
  for (const key of ["a", "c"]) {
    yield* failsWith(pool.run(Accounts(key).add(1)), ActorLost);
    assertEquals(yield* pool.run(Accounts(key).add(1)), 1);
  }
  assertEquals(yield* pool.run(Reopening("a").add(1)), 1);
});

testThreads("cancelling a call stops no thread, and a time limit does", function* ({ makePool, board }) {
  const pool = yield* makePool({ interruptGrace: 100, cleanupGrace: 100 });
  yield* pool.run(Accounts("other").add(1));
  const future = yield* pool.submit(Accounts("a").block(0));
  yield* Effect.andThen(wait(board.entered(0)), future.cancel());
  yield* failsWith(future.await, TaskCancelled);
  const waiting = yield* pool.submit(Accounts("other").add(1));
  yield* Effect.sleep(400); // Several graces.
  board.open(0);
  assertEquals(yield* waiting.await, 2);
  yield* failsWith(pool.run(Accounts("a").block(1), { timeout: 1 }), TaskTimedOut);
  yield* failsWith(pool.run(Accounts("other").add(1)), ActorLost);
  const limited = yield* pool.submit(Accounts("b").block(2), { timeout: 300 });
  yield* Effect.all([wait(board.entered(2)), limited.cancel(), limited.stopped!()]);
  const last = yield* pool.submit(Accounts("c").block(3));
  yield* Effect.all([wait(board.entered(3)), last.cancel(), pool.shutdownNow, pool.awaitTermination]);
  yield* assertStats(pool, { stoppedThreads: 3 });
});

test("a call that cannot be honoured is refused, and loses nothing", function* ({ makePool, board }) {
  const pool = yield* makePool({ queue: WorkQueue.bounded(1), rejection: "callerRuns" }), add = Accounts("a").add(1);
  yield* pool.run(add);
  assertStringIncludes((yield* failsWith(pool.run(misuse.asSubtask()), TaskThrew)).message, "have a callback run it");
  assertStringIncludes((yield* defectOf(pool.broadcast(add))).message, "use 'run'");
  assertStringIncludes((yield* defectOf(pool.run(add, { affinity: 1 }))).message, "'affinity' must be left out");
  assertThrows(() => Accounts({}), TypeError, "a string or a finite number");
  for (const name of ["missing", "key", "toString", "constructor"]) {
    assertStringIncludes((yield* failsWith(pool.run(Accounts("a")[name]()), TaskThrew)).message, "has no method");
  }
  yield* occupy(pool, board, 0);
  const queued = yield* pool.submit(add);
  assertStringIncludes((yield* failsWith(pool.run(add), TaskRejected)).message, "waitForRoom");
  board.open(0);
  assertEquals(yield* Effect.exit(queued.await), Exit.succeed(2));
});

testThreads("neither a cancelled call's subtask nor a slow disposal costs the thread", function* ({ makePool, board }) {
  const pool = yield* makePool({ interruptGrace: 100 }), add = Accounts("other").add(1);
  const outlast = (id) =>
    Effect.gen(function* () {
      const waiting = yield* pool.submit(add);
      yield* Effect.sleep(600); // Several graces.
      board.open(id);
      return yield* waiting.await;
    });
  yield* pool.run(add);
  const future = yield* pool.submit(Accounts("a").viaSubtask(0));
  yield* Effect.andThen(wait(board.entered(0)), future.cancel());
  assertEquals(yield* outlast(0), 2);
  yield* Effect.andThen(pool.run(Idling("slow to close").add(1)), wait(board.entered(SLOW_CLOSE)));
  assertEquals(yield* outlast(SLOW_CLOSE), 3);
});

test("a loss that a bulk call has not shown is told again", function* ({ makePool }) {
  const pool = yield* makePool(), add = (key) => Accounts(key).add(1);
  yield* pool.invokeAll([..."abc"].map(add));
  yield* failsWith(pool.run(Accounts("d").crash()), ThreadCrashed);
  yield* failsWith(Stream.runDrain(pool.map(["a", "b"], add)), ActorLost);
  assertEquals(yield* pool.invokeAny([add("c"), tasks.double(1)]), 2);
  for (const key of "bc") yield* failsWith(pool.run(add(key)), ActorLost);
  assertEquals(yield* Effect.forEach([..."abc"], (key) => pool.run(add(key))), [1, 1, 1]);
});
