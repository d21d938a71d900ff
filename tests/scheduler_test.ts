import { assertEquals, assertStringIncludes } from "@std/assert";
import process from "node:process";
import { Clock, Deferred, Duration, Effect, Exit, Fiber, Scope } from "effect";
import { TestClock } from "effect/testing";
import {
  Executors,
  InvalidConfig,
  type Missed,
  NotCloneable,
  TaskCancelled,
  TaskRejected,
  TaskScheduler,
  TaskThrew,
  TaskTimedOut,
  transfer,
  WorkQueue,
} from "@spindle/executor";
import { effects } from "./support/effect_tasks.ts";
import { failsWith, logsWith, range, test, wait } from "./support/harness.ts";
import { makeScheduler, onManualClock, onTestClock, recorder } from "./support/scheduling.ts";
import { tasks } from "./support/tasks.ts";

onTestClock("a delayed task runs exactly when due, with its input as it was", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit), input = { n: 1 };
  const future = yield* scheduler.schedule(tasks.echo(input), "5 seconds");
  input.n = 2;
  yield* TestClock.adjust(4999);
  assertEquals([yield* future.status, Duration.toMillis(yield* future.delay), yield* scheduler.size], ["queued", 1, 1]);
  yield* TestClock.adjust(1);
  assertEquals([yield* future.status, yield* future.await, yield* scheduler.size], ["succeeded", { n: 1 }, 0]);
  assertEquals(yield* (yield* scheduler.schedule(tasks.double(1), -5)).await, 2);
  const distant = yield* scheduler.schedule(effects.sleep(0), { days: 3650 });
  yield* TestClock.adjust({ days: 3650 });
  assertEquals(yield* distant.await, 5000 + 3650 * 86_400_000);
});

onTestClock("due tasks wait for room in order of time, then of arrival", function* (kit) {
  const order: Array<unknown> = [];
  const { scheduler } = yield* makeScheduler(kit, {
    queue: WorkQueue.bounded(1),
    afterExecute: ({ input }) => Effect.sync(() => void order.push(input)),
  });
  yield* scheduler.schedule(effects.sleep(100), 0);
  for (const n of range(40)) yield* scheduler.schedule(tasks.echo(n), n % 2 ? 10 : 20);
  yield* TestClock.adjust(100);
  assertEquals(order, [100, ...range(20).map((n) => 2 * n + 1), ...range(20).map((n) => 2 * n)]);
});

onTestClock("cancelling removes an entry at once, or interrupts its run", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit);
  const waiting = yield* scheduler.schedule(tasks.mark(1), 10), running = yield* scheduler.schedule(effects.hold(2), 0);
  assertEquals([yield* waiting.cancel(), yield* waiting.cancel(), yield* waiting.status], [true, false, "cancelled"]);
  yield* TestClock.adjust(20);
  assertEquals([yield* scheduler.size, yield* running.status, yield* running.cancel()], [0, "running", true]);
  yield* failsWith(running.await, TaskCancelled);
  yield* wait(kit.board.exited(2));
  assertEquals(kit.board.entries(1), 0);
});

const RATES: Array<[Missed | undefined, Array<number>]> = [
  [undefined, [0, 175, 175, 175, 200, 250]],
  ["runOnce", [0, 175, 200, 250]],
  ["skip", [0, 200, 250]],
];
for (const [missed, expected] of RATES) {
  onTestClock(
    `at a fixed rate of 50 ms, a first run of 175 ms with missed ${missed} gives ${expected}`,
    function* (kit) {
      const { scheduler } = yield* makeScheduler(kit, { coreSize: 3 }), starts = recorder();
      yield* scheduler.scheduleAtFixedRate((due) => effects.sleep(+due === 0 ? 175 : 0), {
        period: 50,
        missed,
        ...starts,
      });
      yield* TestClock.adjust(260);
      assertEquals(starts.values, expected);
    },
  );
}

onTestClock("a fixed delay counts from the end of each run", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit), starts = recorder();
  const task = (due: Date) => effects.sleep(+due === 10 ? 175 : 5);
  const future = yield* scheduler.scheduleWithFixedDelay(task, { delay: 50, initialDelay: 10, ...starts });
  yield* TestClock.adjust(300);
  assertEquals([starts.values, Duration.toMillis(yield* future.delay)], [[10, 235, 290], 45]);
});

