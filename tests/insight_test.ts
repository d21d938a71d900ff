import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { delay } from "@std/async";
import { inspect } from "node:util";
import { Effect, Fiber, Stream } from "effect";
import { InvalidConfig, NotCloneable, TaskTimedOut, WorkQueue } from "@spindle/executor";
import { createScheduler, prometheusText, promisesOf } from "@spindle/executor/promises";
import { Timeline } from "../lib/calls/insight/timeline.ts";
import { TimeHistogram } from "../lib/pool/task_record.ts";
import {
  failsWith,
  logsWith,
  occupy,
  PROCESSES,
  range,
  start,
  test,
  testKinds,
  until,
  wait,
} from "./support/harness.ts";
import { inheriting, observed, request, user } from "./support/observed.ts";
import { runProgram } from "./support/process.ts";
import { Random } from "./support/random.ts";
import { tasks } from "./support/tasks.ts";

const IS_BUN = "Bun" in globalThis, IS_NODE = !IS_BUN && !("Deno" in globalThis);
const onDeno = globalThis.Deno?.test ?? (() => {});

function testThreads(name, body) {
  test(`${name} (threads)`, body);
  test(`${name} (processes)`, body, { factory: PROCESSES });
}

testThreads("running shows an endless loop that was claimed from the window", function* ({ makePool, board }) {
  const pool = yield* makePool({ name: "p", concurrency: 2 }), before = performance.now();
  yield* Effect.andThen(pool.run(observed.leaf(0)), occupy(pool, board, 0));
  const stuck = yield* pool.submit(observed.backtrack(1), { timeout: "1 minute" });
  yield* Effect.sleep(50);
  const opened = performance.now();
  board.open(0);
  yield* Effect.andThen(wait(board.entered(1)), Effect.sleep(50));
  const [task, ...others] = yield* pool.running;
  assertEquals([task.name, task.thread, others], ["backtrack", "p-thread-1", []]);
  assert(task.runningMillis >= 45 && task.runningMillis <= performance.now() - opened + 1, `ran ${task.runningMillis}`);
  assert(task.waitedMillis >= 45 && task.waitedMillis <= performance.now() - before, `waited ${task.waitedMillis}`);
  yield* Effect.andThen(stuck.cancel(), stuck.stopped!());
  assertEquals(promisesOf(pool).running(), []);
  assert((yield* pool.taskStats).backtrack.runMillis.max >= task.runningMillis);
});

test("a task that follows a long idle time is not said to have run since before it", function* ({ makePool, board }) {
  const pool = yield* makePool();
  yield* Effect.andThen(pool.run(tasks.double(1)), Effect.sleep(200));
  const before = performance.now();
  yield* occupy(pool, board, 0);
  assert((yield* pool.running)[0].runningMillis <= performance.now() - before);
  board.open(0);
});

testKinds("taskStats and the metrics count by name", function* ({ makePool }) {
  const pool = yield* makePool({ name: "by name" });
  yield* pool.invokeAll([...range(4).map(observed.leaf), observed.computeFor(20), observed["__proto__"]()]);
  yield* Effect.ignore(pool.run(observed.root(0), { signal: AbortSignal.abort() }));
  const stats = yield* pool.taskStats, { runMillis } = stats.computeFor;
  const counts = Object.entries(stats).map(([name, it]) => [name, it.succeeded, it.failed, it.cancelled]);
  assertEquals(counts.sort(), [["__proto__", 1, 0, 0], ["computeFor", 1, 0, 0], ["leaf", 3, 1, 0], ["root", 0, 0, 1]]);
  assert(runMillis.p50 >= 20 && runMillis.p99 === runMillis.max && runMillis.max === runMillis.total);
  assertEquals(stats.root.waitMillis, { p50: 0, p99: 0, max: 0, total: 0 });
  assertStringIncludes(prometheusText(), `spindle_tasks_failed_total{pool="by name",task="leaf"} 1`);
  assertStringIncludes(prometheusText(), `spindle_task_run_seconds_count{pool="by name",task="leaf"} 4`);
});

