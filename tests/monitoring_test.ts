import { assert, assertEquals } from "@std/assert";
import { Effect, Fiber, Metric, References, Stream } from "effect";
import { effects } from "./support/effect_tasks.ts";
import {
  logsWith,
  occupy,
  range,
  runQueued,
  runScoped,
  test,
  testFactories,
  testPaths,
  until,
  wait,
} from "./support/harness.ts";
import { register } from "./support/register.ts";
import { tasks } from "./support/tasks.ts";

const metricsOf = (pool: string, task?: string) =>
  Effect.map(Metric.snapshot, (all) => {
    const wanted = all.filter(({ attributes }) => attributes?.pool === pool && attributes.task === task);
    return Object.fromEntries(wanted.map((it) => [it.id, it.state]));
  });

test("metrics give the figures of stats, and histograms, by pool and by task", function* ({ board, makePool }) {
  const pool = yield* makePool({ name: "a" });
  yield* makePool({ name: "b", coreSize: 3 });
  yield* pool.invokeAll([...range(5).map((n) => tasks.double(n)), tasks.throwValue(1)]);
  yield* occupy(pool, board, 0);
  yield* pool.execute(tasks.double(1));
  const ofPool = yield* metricsOf("a"), metrics = yield* metricsOf("a", "double");
  board.open(0);
  assertEquals([ofPool.spindle_queue_size, ofPool.spindle_active_count], [{ value: 1 }, { value: 1 }]);
  assertEquals(metrics.spindle_tasks_succeeded_total, { count: 5, incremental: true });
  assertEquals((yield* metricsOf("a", "throwValue")).spindle_tasks_failed_total, { count: 1, incremental: true });
  for (const name of ["spindle_task_wait_seconds", "spindle_task_run_seconds"]) {
    const { count, buckets, sum, min, max } = metrics[name] as Metric.HistogramState;
    assertEquals([count, buckets.at(-1)], [5, [Infinity, 5]]);
    assert(min <= sum / 5 && sum / 5 <= max && max > 0 && max < 30, `${name} has times of ${min} to ${max}`);
    assertEquals(buckets.find(([bound]) => bound >= max)![1], 5);
  }
  assertEquals(
    yield* Metric.value(
      Metric.gauge("spindle_core_size", { attributes: { pool: "b" }, description: "The coreSize setting" }),
    ),
    { value: 3 },
  );
});

register("a closed pool leaves no metrics behind", async () => {
  await runScoped(function* ({ makePool }) {
    yield* makePool({ name: "brief" });
    assert("spindle_state" in (yield* metricsOf("brief")));
  });
  assertEquals(Effect.runSync(metricsOf("brief")), {});
});

test("events tell of states, and of threads started, crashed, stopped and retired", function* ({ board, makePool }) {
  const pool = yield* makePool({ name: "p", interruptGrace: 100 }), seen: Array<string> = [];
  const fiber = yield* Effect.forkChild(Stream.runForEach(
    pool.events,
    (event) => Effect.sync(() => seen.push("state" in event ? event.state : `${event._tag} ${event.thread}`)),
  ));
  yield* until(Effect.sync(() => seen.length), (length) => length > 0);
  yield* Effect.exit(pool.run(tasks.crash({ id: 0, how: "exit" })));
  yield* Effect.raceFirst(pool.run(tasks.spin(1)), wait(board.entered(1)));
  yield* pool.run(tasks.double(1));
  yield* pool.shutdown;
  yield* Fiber.join(fiber);
  assertEquals(seen, [
    "RUNNING",
    "ThreadStarted p-thread-1",
    "ThreadCrashed p-thread-1",
    "ThreadStarted p-thread-2",
    "ThreadStopped p-thread-2",
    "ThreadStarted p-thread-3",
    "SHUTDOWN",
    "ThreadRetired p-thread-3",
    "TIDYING",
    "TERMINATED",
  ]);
});

testPaths("the caller's span is the parent inside an Effect handler", function* ({ board, makePool }) {
  const pool = yield* makePool();
  const [span, inside] = yield* Effect.withSpan(
    Effect.all([Effect.currentSpan, runQueued(pool, board, effects.parentSpan())]),
    "outside",
  );
  assertEquals(inside, { traceId: span.traceId, parent: span.spanId });
  assertEquals((yield* pool.run(effects.parentSpan())).parent, undefined);
});

testFactories(
  "a handler's logs reach the caller's logger, with its annotations and level",
  function* ({ logs, makePool }) {
    const pool = yield* makePool({ name: "p" });
    yield* Effect.annotateLogs(pool.run(effects.log("careful")), "request", 7);
    assertEquals(logs.map(({ level, message, annotations }) => [level, message.slice(0, 2), annotations]), [
      ["Warn", ["careful", { n: 1 }], { request: 7, inner: true, pool: "p", thread: "p-thread-1" }],
    ]);
    yield* Effect.provideService(pool.run(effects.log("again")), References.MinimumLogLevel, "Debug");
    assertEquals(logsWith(logs, "detail").length, 1);
  },
);
