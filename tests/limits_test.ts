// `deadline`, `signal` and the other options that every submission takes.
import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { Cause, Deferred, Effect, Exit, Fiber, Scheduler, Stream } from "effect";
import { TestClock } from "effect/testing";
import {
  type SubmitOptions,
  TaskCancelled,
  TaskTimedOut,
  ThreadFactory,
  type ThreadPool,
  transfer,
  WorkQueue,
} from "@spindle/executor";
import { HostSlotWords, newPage, ThreadSlotWords } from "../lib/channel/memory/slot_words.ts";
import { effects } from "./support/effect_tasks.ts";
import {
  assertStats,
  defectOf,
  failsWith,
  handOffQueue,
  occupy,
  range,
  start,
  test,
  testPaths,
  untilStats,
  wait,
} from "./support/harness.ts";
import { misbehaving } from "./support/misbehaving.ts";
import { register } from "./support/register.ts";
import { makeScheduler, onTestClock, recorder } from "./support/scheduling.ts";
import { SlowInput, slowInput } from "./support/slow_input.ts";
import { tasks } from "./support/tasks.ts";
import { trouble } from "./support/trouble.ts";

const testClock = TestClock.layer({ warningDelay: "1 hour" });
const first = <A>(list: Array<A>) => list[0];

/** Each call, made to hold a thread at `id` until it is interrupted, and to fail as its task does. */
const CALLS: Record<string, (pool: ThreadPool, id: number, options: SubmitOptions) => Effect.Effect<unknown, unknown>> =
  {
    run: (pool, id, options) => pool.run(effects.hold(id), options),
    submit: (pool, id, options) => Effect.flatMap(pool.submit(effects.hold(id), options), (future) => future.await),
    invokeAll: (pool, id, options) => Effect.flatMap(pool.invokeAll([effects.hold(id)], options), first),
    invokeAny: (pool, id, options) =>
      Effect.mapError(pool.invokeAny([effects.hold(id)], options), ({ errors }) => errors[0]),
    broadcast: (pool, id, options) => pool.broadcast(effects.hold(id), options),
    map: (pool, id, options) => Stream.runDrain(pool.map([id], effects.hold, options)),
    mapExit: (pool, id, options) => Stream.runForEach(pool.mapExit([id], effects.hold, options), ([, exit]) => exit),
    stream: (pool, id, options) => Stream.runDrain(pool.stream(effects.holdStream(id), options)),
  };

const POOLS = {
  window: {},
  priority: { queue: WorkQueue.priority() },
  "hand-off": { queue: handOffQueue },
  waiting: { queue: WorkQueue.synchronous(), rejection: "wait" },
  web: { factory: ThreadFactory.web() },
  inline: { factory: ThreadFactory.inline() },
} as const;

for (const [kind, options] of Object.entries(POOLS)) {
  test(
    `a deadline covers waiting and running, through every call (${kind})`,
    function* ({ board, makePool }) {
      const pool = yield* makePool({ ...options, interruptGrace: "1 minute" });
      for (const [id, call] of Object.values(CALLS).entries()) {
        const running = yield* start(call(pool, id, { deadline: 100 }));
        yield* wait(board.entered(id));
        const queued = yield* start(call(pool, 50, { deadline: 99 }));
        yield* TestClock.adjust(99);
        assertEquals([(yield* failsWith(Fiber.join(queued), TaskTimedOut)).phase, running.pollUnsafe()], [
          "queued",
          undefined,
        ]);
        yield* TestClock.adjust(1);
        const { phase, message } = yield* failsWith(Fiber.join(running), TaskTimedOut);
        assertEquals([phase, message.endsWith("missed its deadline of 100 ms")], ["running", true]);
        yield* untilStats(pool, { activeCount: 0 });
        assertEquals((yield* failsWith(call(pool, 50, { deadline: -1 }), TaskTimedOut)).phase, "queued");
        assertEquals([board.exits(id), board.entries(50)], [1, 0]);
      }
    },
    {},
    testClock,
  );

  test(`a signal cancels waiting and running, through every call (${kind})`, function* ({ board, makePool }) {
    const pool = yield* makePool({ ...options, interruptGrace: "1 minute" });
    for (const [id, call] of Object.values(CALLS).entries()) {
      const stop = new AbortController(), { signal } = stop, running = yield* start(call(pool, id, { signal }));
      yield* wait(board.entered(id));
      const queued = yield* start(call(pool, 50, { signal }));
      stop.abort();
      for (const fiber of [running, queued]) yield* failsWith(Fiber.join(fiber), TaskCancelled);
      yield* untilStats(pool, { activeCount: 0 });
      yield* failsWith(call(pool, 50, { signal }), TaskCancelled);
      assertEquals([board.exits(id), board.entries(50)], [1, 0]);
    }
  });
}