testKinds("a slow task among many tiny ones is charged its own time", function* ({ makePool }) {
  const pool = yield* makePool(), isSlow = (n: number) => n % 2001 === 2000;
  yield* Stream.runDrain(pool.map(range(40_020), (n) => isSlow(n) ? observed.computeFor(5) : tasks.double(n)));
  const { max, total } = (yield* pool.taskStats).computeFor.runMillis;
  assert(total - max >= 19 * 5, `Under its own name, less the run that loaded its module: ${total - max}`);

  yield* Stream.runDrain(pool.map(range(41_000), (n) => observed.computeFor(isSlow(n) ? 50 : 0)));
  const added = (yield* pool.taskStats).computeFor.runMillis.total - total;
  assert(added >= 20 * 49, `Under the same name as the tiny ones: ${added}`);
});

onDeno("percentiles are within 6%, or a microsecond", () => {
  const random = new Random(1);
  for (const scale of [0.01, 1, 1e3, 1e6]) {
    const histogram = new TimeHistogram(), times = range(1000).map(() => scale * random.next() ** 3);
    for (const millis of times) histogram.observe(millis);
    times.sort((a, b) => a - b);
    for (const [share, exact] of [[0.5, times[499]], [0.99, times[989]]]) {
      assert(Math.abs(histogram.percentile(share) - exact) <= Math.max(0.001, 0.0625 * exact), `${share} of ${scale}`);
    }
  }
});

testThreads("a slow task is reported once, and under Node with its stack", function* ({ makePool, board, logs }) {
  const pool = yield* makePool({ name: "p", coreSize: 2, slowTask: 300, interruptGrace: 100 });
  const isStuck = (event) => event._tag === "SlowTask" && event.name === "backtrack";
  const events = yield* start(Stream.runCollect(Stream.filter(pool.events, isStuck)));
  const stuck = yield* pool.submit(observed.backtrack(0));
  yield* Effect.andThen(pool.prestartAllCoreThreads, wait(board.entered(0)));
  yield* until(Effect.sync(() => logsWith(logs, '"backtrack" has run for')), (lines) => lines.length > 0);
  yield* Effect.all([Effect.sleep(400), stuck.cancel(), stuck.stopped!(), pool.shutdown]);
  assertEquals((yield* Fiber.join(events)).map(({ thread }) => thread), ["p-thread-1"]);
  assertEquals(logs.map(({ text }) => text.split(" ")[0]), ["Task", "Stopping"]);
  assertEquals(/RegExp.*\n +at \S*backtrack /.test(logs[1].text), IS_NODE, logs[1].text);
  assert(!logs[1].text.includes("/lib/"), logs[1].text);
});

testKinds("a slow task that ends before the host looks is reported too", function* ({ makePool, logs }) {
  const pool = yield* makePool({ slowTask: 500 });
  yield* Effect.andThen(pool.run(observed.leaf(0)), pool.run(observed.computeFor(501)));
  yield* until(Effect.sync(() => logsWith(logs, '"computeFor"')), (lines) => lines.length > 0);
  yield* Effect.andThen(pool.run(observed.leaf(0)), Effect.andThen(pool.shutdown, pool.awaitTermination));
  assertEquals(logsWith(logs, '"computeFor"').length, 1);
});