const STALLS: Array<[Missed, Array<number>]> = [["catchUp", [50, 100, 150, 200]], ["runOnce", [150, 200]], ["skip", [
  200,
]]];
for (const [missed, expected] of STALLS) {
  onManualClock(`a stall over three ticks with missed ${missed} runs those due at ${expected}`, function* (kit, clock) {
    const { scheduler } = yield* makeScheduler(kit), dues = recorder();
    yield* scheduler.scheduleAtFixedRate((due) => tasks.echo(+due), { period: 50, initialDelay: 50, missed, ...dues });
    yield* clock.pass(175);
    yield* clock.pass(25);
    assertEquals(dues.values, expected);
  });
}

onManualClock("a timer that wakes early or late gives one run per tick, never early", function* (kit, clock) {
  const { scheduler } = yield* makeScheduler(kit), starts = recorder();
  yield* scheduler.scheduleAtFixedRate(effects.sleep(0), { period: 50, initialDelay: 50, ...starts });
  for (const millis of [49, 1, 49, 3, 47, 1]) yield* clock.pass(millis, { wakeAll: true });
  assertEquals(starts.values, [50, 102, 150]);
});

onManualClock("far-off tasks cost one timer, and only an earlier head sets another", function* (kit, clock) {
  const { scheduler } = yield* makeScheduler(kit);
  const head = yield* scheduler.schedule(tasks.mark(0), "100 days");
  yield* clock.pass(0);
  for (const n of range(100)) {
    yield* Effect.andThen(scheduler.schedule(tasks.mark(0), { days: 200 + n }), clock.pass(3_600_000));
  }
  assertEquals([clock.sleepsStarted, clock.sleepers.size], [1, 1]);
  yield* head.cancel();
  yield* scheduler.schedule(tasks.mark(0), "50 days");
  yield* clock.pass(0);
  assertEquals([clock.sleepsStarted, clock.sleepers.size], [2, 1]);
});

onTestClock("a failed run is logged, and the series stops or goes on as asked", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit), task = (due: Date) => tasks.failOn({ n: +due, bad: 20 });
  const stops = recorder(), goesOn = recorder();
  const stopped = yield* scheduler.scheduleAtFixedRate(task, { period: 10, ...stops });
  const going = yield* scheduler.scheduleAtFixedRate(task, { period: 10, onFailure: "continue", ...goesOn });
  const broken = yield* scheduler.scheduleAtFixedRate(() => JSON.parse(""), { period: 10 });
  yield* TestClock.adjust(40);
  assertEquals([stops.values, goesOn.values], [[0, 10, "failed"], [0, 10, "failed", 30, 40]]);
  yield* failsWith(stopped.await, TaskThrew);
  assertEquals([yield* going.status, yield* broken.status], ["queued", "failed"]);
  assertEquals([logsWith(kit.logs, "bad 20").length, logsWith(kit.logs, "SyntaxError").length], [2, 1]);
});

onTestClock("a run that timed out is not overlapped while it cleans up", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit, { coreSize: 2 }), errors: Array<unknown> = [];
  const future = yield* scheduler.scheduleAtFixedRate(tasks.slowCleanup(0), {
    period: 10,
    timeout: 5,
    afterRun: (exit) => Effect.map(Effect.orDie(failsWith(exit, TaskTimedOut)), (error) => void errors.push(error)),
  });
  yield* TestClock.adjust(100);
  assertEquals([kit.board.entries(0), errors.length], [1, 0]);
  kit.board.open(0);
  yield* failsWith(future.await, TaskTimedOut);
  assertEquals(errors.length, 1);
});

