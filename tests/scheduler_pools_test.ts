// The scheduler on pools that it did not come with.
import { assertEquals } from "@std/assert";
import { Clock, Deferred, Effect, Exit, Fiber, Scheduler, Stream } from "effect";
import { TestClock } from "effect/testing";
import { type Task, TaskCancelled, TaskScheduler, ThreadPool, transfer, WorkQueue } from "@spindle/executor";
import { effects } from "./support/effect_tasks.ts";
import { failsWith, occupy, range, start, test, until, untilStats, wait } from "./support/harness.ts";
import { onTestClock, recorder } from "./support/scheduling.ts";
import { tasks } from "./support/tasks.ts";

const schedulerOn = (pool: ThreadPool) => Effect.provideService(TaskScheduler.make(), ThreadPool, pool);

onTestClock("a wrapped pool sees every submission, and may add to it", function* ({ makePool }) {
  const pool = yield* makePool({ queue: WorkQueue.bounded(1) }), seen: Array<unknown> = [], runs = recorder();
  let spanId: string | undefined;
  const scheduler = yield* schedulerOn({
    ...pool,
    submit: (task, options) =>
      Effect.gen(function* () {
        seen.push([task.name, task.input]);
        if (task.name === "parentSpan") spanId = (yield* Effect.orDie(Effect.currentSpan)).spanId;
        return yield* pool.submit(task, options);
      }).pipe(Effect.withSpan("wrapper")),
  });
  const futures = yield* Effect.forEach(range(4), (n) => scheduler.schedule(tasks.double(n), 5));
  const traced = yield* scheduler.schedule(effects.parentSpan(), 6);
  yield* scheduler.scheduleWithFixedDelay(tasks.echo("again"), { delay: 10, initialDelay: 10, ...runs });
  yield* scheduler.scheduleCron((due) => tasks.echo(+due), { cron: "* * * * * *" });
  yield* TestClock.adjust(20);
  assertEquals(seen, [...range(4).map((n) => ["double", n]), ["parentSpan", undefined], ["echo", "again"], [
    "echo",
    "again",
  ]]);
  assertEquals([yield* futures[3].await, (yield* traced.await).parent, runs.values.length], [6, spanId, 2]);
  yield* TestClock.adjust(980);
  assertEquals([seen.length, (yield* pool.stats).succeeded], [106, 106]);
});

onTestClock("hooks are given the task that a series' function made", function* ({ makePool }) {
  const made = tasks.echo(1), seen: Array<boolean> = [];
  const pool = yield* makePool({ beforeExecute: (task) => Effect.sync(() => void seen.push(task === made)) });
  yield* (yield* schedulerOn(pool)).scheduleAtFixedRate(() => made, { period: 10, initialDelay: 10 });
  yield* TestClock.adjust(10);
  assertEquals(seen, [true]);
});

onTestClock("a plain test double is enough", function* () {
  const calls: Array<{ task: Task; at: number; result: Deferred.Deferred<unknown, TaskCancelled> }> = [];
  const submit = (task: Task) =>
    Effect.gen(function* () {
      const result = yield* Deferred.make<unknown, TaskCancelled>();
      calls.push({ task, at: yield* Clock.currentTimeMillis, result });
      const cancel = () => Deferred.fail(result, new TaskCancelled({ message: "cancelled" }));
      return { await: Deferred.await(result), status: Effect.succeed("running"), cancel };
    });
  const scheduler = yield* schedulerOn({ submit, events: Stream.never } as never), runs = recorder();
  const once = yield* scheduler.schedule(tasks.double(4), 10);
  const series = yield* scheduler.scheduleWithFixedDelay(tasks.echo("a"), { delay: 5, initialDelay: 20, ...runs });
  yield* scheduler.schedule(tasks.echo("far"), "1 day");
  yield* TestClock.adjust(30);
  for (const { task, result } of calls) yield* Deferred.succeed(result, task.name);
  yield* TestClock.adjust(5);
  assertEquals(calls.map(({ task, at }) => [task.input, at]), [[4, 10], ["a", 20], ["a", 35]]);
  assertEquals([yield* once.await, runs.values, yield* series.status], ["double", ["echo"], "running"]);
  assertEquals((yield* scheduler.shutdownNow).map((task) => task.input), ["far"]);
  yield* scheduler.awaitTermination;
  yield* failsWith(Deferred.await(calls[2].result), TaskCancelled);
});

test("shutdownNow hands back a due task with what it was to move", function* ({ board, makePool }) {
  const pool = yield* makePool(), scheduler = yield* schedulerOn(pool), bytes = new Uint8Array([5]);
  yield* occupy(pool, board, 0);
  yield* scheduler.schedule(tasks.incrementInPlace(transfer(bytes, [bytes.buffer])), 0);
  yield* untilStats(pool, { queueSize: 1 });
  const returned = yield* scheduler.shutdownNow;
  board.open(0);
  assertEquals([bytes.length, yield* pool.invokeAll(returned)], [0, [Exit.succeed({ bytes: new Uint8Array([6]) })]]);
});

test("shutdownNow hands back no task that ran, while threads race through them", function* ({ board, makePool }) {
  const pool = yield* makePool(), scheduler = yield* schedulerOn(pool), ids = range(6000, 1);
  yield* occupy(pool, board, 0);
  for (const id of ids) yield* scheduler.schedule(tasks.mark(id), 0);
  yield* until(scheduler.size, (size) => size === 0);
  board.open(0);
  yield* wait(board.entered(1));
  const returned = (yield* scheduler.shutdownNow).map((task) => task.input as number);
  yield* scheduler.awaitTermination;
  assertEquals([returned.filter((id) => board.entries(id) > 0), returned], [[], returned.toSorted((a, b) => a - b)]);
});

test("nor one that was accepted in the decision that woke its caller", function* ({ board, makePool }) {
  const pool = yield* makePool({ queue: WorkQueue.synchronous() }), scheduler = yield* schedulerOn(pool);
  const first = yield* occupy(pool, board, 0);
  yield* scheduler.schedule(tasks.mark(1), 0);
  yield* until(scheduler.size, (size) => size === 0);
  const atOnce = Effect.provideService(
    Effect.andThen(first.await, scheduler.shutdownNow),
    Scheduler.PreventSchedulerYield,
    true,
  );
  const returned = yield* start(atOnce);
  board.open(0);
  assertEquals(yield* Fiber.join(returned), []);
});