test("a deadline covers starting, loading, hooks and policies, and says that the task never began", function* (kit) {
  const { board, makePool } = kit, slow = yield* misbehaving("await"), loading = yield* makePool();
  yield* loading.run(tasks.double(1));
  const full = yield* makePool({ queue: WorkQueue.synchronous(), rejection: () => Effect.never });
  yield* occupy(full, board, 0);
  const calls = [
    (yield* makePool()).run(tasks.mark(1), { deadline: 1 }),
    loading.run(slow.gated(1), { deadline: 200 }),
    (yield* makePool({ beforeExecute: () => Effect.never })).run(tasks.mark(1), { deadline: 200 }),
    full.run(tasks.mark(1), { deadline: 1 }),
  ];
  for (const call of calls) assertEquals((yield* failsWith(call, TaskTimedOut)).phase, "queued");
  slow.finishLoading();
  board.open(0);
  yield* loading.run(tasks.double(1));
  assertEquals(board.entries(1), 0);
});

testPaths("at a deadline, no task that ran is told that it was queued", function* ({ makePool }) {
  const ran = new Int32Array(new SharedArrayBuffer(4 * 20_000)),
    pool = yield* makePool({ threadData: ran, coreSize: 2 });
  yield* pool.broadcast(tasks.flag(0));
  for (const deadline of [1, 2, 4, 8, 16]) {
    ran.fill(0);
    const exits = yield* pool.invokeAll(range(ran.length).map((id) => tasks.flag(id)), { deadline });
    yield* pool.broadcast(tasks.double(1));
    const queued = exits.flatMap((exit, id) =>
      Exit.isFailure(exit) && (Cause.squash(exit.cause) as TaskTimedOut).phase === "queued" ? [id] : []
    );
    assert(deadline > 1 || queued.length > 0);
    assertEquals(queued.filter((id) => ran[id] > 0), []);
  }
}, ["stoppable"]);

test("limits still reach a task that was cancelled without interruption, and one on the host", function* (kit) {
  const { board, makePool } = kit, stop = new AbortController();
  const pool = yield* makePool({ queue: WorkQueue.synchronous(), rejection: "callerRuns" });
  const future = yield* pool.submit(tasks.gated(0), { signal: stop.signal });
  yield* wait(board.entered(0));
  yield* future.cancel({ interrupt: false });
  assertEquals((yield* failsWith(pool.run(effects.hold(1), { deadline: 1 }), TaskTimedOut)).phase, "running");
  const stopped = yield* start(future.stopped!());
  assertEquals(stopped.pollUnsafe(), undefined);
  stop.abort();
  yield* Fiber.join(stopped);
  assertEquals(board.exits(0), 1);
});

test("an aborted signal leaves what would have moved, and ends a map whose source is silent", function* ({ makePool }) {
  const pool = yield* makePool(), bytes = new Uint8Array(4), stop = new AbortController();
  yield* failsWith(
    pool.run(tasks.echo(transfer(bytes, [bytes.buffer])), { signal: AbortSignal.abort() }),
    TaskCancelled,
  );
  const silent = yield* start(Stream.runDrain(pool.map(Stream.never, tasks.double, { signal: stop.signal })));
  stop.abort();
  yield* failsWith(Fiber.join(silent), TaskCancelled);
  assertEquals(bytes.length, 4);
  assertStringIncludes(
    (yield* defectOf(pool.run(tasks.double(1), { signal: stop as never }))).message,
    "an AbortSignal",
  );
  assertStringIncludes(
    (yield* defectOf(pool.run(tasks.double(1), { deadline: new Date() as never }))).message,
    "duration",
  );
});