onTestClock("a series gets a whole copy of its input each run, and so do the hooks", function* (kit) {
  const sizes: Array<unknown> = [], runs = recorder();
  const afterExecute = ({ input }: { input: unknown }) =>
    Effect.sync(() => void sizes.push((input as Uint8Array).length));
  const { scheduler } = yield* makeScheduler(kit, { afterExecute }), bytes = new Uint8Array(260_000);
  yield* scheduler.scheduleAtFixedRate(tasks.incrementInPlace(bytes), { period: 10, ...runs });
  yield* TestClock.adjust(10);
  assertEquals([runs.values.map((it) => (it as { bytes: Uint8Array }).bytes[0]), sizes], [[1, 1], [260_000, 260_000]]);
  yield* failsWith(
    scheduler.scheduleAtFixedRate(tasks.echo(transfer(bytes, [bytes.buffer])), { period: 1 }),
    NotCloneable,
  );
});

onTestClock("a bad period, delay or policy names its cause", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit), task = tasks.double(1);
  const refusals = {
    "'period' must be positive and finite: current value is 0": scheduler.scheduleAtFixedRate(task, { period: 0 }),
    "'delay' must be positive": scheduler.scheduleWithFixedDelay(task, { delay: -1 }),
    "'delay' must be a duration": scheduler.schedule(task, NaN),
    "'missed' must be one of": scheduler.scheduleAtFixedRate(task, { period: 1, missed: "all" as Missed }),
    "'timeout' must not be negative": scheduler.schedule(task, 1, { timeout: -1 }),
  };
  for (const [text, effect] of Object.entries(refusals)) {
    assertStringIncludes((yield* failsWith(effect, InvalidConfig)).message, text);
  }
  yield* failsWith(scheduler.schedule(tasks.echo(() => {}), 1), NotCloneable);
});

onTestClock("after shutdown delayed tasks still run, and series end with the run in progress", function* (kit) {
  const { scheduler, pool } = yield* makeScheduler(kit, { coreSize: 2 }), runs = recorder();
  const delayed = yield* scheduler.schedule(tasks.double(1), 100);
  const waiting = yield* scheduler.scheduleAtFixedRate(tasks.mark(1), { period: 10, initialDelay: 10 });
  const running = yield* scheduler.scheduleAtFixedRate(effects.sleep(30), { period: 10, ...runs });
  yield* TestClock.adjust(5);
  yield* scheduler.shutdown;
  assertEquals((yield* failsWith(scheduler.schedule(tasks.double(1), 1), TaskRejected)).reason, "shutdown");
  assertEquals([yield* waiting.status, yield* running.status], ["cancelled", "running"]);
  yield* TestClock.adjust(94);
  assertEquals([yield* running.status, runs.values, yield* scheduler.state], ["cancelled", [0], "SHUTDOWN"]);
  yield* TestClock.adjust(1);
  yield* scheduler.awaitTermination;
  assertEquals([yield* delayed.await, yield* scheduler.state, (yield* pool.stats).state], [2, "TERMINATED", "RUNNING"]);
});

onTestClock("the after-shutdown options turn both rules round", function* (kit) {
  const options = { runDelayedAfterShutdown: false, continuePeriodicAfterShutdown: true }, runs = recorder();
  const { scheduler } = yield* makeScheduler(kit, {}, options);
  const delayed = yield* scheduler.schedule(tasks.double(1), 100);
  const series = yield* scheduler.scheduleAtFixedRate(effects.sleep(0), { period: 10, ...runs });
  yield* scheduler.shutdown;
  yield* TestClock.adjust(20);
  assertEquals([yield* delayed.status, runs.values, yield* scheduler.state], ["cancelled", [0, 10, 20], "SHUTDOWN"]);
  yield* series.cancel();
  assertEquals(yield* scheduler.state, "TERMINATED");
});

onTestClock("shutdownNow interrupts the runs and hands back the rest, in due order", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit);
  const futures = [
    yield* scheduler.schedule(tasks.echo("last"), 90),
    yield* scheduler.schedule(effects.hold(0), 0),
    yield* scheduler.schedule(tasks.echo("due"), 1),
    yield* scheduler.scheduleAtFixedRate(tasks.echo("series"), { period: 50, initialDelay: 50 }),
  ];
  yield* TestClock.adjust(10);
  assertEquals((yield* scheduler.shutdownNow).map((task) => task.input), ["due", "series", "last"]);
  yield* scheduler.awaitTermination;
  for (const future of futures) yield* failsWith(future.await, TaskCancelled);
  yield* wait(kit.board.exited(0));
});

