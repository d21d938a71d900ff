import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { Effect, Exit, Fiber, Logger, Option, Stream } from "effect";
import {
  NotCloneable,
  type StreamTask,
  TaskCancelled,
  TaskRejected,
  TaskThrew,
  TaskTimedOut,
  ThreadCrashed,
  ThreadFactory,
  WorkQueue,
} from "@spindle/executor";
import { awaiting } from "./support/awaiting.ts";
import { combining } from "./support/combining.ts";
import { effects, NotFound } from "./support/effect_tasks.ts";
import {
  assertStats,
  failsWith,
  logsWith,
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
import { trouble } from "./support/trouble.ts";
import { coding } from "./support/value_tasks.ts";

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

const KINDS = { real: undefined, inline: { factory: ThreadFactory.inline() } };
for (const [kind, defaults] of Object.entries(KINDS)) {
  test(`no task runs in the middle of a stream that feeds its own thread (${kind})`, function* ({ makePool }) {
    const pool = yield* makePool(), rows = pool.stream(combining.inTransaction(300));
    const sawOpen = yield* Stream.runCollect(Stream.mapEffect(rows, () => pool.run(combining.seesTransaction())));
    assertEquals(sawOpen, range(300).map(() => false));
  }, defaults);

  test(`tasks do not overlap after a stream that was left or timed out (${kind})`, function* ({ makePool }) {
    const pool = yield* makePool(), alone = () => pool.invokeAll(range(4).map(() => combining.countsOthers()));
    for (const options of [{}, { timeout: 5 }]) {
      const tasksAfter = yield* Effect.scoped(Effect.gen(function* () {
        yield* Effect.ignore(Effect.flatten(Stream.toPull(pool.stream(combining.slowly(), options))));
        return yield* Effect.tap(start(alone()), Effect.sleep(20));
      }));
      assertEquals(yield* Fiber.join(tasksAfter), range(4).map(() => Exit.succeed(0)));
    }
  }, defaults);
}

test("twenty streams feed their own two threads, which run nothing in the middle of one", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  const feed = Stream.runCollect(
    pool.map(pool.stream(combining.inTransaction(500)), () => combining.seesTransaction()),
  );
  const all = yield* Effect.all(range(20).map(() => feed), { concurrency: "unbounded" });
  assertEquals(all.flat(), range(10_000).map(() => false));
});

test("a stream runs ahead only while no other thread could take the task", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2 }), pull = yield* Stream.toPull(pool.stream(tasks.endless(0)));
  yield* pull;
  const other = yield* occupy(pool, board, 1), queued = yield* pool.submit(tasks.whoAmI());
  yield* until(Effect.sync(() => board.entries(0)), (produced) => produced >= 16);
  yield* failsWith(pool.run(tasks.mark(2), { queueTimeout: 50 }), TaskTimedOut);
  board.open(1);
  assertEquals([yield* queued.await, board.entries(0)], [yield* other.await, 16]);
});

test("a stream feeds its own pool when no other thread can be started", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2, factory: onlyOneThread() });
  assertEquals(yield* Stream.runCount(pool.map(pool.stream(tasks.count(100)), tasks.double)), 100);
});

for (const concurrency of [1, 2]) {
  test(`a task that never settles ends neither its key nor the stream (concurrency ${concurrency})`, function* (kit) {
    const pool = yield* kit.makePool({ interruptGrace: 100, cleanupGrace: "1 minute", concurrency });
    const toTask = (n: number) => n === 3 ? tasks.neverSettles(0) : tasks.double(n);
    const options = { timeout: 200, key: (n: number) => n % 10 };
    const exits = yield* Stream.runCollect(pool.mapExit(pool.stream(tasks.count(500)), toTask, options));
    assertEquals([exits.length, exits.filter(([, exit]) => Exit.isFailure(exit)).map(([n]) => n)], [500, [3]]);
  });
}

test("once the buffer is full, the tasks that wait fail as not run, and the stream goes on", function* (kit) {
  const pool = yield* kit.makePool({ interruptGrace: 100 });
  const pull = yield* Stream.toPull(pool.stream(combining.megabytes({ id: 0, count: 100 })));
  let seen = (yield* pull).length;
  const waiting = [pool.run(tasks.mark(1)), pool.run(tasks.mark(1), { affinity: 1 }), pool.broadcast(tasks.mark(1))];
  for (const error of yield* Effect.forEach(waiting, (it) => failsWith(it, TaskRejected), { concurrency: 3 })) {
    assert(/64 MB.*'concurrency'.*second pool/.test(error.message), error.message);
  }
  const ahead = kit.board.entries(0) - seen;
  assert(ahead >= 64 && ahead <= 66, `it ran ${ahead} MB ahead`);
  while (seen < 100) seen += (yield* pull).length;
  assertEquals([yield* pool.run(tasks.double(1)), kit.board.entries(1)], [2, 0]);
});