testPaths("waitForRoom overrides the policy, and ifQueued spares a running task", function* ({ board, makePool }) {
  const pool = yield* makePool(), running = yield* occupy(pool, board, 0), queued = yield* pool.submit(tasks.mark(1));
  assertEquals([yield* running.cancel({ ifQueued: true }), yield* queued.cancel({ ifQueued: true })], [false, true]);
  const full = yield* makePool({ queue: WorkQueue.synchronous() });
  yield* occupy(full, board, 2);
  const waiter = yield* start(full.run(tasks.double(1), { waitForRoom: true }));
  [0, 2].forEach((id) => board.open(id));
  assertEquals([yield* Fiber.join(waiter), yield* running.await.pipe(Effect.as(board.entries(1)))], [2, 0]);
});

test("interrupting submit cancels its task only until it is accepted", function* ({ board, makePool }) {
  const pool = yield* makePool({ queue: WorkQueue.bounded(1), rejection: "wait" }),
    accepted = yield* Deferred.make<void>();
  yield* occupy(pool, board, 0);
  const early = yield* start(
    Effect.andThen(pool.submit(tasks.mark(1)), Effect.andThen(Deferred.succeed(accepted, undefined), Effect.never)),
  );
  yield* Deferred.await(accepted);
  yield* Fiber.interruptAll([early, yield* start(pool.submit(tasks.mark(2)))]);
  board.open(0);
  yield* untilStats(pool, { succeeded: 2 });
  yield* assertStats(pool, { cancelled: 1 });
});

onTestClock("a scheduled task's deadline counts from when it is due, and its signal from now", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit, { coreSize: 3 }), stop = new AbortController(), runs = recorder();
  const { signal } = stop, late = yield* scheduler.schedule(effects.sleep(100), 50, { deadline: 20 });
  const futures = [
    yield* scheduler.schedule(tasks.mark(1), "1 day", { signal }),
    yield* scheduler.schedule(effects.hold(2), 0, { signal }),
    yield* scheduler.scheduleAtFixedRate(effects.sleep(0), { period: 30, deadline: 5, signal, ...runs }),
  ];
  yield* TestClock.adjust(69);
  assertEquals(yield* late.status, "running");
  yield* TestClock.adjust(1);
  yield* failsWith(late.await, TaskTimedOut);
  stop.abort();
  futures.push(yield* scheduler.schedule(tasks.mark(1), 0, { signal }));
  for (const future of futures) yield* failsWith(future.await, TaskCancelled);
  yield* TestClock.adjust("2 days");
  assertEquals([yield* scheduler.size, runs.values, kit.board.entries(1), kit.board.exits(2)], [0, [0, 30, 60], 0, 1]);
});

test("a future stays whole when a waiter's own call overtakes the news of it", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2, queue: WorkQueue.synchronous(), rejection: "wait" });
  const stop = new AbortController(), [a, b] = [yield* occupy(pool, board, 0), yield* occupy(pool, board, 1)];
  const atOnce = <A, E>(effect: Effect.Effect<A, E>) =>
    start(Effect.provideService(effect, Scheduler.PreventSchedulerYield, true));
  const submitter = yield* start(pool.submit(tasks.gated(2), { signal: stop.signal }));
  yield* atOnce(Effect.map(a.await, () => stop.abort()));
  board.open(0);
  yield* (yield* Fiber.join(submitter)).stopped!();

  const c = yield* occupy(pool, board, 3);
  const askAfterBothEnd = (other: typeof b) =>
    Effect.suspend(() => {
      while (board.exits(1) + board.exits(3) < 2);
      return Effect.all([pool.stats, pool.stats, other.status]);
    });
  const askers = [
    yield* atOnce(Effect.catch(b.await, () => askAfterBothEnd(c))),
    yield* atOnce(Effect.catch(c.await, () => askAfterBothEnd(b))),
  ];
  yield* pool.shutdownNow;
  assertEquals((yield* Fiber.joinAll(askers)).map((answers) => answers[2]), ["cancelled", "cancelled"]);
});

