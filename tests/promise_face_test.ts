// What the promise face has beyond running tasks, which promises_test.ts covers.
import { assert, assertEquals, assertInstanceOf, assertRejects, assertStrictEquals, assertThrows } from "@std/assert";
import { Effect, Exit, Metric } from "effect";
import { PrometheusMetrics } from "effect/observability";
import { TaskScheduler, ThreadPool } from "@spindle/executor";
import {
  AllTasksFailed,
  createPool,
  createScheduler,
  InvalidConfig,
  prometheusText,
  promisesOf,
  TaskCancelled,
  TaskRejected,
  ThreadFactory,
  WorkQueue,
} from "@spindle/executor/promises";
import { transfer } from "@spindle/executor/task";
import { effects } from "./support/effect_tasks.ts";
import { range, test as effectTest } from "./support/harness.ts";
import { reasonOf, test } from "./support/promised.ts";
import { QuotaError, tasks } from "./support/tasks.ts";

function recordingLogger() {
  const entries = [], method = (level) => (fields, text) => entries.push({ level, text, ...fields });
  const logger = Object.fromEntries(["debug", "info", "warn", "error"].map((level) => [level, method(level)]));
  return { logger, entries };
}

effectTest("it has every operation of both services", function* ({ makePool }) {
  const pool = yield* makePool(), scheduler = yield* Effect.provideService(TaskScheduler.make(), ThreadPool, pool);
  const plainPool = promisesOf(pool), plainScheduler = createScheduler(plainPool);
  const missing = (service, face) => Object.keys(service).filter((name) => !(name in face));
  assertEquals(missing(pool, plainPool), ["mapExit"]);
  assertEquals(missing(scheduler, plainScheduler), []);
  yield* Effect.promise(async () => {
    assertEquals(await (await plainScheduler.schedule(tasks.double(2), 0)).result, 4);
    for await (const event of plainPool.events()) {
      assertEquals(event, { _tag: "StateChanged", state: "RUNNING" });
      break;
    }
    await plainScheduler.close();
  });
});

test("a submitted task can be followed and cancelled", async (pool, board) => {
  const running = await pool.submit(tasks.gated(0)), queued = await pool.submit(tasks.double(2));
  await board.entered(0);
  assertEquals([running.status(), queued.status(), pool.queued().map(({ input }) => input)], ["running", "queued", [
    2,
  ]]);
  await assertRejects(() => pool.submit(tasks.double(3)), TaskRejected);
  assertEquals(await running.cancel(), true);
  await assertRejects(() => running.result, TaskCancelled);
  await running.stopped();
  assertEquals([board.exits(0), await queued.result, queued.status()], [1, 4, "succeeded"]);
}, { queue: WorkQueue.bounded(1) });

test("sets of tasks give plain outcomes and unwrapped errors", async (pool) => {
  const [one, two] = await pool.invokeAll([tasks.double(1), tasks.throwRich()]);
  assertEquals(one, { status: "fulfilled", value: 2 });
  assertInstanceOf(two.reason, QuotaError);
  assertEquals(await pool.invokeAny([tasks.throwRich(), tasks.double(2)]), 4);
  const all = await reasonOf(pool.invokeAny([tasks.throwValue(1), tasks.throwValue(2)]));
  assertInstanceOf(all, AllTasksFailed);
  assertEquals(all.errors, [1, 2]);
  const reason = new Error("gone");
  assertStrictEquals(await reasonOf(pool.invokeAny([tasks.double(1)], { signal: AbortSignal.abort(reason) })), reason);
});