testThreads("a profile has a timeline, and leaves out a thread that does not answer", function* ({ makePool, board }) {
  const pool = yield* makePool({ name: "p", coreSize: 2, interruptGrace: 100 });
  const stuck = yield* pool.submit(observed.backtrack(0));
  yield* Effect.andThen(wait(board.entered(0)), pool.run(observed.computeFor(1)));
  const load = yield* start(Effect.forever(pool.invokeAll(range(5).map(() => observed.computeFor(5)))));
  // On a busy machine, the thread that works can spend a whole profile on starting it, or miss its second to answer.
  const profile = Effect.promise(() => promisesOf(pool).profile(500));
  const answered = yield* until(
    profile,
    ({ threads, timeline }) =>
      Object.keys(threads).length > 0 && timeline.traceEvents.filter(({ name }) => name === "computeFor").length > 10,
  );
  const { timeline: { traceEvents }, threads } = JSON.parse(JSON.stringify(answered));
  yield* Effect.all([Fiber.interrupt(load), stuck.cancel()]);
  const tracks = Object.fromEntries(
    traceEvents.filter(({ name }) => name === "thread_name").map((it) => [it.tid, it.args.name]),
  );
  const slices = traceEvents.filter(({ ph }) => ph === "X"), of = (name) => slices.filter((it) => it.name === name);
  assertEquals(of("backtrack").map((it) => [tracks[it.tid], it.ts, it.dur >= 500_000, it.args.isUnfinished]), [
    ["p-thread-1", 0, true, true],
  ]);
  assert(of("computeFor").some((it) => tracks[it.tid] === "p-thread-2" && it.dur >= 5000));
  assert(traceEvents.some(({ ph, args }) => ph === "C" && args.tasks > 0));
  assertEquals(Object.keys(threads), ["p-thread-2"]);
  assert(threads["p-thread-2"].nodes.some(({ callFrame }) => callFrame.functionName.endsWith("computeFor")));
});

test("a profile takes in new threads, ends with its pool, and has limits", function* ({ makePool }) {
  const pool = yield* makePool({ name: "p", queue: WorkQueue.bounded(1) });
  assertStringIncludes((yield* failsWith(pool.profile("1 hour"), InvalidConfig)).message, "at most 5 minutes");
  assertEquals((yield* pool.profile(0)).threads, {});
  // Bun has one profiler for each thread.
  const whole = yield* start(pool.profile("20 seconds")),
    left = yield* start(IS_BUN ? Effect.void : pool.profile("20 seconds"));
  yield* Effect.all([pool.run(observed.computeFor(5)), Fiber.interrupt(left), pool.shutdown]);
  assertEquals(Object.keys((yield* Fiber.join(whole)).threads), ["p-thread-1"]);
});

test("a long profile that ends early has the queue of its first moments", function* ({ makePool, board }) {
  const pool = yield* makePool({ coreSize: 1 });
  yield* pool.profile(0); // Loads its module.
  yield* occupy(pool, board, 0);
  const profiling = yield* start(pool.profile("5 minutes"));
  yield* pool.execute(observed.computeFor(1));
  yield* Effect.promise(() => delay(50)); // The profile's timer is due before this one.
  board.open(0);
  yield* pool.shutdown;
  const { traceEvents } = (yield* Fiber.join(profiling)).timeline;
  assert(traceEvents.some(({ ph, args }) => ph === "C" && args.tasks === 1));
});

onDeno("a long timeline keeps its longest tasks, and says how many it leaves out", () => {
  const timeline = new Timeline("p", 0);
  for (const i of range(300_000)) {
    timeline.add({
      name: "a",
      thread: "t",
      slot: 0,
      began: i,
      waitedMillis: 0,
      runningMillis: i === 7 ? 9 : i % 10 / 1000,
    });
  }
  const events = timeline.events([], []), slices = events.filter(({ ph }) => ph === "X");
  assert(slices.length <= 100_000 && slices.some(({ dur }) => dur === 9000));
  assertStringIncludes(events[0].args.name, `without ${300_000 - slices.length} tasks`);
});

onDeno("without Deno's permission, profile says which", async () => {
  assertStringIncludes((await runProgram("tests/programs/profile.ts")).stderr, "--allow-sys");
  const { stdout } = await runProgram("tests/programs/profile.ts", ["process"], [
    "-R",
    "--allow-run",
    "-E",
    "--allow-sys",
  ]);
  assertEquals(stdout, "pool-1-thread-1");
});

/** The functions that a stack names, in order. */
const framesOf = ({ stack }) =>
  Array.from(
    stack.matchAll(/^ +at (?:async )?(?:Object\.)?((?:sub)?task "\w+"|input \d+|leaf|inner|outer)/gm),
    (it) => it[1],
  );