const withTestClock = TestClock.layer({ warningDelay: "1 hour" });

test(
  "a timeout leaves out the time before the handler is called",
  function* ({ board, makePool }) {
    const pool = yield* makePool({ interruptGrace: "1 minute" });
    yield* pool.run(tasks.double(1));
    yield* pool.run(trouble.leaveBlock(0));
    board.open(0);
    yield* wait(board.entered(0));
    const future = yield* pool.submit(tasks.gated(5), { timeout: "10 seconds" });
    yield* TestClock.adjust("1 minute");
    yield* assertStats(pool, { failed: 0 });
    board.open(1);
    yield* wait(board.entered(5));
    yield* TestClock.adjust("10 seconds");
    assertEquals((yield* failsWith(future.await, TaskTimedOut)).phase, "running");
  },
  {},
  withTestClock,
);

test(
  "a timeout does not start when the module has loaded, but when the handler is called",
  function* ({ board, makePool }) {
    const pool = yield* makePool({ interruptGrace: "1 minute" });
    const future = yield* pool.submit(slowInput.take(new SlowInput(board.words)), { timeout: "10 seconds" });
    yield* wait(board.entered(0));
    yield* assertStats(pool, { activeCount: 1 });
    yield* TestClock.adjust("1 minute");
    board.open(0);
    assertEquals(yield* future.await, "taken");
  },
  {},
  withTestClock,
);

register("the host knows how long a handler has run, also where the thread's milliseconds wrap", () => {
  for (const start of [1000.5, 2 ** 31 - 10.5, 2 ** 32 - 10.5]) {
    const page = newPage(), host = new HostSlotWords(page, 3, () => {}), thread = new ThreadSlotWords(page, 3);
    thread.accept();
    assertEquals(host.millisRunBy(start), undefined);
    thread.beginAt(start);
    assertEquals([host.millisRunBy(start), host.millisRunBy(start + 50.5)], [0, 50]);
  }
});

test(
  "each task has its own timeout, whatever those before it had",
  function* ({ board, makePool }) {
    const pool = yield* makePool();
    for (const [id, before] of [5, 10, 60].entries()) {
      yield* pool.run(tasks.double(1), { timeout: before * 1000 });
      yield* TestClock.adjust("4 seconds");
      const future = yield* pool.submit(tasks.gated(id), { timeout: "10 seconds" });
      yield* wait(board.entered(id));
      yield* TestClock.adjust(9999);
      assertEquals(yield* future.status, "running");
      yield* TestClock.adjust(1);
      yield* failsWith(future.await, TaskTimedOut);
      yield* future.stopped!();
    }
    yield* pool.run(tasks.double(1), { timeout: "1 second" });
    const unlimited = yield* occupy(pool, board, 9);
    yield* TestClock.adjust("1 hour");
    board.open(9);
    yield* unlimited.await;
  },
  {},
  withTestClock,
);

testPaths("amid a flood of tasks with a timeout, only the one that hangs passes it", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  const toTask = (n: number) => n === 7000 ? tasks.gated(0) : tasks.double(n) as never;
  const exits = yield* Stream.runCollect(pool.mapExit(range(10_000), toTask, { timeout: "1 second" }));
  assertEquals(exits.filter(([, exit]) => Exit.isFailure(exit)).map(([n]) => n), [7000]);
}, ["stoppable"]);

test("deadlines pass in their own order, whatever that of their submission", function* ({ board, makePool }) {
  const pool = yield* makePool(), passed: Array<number> = [];
  yield* occupy(pool, board, 0);
  const distant = yield* pool.submit(tasks.double(1), { deadline: "1 hour" });
  const miss = (deadline: number) =>
    Effect.map(failsWith(pool.run(tasks.double(1), { deadline }), TaskTimedOut), () => passed.push(deadline));
  yield* Effect.forEach([400, 1, 600, 200], miss, { concurrency: "unbounded" });
  assertEquals(passed, [1, 200, 400, 600]);
  board.open(0);
  assertEquals(yield* distant.await, 2);
});