test("it is resized, heard and shut down", async (pool, board) => {
  const heard = Array.fromAsync(pool.events());
  assertThrows(() => pool.reconfigure({ coreSize: -1 }), InvalidConfig);
  pool.reconfigure({ coreSize: 2, maxSize: 2 });
  assertEquals([await pool.prestartCoreThread(), await pool.prestartAllCoreThreads()], [true, 1]);
  const held = [0, 1].map((id) => reasonOf(pool.run(tasks.gated(id)))), queued = reasonOf(pool.run(tasks.double(7)));
  await Promise.all([board.entered(0), board.entered(1)]);
  pool.shutdown();
  assertEquals(pool.stats().state, "SHUTDOWN");
  assertEquals((await pool.closeNow()).map(({ name, input }) => [name, input]), [["double", 7]]);
  await Promise.all([pool.awaitTermination(), queued, ...held]);
  const events = await heard;
  assertEquals(events.flatMap(({ state }) => state ?? []), ["RUNNING", "SHUTDOWN", "STOP", "TIDYING", "TERMINATED"]);
  assertEquals(events.filter(({ _tag }) => _tag === "ThreadStarted").length, 2);
});

for (
  const [kind, wrap] of Object.entries({
    plain: (it) => it,
    async: (it) => Promise.resolve(it),
    Effect: Effect.succeed,
  })
) {
  test(`hooks and policies may be ${kind} functions`, async (_, board) => {
    const seen = [], note = (what) => wrap(void seen.push(what));
    const pool = createPool({
      coreSize: 1,
      threadData: board.words,
      queue: WorkQueue.synchronous(),
      rejection: () => wrap("wait"),
      beforeExecute: ({ name }) => note(name),
      afterExecute: (_, outcome) =>
        note(kind === "Effect" ? Exit.isExit(outcome) && Effect.runSync(Effect.isSuccess(outcome)) : outcome),
      terminated: () => note("end"),
    });
    await Promise.all([pool.run(tasks.double(1)), reasonOf(pool.run(tasks.throwValue(5)))]);
    pool.reconfigure({ rejection: () => wrap("discard") });
    await pool.close();
    const outcomes = [{ status: "fulfilled", value: 2 }, { status: "rejected", reason: 5 }];
    const [first, second] = kind === "Effect" ? [true, false] : outcomes;
    assertEquals(JSON.stringify(seen), JSON.stringify(["double", first, "throwValue", second, "end"]));
  });
}

test("a logger gets failed hooks, unread failures and handlers' logs", async () => {
  const { logger, entries } = recordingLogger(), error = new Error("in a hook");
  const pool = createPool({ name: "%s", coreSize: 1, logger, terminated: () => Promise.reject(error) });
  const unread = await pool.submit(tasks.throwValue("unread"));
  await unread.stopped();
  await pool.run(effects.say("hello"));
  await pool.close();
  await unread.stopped(); // Had it been collected, its failure would have been logged then.
  assertEquals(entries.map(({ level, text, pool, err }) => [level, text, pool, err]), [
    ["debug", 'hello {"to":1}', "%s", undefined],
    ["error", "The terminated hook failed", "%s", error],
    ["error", 'Task "throwValue" failed, and nothing awaited it', "%s", "unread"],
  ]);
  assertThrows(() => createPool({ logger: { info() {} } }), InvalidConfig, "logger");
  assertThrows(() => createPool({ afterExecute: 1 }), InvalidConfig, "afterExecute");
});

test("an async logger that rejects is reported, and harms nothing", async () => {
  const fail = () => Promise.reject("down"), reported = Promise.withResolvers(), { error } = console;
  await using pool = createPool({ coreSize: 1, logger: { debug: fail, info: fail, warn: fail, error: fail } });
  console.error = (_, reason) => reported.resolve(reason);
  const [, reason] = await Promise.all([pool.run(effects.say("hello")), reported.promise]).finally(() =>
    console.error = error
  );
  assertEquals(reason, "down");
});

test("one of the pool's errors may be a hook's value, or a signal's reason", async () => {
  const { logger, entries } = recordingLogger(), reason = new TaskCancelled({ message: "mine" });
  const pool = createPool({ coreSize: 1, logger, afterExecute: () => reason }), signal = AbortSignal.abort(reason);
  assertStrictEquals(await reasonOf(pool.run(tasks.double(1), { signal })), reason);
  assertStrictEquals(await reasonOf(pool.broadcast(tasks.double(1), { signal })), reason);
  await pool.run(tasks.double(1));
  await pool.close();
  assertEquals(entries, []);
});