test("a task waits for as long as the consumer of a large stream keeps moving", function* ({ makePool }) {
  const pool = yield* makePool({ interruptGrace: 300 });
  const pull = yield* Stream.toPull(pool.stream(combining.megabytes({ id: 0, count: 100 })));
  let seen = (yield* pull).length;
  const future = yield* pool.submit(tasks.double(1));
  while ((yield* future.status) === "queued") seen += (yield* Effect.delay(pull, 25)).length;
  assertEquals([yield* future.await, seen < 100], [2, true]);
});

test("shutdown lets a half-read stream end, and cancels one that cannot", function* ({ board, logs, makePool }) {
  const pool = yield* makePool({ coreSize: 3, interruptGrace: 200, cleanupGrace: 400 });
  const open = (task: StreamTask) => Effect.tap(Stream.toPull(pool.stream(task)), (pull) => pull);
  const finite = yield* open(tasks.count(100));
  const endless = [yield* open(combining.megabytes({ id: 0, count: Infinity })), yield* open(combining.slowly())];
  yield* Effect.andThen(pool.shutdown, pool.awaitTermination);
  const rest = (pull: typeof finite) => Stream.runLast(Stream.fromPull(Effect.succeed(pull)));
  assertEquals(yield* rest(finite), Option.some(99));
  for (const pull of endless) yield* failsWith(rest(pull), TaskCancelled);
  assertEquals([board.exits(0), logsWith(logs, "streams that nobody reads").length > 0], [1, true]);
});

test("so it does a slow one that would never fill the buffer", function* ({ makePool }) {
  const pool = yield* makePool({ cleanupGrace: 100 });
  yield* Effect.flatten(Stream.toPull(pool.stream(combining.slowly())));
  yield* Effect.andThen(pool.shutdown, pool.awaitTermination);
  yield* assertStats(pool, { cancelled: 1 });
});

test("a consumer that is only slow is not taken for one that has left", function* ({ makePool }) {
  const pool = yield* makePool(), pull = yield* Stream.toPull(pool.stream(tasks.count(100)));
  const sizes = yield* Effect.replicateEffect(Effect.map(Effect.delay(pull, 30), (chunk) => chunk.length), 3);
  assertEquals(sizes, [1, 1, 1]);
});

test("a signal ends a stream that has run ahead to its end", function* ({ makePool }) {
  const pool = yield* makePool(), controller = new AbortController();
  const pull = yield* Stream.toPull(pool.stream(tasks.count(5000), { signal: controller.signal }));
  yield* Effect.andThen(pull, pool.run(tasks.double(1)));
  controller.abort();
  yield* failsWith(pull, TaskCancelled);
});

test("tasks that wait for a slow, endless stream are warned of", function* ({ logs, makePool }) {
  const pool = yield* makePool({ cleanupGrace: 100 });
  yield* Effect.flatten(Stream.toPull(pool.stream(combining.slowly())));
  const future = yield* pool.submit(tasks.double(1));
  yield* until(Effect.sync(() => logsWith(logs, "must wait for a stream to end")), (found) => found.length === 1);
  assertEquals(yield* future.status, "queued");
});

test("a stream runs ahead when its thread waits to be stopped for a stuck task", function* ({ makePool }) {
  const pool = yield* makePool({ interruptGrace: 100, cleanupGrace: "1 minute", concurrency: 2 });
  const toTask = (n: number) => n === 3 ? tasks.neverSettles(0) : tasks.double(n);
  const exits = pool.mapExit(pool.stream(tasks.count(20_000)), toTask, { timeout: 100, key: () => "one" });
  assertEquals(yield* Stream.runCount(Stream.take(exits, 100)), 100);
});

test("a loop that a task left behind is noticed beside a paused stream", function* ({ board, makePool }) {
  const pool = yield* makePool({ concurrency: 2, interruptGrace: 100, cleanupGrace: 100 });
  yield* Effect.flatten(Stream.toPull(pool.stream(tasks.endless(0))));
  yield* until(Effect.sync(() => board.entries(0)), (produced) => produced === 16);
  yield* pool.run(trouble.leaveBlock(1));
  board.open(1);
  yield* wait(board.entered(1));
  assertEquals(yield* pool.run(tasks.double(1)), 2);
  yield* assertStats(pool, { stoppedThreads: 1 });
});

test("an element that the host cannot rebuild fails the stream, after those before it", function* ({ makePool }) {
  const pool = yield* makePool(), seen: Array<unknown> = [];
  const { message } = yield* failsWith(collectInto(seen, pool.stream(coding.yieldFragile())), NotCloneable);
  assertEquals([seen, message.includes("no way in")], [[1], true]);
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