testKinds("a failure's stack has the handler, the task and those who await it", function* ({ makePool }) {
  const pool = promisesOf(yield* makePool()), callers = IS_BUN ? [] : ["inner", "outer"];
  async function failureOf(call) {
    const inner = async () => void await call(), outer = async () => void await inner();
    return await outer().catch((error) => error);
  }
  const cases = [
    [() => pool.run(observed.leaf(2)), ["leaf", 'task "leaf"']],
    [() => pool.run(observed.root(2)), ["leaf", 'subtask "leaf"', 'subtask "branch"', 'task "root"']],
    [() => Array.fromAsync(pool.map([0, 1, 2], observed.leaf)), ["leaf", 'task "leaf"', "input 2"], []],
    [() => pool.forRange(3, observed.leaf), ["leaf", 'task "leaf"', "input 2"]],
    [() => pool.run(observed.leaf(0), { deadline: 0 }), ['task "leaf"']],
    [() => pool.forRange(1, observed.leaf, { deadline: 0 }), ["input 0"]],
  ];
  for (const [call, frames, rest = callers] of cases) {
    const error = yield* wait(failureOf(call)), found = framesOf(error);
    assertEquals(rest.length === 0 ? found.slice(0, frames.length) : found, [...frames, ...rest], error.stack);
    assert(!error.stack.includes("/lib/"), error.stack);
  }
  const timedOut = yield* wait(failureOf(cases[4][0]));
  assertEquals([timedOut instanceof TaskTimedOut, timedOut.phase], [true, "queued"]);
  if (!IS_BUN) {
    assert(/^TaskTimedOut: Task "leaf" missed.*\n +at task "leaf"/.test(inspect(timedOut)), inspect(timedOut));
  }
});

testKinds("an AsyncLocalStorage follows a scheduled task, and the runs of a series", function* ({ makePool }) {
  const scheduler = createScheduler(promisesOf(yield* makePool()));
  const firstRunOf = (task) =>
    new Promise((resolve) => scheduler.scheduleAtFixedRate(task, { period: 1e6, afterRun: (it) => resolve(it.value) }));
  const ofRequest = (id) =>
    request.run(id, async () => {
      const once = scheduler.schedule(inheriting.now(), 1).then(({ result }) => result);
      const seen = await Promise.all([once, firstRunOf(inheriting.now()), firstRunOf(() => inheriting.now())]);
      assertEquals(seen.map(([it]) => it), [id, id, id]);
    });
  // The first two come before the scheduler has loaded.
  yield* wait(Promise.all(["a", "b"].map(ofRequest)).then(() => ofRequest("c")).finally(scheduler.close));
});

testKinds("an AsyncLocalStorage follows a task into every kind of handler, and its subtasks", function* ({ makePool }) {
  const pool = promisesOf(yield* makePool({ concurrency: 4 }));
  const ofRequest = (id) =>
    request.run(id, () =>
      user.run({ id }, async () => {
        const own = [id, { id }], singles = [inheriting.now(), inheriting.later(), inheriting.inEffect()];
        assertEquals(await Promise.all(singles.map((task) => pool.run(task))), [own, own, own]);
        assertEquals(await Array.fromAsync(pool.stream(inheriting.rows())), [own]);
        assertEquals(await Array.fromAsync(pool.map([1, 2], () => inheriting.now())), [own, own]);
        assertEquals(await pool.run(inheriting.below()), [own, [id, "changed"], [undefined, { id }]]);
      }));
  yield* wait(Promise.all(range(5).map(ofRequest)));
  assertEquals(yield* wait(pool.run(inheriting.now())), [undefined, undefined]);
  const refusal = yield* wait(user.run({ f() {} }, () => pool.run(inheriting.now())).catch((error) => error));
  assert(refusal instanceof NotCloneable && refusal.message.includes("AsyncLocalStorage 2"), refusal.message);
});