test("its metrics are those that Effect's own formatter gives", async (pool) => {
  await pool.run(tasks.double(1));
  const others = [
    Metric.frequency("face.words"),
    Metric.summary("face_sizes", { maxAge: "1 hour", maxSize: 9, quantiles: [0.5] }),
  ];
  Effect.runSync(Effect.andThen(Metric.update(others[0], "a"), Metric.update(others[1], 3)));
  const samples = (text) => text.split("\n").filter((line) => /^\w/.test(line));
  const own = samples(prometheusText()), theirs = samples(Effect.runSync(PrometheusMetrics.format()));
  assert(own.includes(String.raw`spindle_tasks_succeeded_total{pool="a \"b\"\n\\",task="double"} 1`));
  assertEquals(own.toSorted(), [...new Set(theirs)].filter((line) => !line.includes('le="Infinity"')).toSorted());
}, { name: 'a "b"\n\\' });

test("a scheduled task has its input as it was, though the scheduler has yet to load", async (pool) => {
  const scheduler = createScheduler(pool), input = { n: 0 };
  const all = range(3).map((n) => scheduler.schedule(tasks.echo(Object.assign(input, { n })), 1));
  const moved = { bytes: Uint8Array.of(7), n: 0 };
  all.push(scheduler.schedule(tasks.echo(transfer(moved, [moved.bytes.buffer])), 1));
  moved.n++;
  const results = await Promise.all(all.map(async (it) => (await it).result));
  assertEquals(results, [{ n: 0 }, { n: 1 }, { n: 2 }, { bytes: Uint8Array.of(7), n: 0 }]);
  assertEquals(moved.bytes.length, 0);
  const other = createScheduler(pool), options = { cron: "@yearly" };
  await Promise.all(["a", "b"].map((name) => other.scheduleCron(tasks.echo(1), Object.assign(options, { name }))));
  assertEquals(await other.size(), 2);
  await other.close();
  await assertRejects(() => scheduler.scheduleCron(tasks.echo(1), { cron: "never" }), InvalidConfig);
  assertThrows(() => createScheduler({}), InvalidConfig, "createPool");
  assertThrows(() => createScheduler(pool, { runDelayedAfterShutdown: "no" }), InvalidConfig, "runDelayed");
  await scheduler.close();
  assertEquals(await scheduler.state(), "TERMINATED");
  await assertRejects(() => scheduler.schedule(tasks.echo(1), 0), TaskRejected);
});

test("a series reports each run, pauses, and ends with its scheduler", async (pool) => {
  const scheduler = createScheduler(pool), outcomes = [], third = Promise.withResolvers();
  const series = await scheduler.scheduleWithFixedDelay(tasks.double(1), {
    delay: 1,
    async afterRun(outcome) {
      await 0;
      if (outcomes.push(outcome) === 3) third.resolve(series.pause());
    },
  });
  await third.promise;
  assertEquals([outcomes, series.upcoming(2)], [range(3).map(() => ({ status: "fulfilled", value: 2 })), []]);
  const monthly = await scheduler.scheduleCron(tasks.double(1), { cron: "0 0 L * *", timeZone: "UTC" });
  assertEquals(monthly.upcoming(14).map((date) => new Date(+date + 86_400_000).getUTCDate()), range(14).fill(1));
  assert(monthly.delay() > 0);
  await scheduler.close();
  await assertRejects(() => series.result, TaskCancelled);
  assertEquals(await pool.run(tasks.double(1)), 2);
});

test("a scheduled failure that nobody reads is logged", async () => {
  const { logger, entries } = recordingLogger();
  const pool = createPool({ coreSize: 1, logger, factory: ThreadFactory.inline() }), scheduler = createScheduler(pool);
  await scheduler.schedule(tasks.throwValue("unread"), 1);
  await scheduler.shutdown();
  await scheduler.awaitTermination();
  await scheduler.close();
  await pool.close();
  assertEquals(entries.map(({ err }) => err), ["unread"]);
});