onTestClock("shutdownNow reaches a run that was cancelled without interruption, and a stuck afterRun", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit, { coreSize: 2, interruptGrace: 100 });
  const series = yield* scheduler.scheduleAtFixedRate(effects.hold(0), { period: 10 });
  yield* scheduler.scheduleAtFixedRate(tasks.mark(1), { period: 10, afterRun: () => Effect.never });
  yield* TestClock.adjust(1);
  yield* series.cancel({ interrupt: false });
  yield* scheduler.shutdownNow;
  yield* scheduler.awaitTermination;
  assertEquals([kit.board.exits(0), kit.board.entries(1)], [1, 1]);
});

onTestClock("closing cancels what is not due, says how much, and lets a run finish", function* (kit) {
  const scope = yield* Scope.make(), { scheduler } = yield* Scope.provide(makeScheduler(kit), scope);
  const running = yield* scheduler.schedule(effects.sleep(50), 0);
  const later = yield* Effect.forEach([100, 200], (delay) => scheduler.schedule(tasks.mark(1), delay));
  yield* scheduler.scheduleAtFixedRate(tasks.mark(1), { period: 10, initialDelay: 100 });
  yield* TestClock.adjust(1);
  const closing = yield* Effect.forkChild(Scope.close(scope, Exit.void));
  yield* TestClock.adjust(49);
  yield* Fiber.join(closing);
  assertEquals([yield* running.await, yield* later[0].status, kit.board.entries(1)], [0, "cancelled", 0]);
  assertEquals(logsWith(kit.logs, "dropped 2 tasks").length, 1);
});

onTestClock("when the pool shuts down first, entries settle with TaskRejected", function* (kit) {
  const { scheduler, pool } = yield* makeScheduler(kit);
  const futures = [
    yield* scheduler.schedule(tasks.double(1), "1 day"),
    yield* scheduler.scheduleAtFixedRate(effects.sleep(10), { period: 5, onFailure: "continue" }),
  ];
  yield* TestClock.adjust(1);
  yield* pool.shutdown;
  yield* TestClock.adjust(10);
  for (const future of futures) assertEquals((yield* failsWith(future.await, TaskRejected)).reason, "shutdown");
  yield* scheduler.awaitTermination;
});

onTestClock("a delayed task's failure that nobody awaits is logged", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit);
  yield* scheduler.schedule(tasks.throwValue("unheard"), 1);
  yield* scheduler.shutdown;
  yield* TestClock.adjust(1);
  yield* scheduler.awaitTermination;
  assertEquals(logsWith(kit.logs, "unheard").length, 1);
});

test("on real threads and in real time, no run starts early", function* () {
  const program = Effect.gen(function* () {
    const scheduler = yield* TaskScheduler, fifth = yield* Deferred.make<void>(), early: Array<boolean> = [];
    const start = yield* Clock.monotonicTimeNanos;
    const task = () => {
      early.push(Number(process.hrtime.bigint() - start) / 1e6 < 10 * (early.length + 1) - 0.001);
      return tasks.double(1);
    };
    const afterRun = () => early.length === 5 ? Effect.asVoid(Deferred.succeed(fifth, undefined)) : Effect.void;
    yield* scheduler.scheduleAtFixedRate(task, { period: 10, initialDelay: 10, afterRun });
    yield* Deferred.await(fifth);
    assertEquals(early.slice(0, 5), [false, false, false, false, false]);
  });
  yield* Effect.provide(program, Executors.scheduled(1));
});

onTestClock("a one-off that was cancelled without interruption counts until it stops", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit), future = yield* scheduler.schedule(effects.hold(0), 0);
  yield* scheduler.scheduleAtFixedRate(() => tasks.echo(Math.abs), { period: 10, initialDelay: 10 });
  yield* TestClock.adjust(1);
  yield* future.cancel({ interrupt: false });
  assertEquals((yield* scheduler.shutdownNow).map((task) => task.input), [Math.abs]);
  yield* scheduler.awaitTermination;
  assertEquals(kit.board.exits(0), 1);
});
