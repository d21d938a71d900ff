// What follows an Effect into a thread, and comes back from it: Config, spans, metrics and references.
import { assert, assertEquals, assertStringIncludes, assertThrows } from "@std/assert";
import { inspect } from "node:util";
import { Cause, Config, ConfigProvider, Effect, Exit, Metric, Option, Redacted, Stream, Tracer } from "effect";
import {
  defineTasks,
  NotCloneable,
  type Task,
  TaskScheduler,
  ThreadCrashed,
  ThreadFactory,
  ThreadPool,
  WorkQueue,
} from "@spindle/executor";
import {
  ALL_METRICS,
  configured,
  Device,
  devices,
  Guest,
  Locale,
  measure,
  pages,
  selfSufficient,
  Tenant,
  testators,
  within,
} from "./support/context_tasks.ts";
import { defectOf, failsWith, type Kit, logsWith, occupy, range, test, until, wait } from "./support/harness.ts";
import { makeScheduler } from "./support/scheduling.ts";

const withConfig = (values: object) =>
  Effect.provideService(ConfigProvider.ConfigProvider, ConfigProvider.fromUnknown(values));
const withRegistry = (registry = new Map()) => Effect.provideService(Metric.MetricRegistry, registry);

function tracing() {
  // `insight_test.ts` is about the spans of the tasks themselves. Here each stands for its parent.
  const spans: Array<Tracer.NativeSpan> = [], ofTasks = new Map<Tracer.AnySpan, Tracer.AnySpan | undefined>();
  const tracer = Tracer.make({
    span(options) {
      const span = new Tracer.NativeSpan(options);
      if (span.kind === "consumer") ofTasks.set(span, Option.getOrUndefined(span.parent));
      else spans.push(span);
      return span;
    },
  });
  const nameOf = (span?: Tracer.AnySpan) =>
    span && (spans.find((it) => it === (ofTasks.get(span) ?? span))?.name ?? "a stranger");
  return {
    spans,
    traced: <A, E>(effect: Effect.Effect<A, E>) => Effect.withTracer(Effect.withSpan(effect, "request"), tracer),
    family: () => spans.map((span) => [span.name, nameOf(Option.getOrUndefined(span.parent))]),
  };
}

const PLACES = {
  stoppable: ({ makePool }: Kit) => makePool({ coreSize: 2 }),
  web: ({ makePool }: Kit) => makePool({ coreSize: 2, factory: ThreadFactory.web() }),
  inline: ({ makePool }: Kit) => makePool({ coreSize: 2, factory: ThreadFactory.inline() }),
  shared: ({ makePool }: Kit) => makePool({ concurrency: 8 }),
  callerRuns: ({ makePool, board }: Kit) =>
    Effect.tap(
      makePool({ queue: WorkQueue.synchronous(), rejection: "callerRuns" }),
      (pool) => Effect.andThen(occupy(pool, board, 99), Effect.addFinalizer(() => Effect.sync(() => board.open(99)))),
    ),
};

for (const [place, open] of Object.entries(PLACES)) {
  test(`a handler and its layer read their submitter's Config (${place})`, function* (kit) {
    const pool = yield* open(kit);
    assertEquals(yield* pool.run(configured.limit()).pipe(withConfig({ RATE: 20 })), 20);
    const rates = Effect.forEach(range(20), (RATE) => withConfig({ RATE })(pool.run(within.rate())), {
      concurrency: 8,
    });
    assertEquals(yield* rates, range(20));
    assertEquals(yield* pool.run(within.rate()), 0);
    assertEquals(yield* pool.run(within.nested()).pipe(withConfig({ DB: { HOST: "db.test" } })), "db.test");
  });

  test(`a handler's spans reach the submitter's tracer (${place})`, function* (kit) {
    const pool = yield* open(kit), { spans, traced, family } = tracing();
    assertEquals(yield* Effect.flip(traced(pool.run(within.traced(true)))), "no rows");
    assertEquals(family(), [["request", undefined], ["outer", "request"], ["inner", "outer"]]);
    const [request, outer, inner] = spans;
    assertEquals([outer.traceId, outer.attributes.get("rows"), inner.kind], [request.traceId, 3, "client"]);
    assertEquals(spans.map(({ status }) => status._tag === "Ended" && status.exit._tag), [
      "Failure",
      "Failure",
      "Success",
    ]);
  });

  test(`metrics read as if every handler had run on the host (${place})`, function* (kit) {
    const pool = yield* open(kit), read = Effect.forEach(ALL_METRICS, (metric) => Metric.value(metric as typeof pages));
    const after = (run: (n: number) => Effect.Effect<void, unknown>) =>
      Effect.forEach(range(80), (n) => Effect.andThen(run(n), read)).pipe(withRegistry());
    assertEquals(yield* after((n) => pool.run(within.measure(n))), yield* after(measure));
  });

  test(`only the references in 'inherit' follow a task (${place})`, function* (kit) {
    const pool = yield* open(kit), run = Effect.provideService(pool.run(within.references()), Locale, "de");
    assertEquals(yield* Effect.provideService(run, Tenant, { id: 5n }), [{ id: 5n }, "en"]);
    assertEquals(yield* run, ["nobody", "en"]);
  });
}

test("a missing or bad setting is a ConfigError, and so is a provider's failure", function* ({ makePool }) {
  const pool = yield* makePool(), local = yield* Effect.flip(Config.Int("RATE").pipe(withConfig({ RATE: "fast" })));
  const bad = yield* failsWith(
    pool.run(within.required("RATE")).pipe(withConfig({ RATE: "fast" })),
    Config.ConfigError,
  );
  assertEquals([bad.message, bad.cause._tag], [local.message, "SchemaError"]);
  assertStringIncludes((yield* failsWith(pool.run(within.required("ABSENT")), Config.ConfigError)).message, "ABSENT");
  const broken = ConfigProvider.make(() =>
    Effect.fail(new ConfigProvider.SourceError({ message: "the vault is shut" }))
  );
  const run = Effect.provideService(pool.run(within.rate()), ConfigProvider.ConfigProvider, broken);
  assertStringIncludes((yield* failsWith(run, Config.ConfigError)).message, "the vault is shut");
});

test("a task that waits for a provider can be interrupted", function* ({ makePool }) {
  const pool = yield* makePool(), [asked, dropped] = [0, 1].map(() => Promise.withResolvers<void>());
  const silent = ConfigProvider.make(() =>
    Effect.andThen(Effect.sync(asked.resolve), Effect.onInterrupt(Effect.never, () => Effect.sync(dropped.resolve)))
  );
  const future = yield* Effect.provideService(pool.submit(within.rate()), ConfigProvider.ConfigProvider, silent);
  yield* wait(asked.promise);
  yield* Effect.andThen(future.cancel(), future.stopped());
  yield* wait(dropped.promise);
  assertEquals([yield* pool.run(within.rate()), (yield* pool.stats).stoppedThreads], [0, 0]);
});

test("a service that kept its layer's context reads the pool's Config, not its first task's", function* (kit) {
  const pool = yield* kit.makePool().pipe(withConfig({ RATE: 1 }));
  assertEquals(yield* pool.run(configured.reread()).pipe(withConfig({ RATE: 20 })), 1);
});

test("a tracer that throws is logged, and harms nothing", function* ({ logs, makePool }) {
  const broken = Tracer.make({ span: () => JSON.parse("no span") });
  yield* Effect.withTracer((yield* makePool()).run(within.traced(false)), broken);
  assertEquals(logsWith(logs, "Failed to pass on a handler's span").length, 2);
  assertEquals(logsWith(logs, "Failed to start a task's span").length, 1);
});

test("a secret arrives redacted, and shows in no log or message", function* ({ logs, makePool }) {
  const pool = yield* makePool(), secretly = withConfig({ TOKEN: "hunter2" });
  const token = yield* secretly(pool.run(within.secret()));
  assertEquals([Redacted.value(token), String(token)], ["hunter2", "<redacted>"]);
  const defect = yield* defectOf(secretly(pool.run(within.failWithSecret())));
  const refusal = yield* failsWith(secretly(pool.run(within.badSecret())), NotCloneable);
  assertStringIncludes(refusal.message, "Redacted");
  assertEquals(logsWith(logs, "using <redacted>").length, 1);
  const shown = [logs, token, defect, refusal].flatMap((it) => [
    inspect(it, { depth: 20 }),
    JSON.stringify(it),
    Cause.pretty(Cause.fail(it)),
  ]);
  assert(!shown.join().includes("hunter2"), shown.join());
});

test("a task set's own provider and tracer come first", function* ({ makePool }) {
  const pool = yield* makePool(), { traced, family } = tracing();
  assertEquals(yield* traced(pool.run(selfSufficient.rateAndSpans())).pipe(withConfig({ RATE: 20 })), [7, 1]);
  assertEquals(family(), [["request", undefined]]);
});

test("all of it follows a task through map, stream, invokeAll and the scheduler", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2 }), { traced, family } = tracing(), leaf = within.tree(0);
  const scheduler = yield* Effect.provideService(TaskScheduler.make(), ThreadPool, pool);
  const all = Effect.gen(function* () {
    yield* Stream.runDrain(pool.stream(within.tracedStream()));
    return [
      ...yield* Stream.runCollect(pool.map([0, 0], within.tree)),
      yield* (yield* pool.invokeAll([leaf]))[0],
      yield* (yield* scheduler.schedule(leaf, 1)).await,
      (yield* Metric.value(pages)).count,
    ].flat();
  });
  const seen = yield* traced(all).pipe(withConfig({ RATE: 3 }), Effect.provideService(Tenant, "acme"), withRegistry());
  assertEquals(seen, ["3 acme", "3 acme", "3 acme", "3 acme", 4]);
  assertEquals(family().slice(1), range(7).map((i) => [i < 3 ? "element" : "depth 0", "request"]));
});

test("and into subtasks, stolen or not", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2 }), registry = new Map();
  let trees = 0;
  const tree = Effect.gen(function* () {
    const { traced, family } = tracing();
    const leaves = yield* traced(pool.run(within.tree(4)));
    assertEquals([leaves, (yield* Metric.value(pages)).count], [range(16).map(() => "3 acme"), 16 * ++trees]);
    const parentOf = (name?: string) => name === "depth 4" ? "request" : `depth ${Number(name!.slice(6)) + 1}`;
    assertEquals(family().slice(1), family().slice(1).map(([name]) => [name, parentOf(name)]));
    assertEquals(family().length, 32);
    return (yield* pool.stats).steals;
  }).pipe(withConfig({ RATE: 3 }), Effect.provideService(Tenant, "acme"), withRegistry(registry));
  yield* until(tree, (steals) => steals > 3);
});

test("metrics are summed over threads, and outlive them", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2, maxTasksPerThread: 1500 });
  const count = Effect.andThen(Stream.runDrain(pool.map(range(5000), within.measure)), Metric.value(pages));
  assertEquals((yield* count.pipe(withRegistry())).count, 5000);
});

test("a crash ends the spans that were open, and keeps what was counted", function* ({ board, logs, makePool }) {
  const pool = yield* makePool(), { spans, traced } = tracing(), counted = withRegistry();
  const future = yield* counted(traced(pool.submit(within.measureThenCrash(0))));
  yield* until(Effect.sync(() => logsWith(logs, "counted").length), Boolean);
  board.open(0);
  yield* failsWith(future.await, ThreadCrashed);
  const status = yield* until(Effect.sync(() => spans[1].status), (status) => status._tag === "Ended");
  assert(status._tag === "Ended" && Exit.isFailure(status.exit));
  assertEquals((yield* counted(Metric.value(pages))).count, 5);
});

test("an inherited value that cannot cross is refused, by its name", function* ({ makePool }) {
  const run = Effect.provideService((yield* makePool()).run(within.references()), Tenant, { name() {} });
  assertStringIncludes((yield* failsWith(run, NotCloneable)).message, "Tenant");
  assertThrows(() => defineTasks(import.meta, {}, { inherit: ["Tenant" as never] }), TypeError, "'Context.Reference'");
});

for (const entry of [undefined, new URL("./support/context_entry.ts", import.meta.url)]) {
  test(`a plain handler passes references on to a subtask of any set${entry ? " (entry)" : ""}`, function* (kit) {
    const pool = yield* kit.makePool({ factory: ThreadFactory.stoppable({ entry }) });
    const seenBy = (name: string) =>
      pool.run(testators.bequeath(name)).pipe(
        Effect.provideService(Tenant, new Guest()),
        Effect.provideService(Locale, "de"),
      );
    assertEquals(
      yield* Effect.forEach(["own", "reordered", "localOnly", "heirless"], seenBy),
      ["Guest de", "Guest de", "String de", "String en"],
    );
    assertStringIncludes((yield* Effect.flip(seenBy("unlisted"))).message, "inherit.Tenant is an instance of Guest");
  });
}

test("a task that is handed back inherits from its next submitter, even if its input is unread", function* (kit) {
  Device.isAbsent = true;
  let tasks: ReadonlyArray<Task<unknown, unknown>> = [devices.tenantOf(null), devices.tenantOf(new Device())];
  for (const [id, tenant] of ["first", "second"].entries()) {
    const pool = yield* kit.makePool();
    yield* occupy(pool, kit.board, id);
    yield* Effect.provideService(Effect.forEach(tasks, (task) => pool.submit(task)), Tenant, tenant);
    tasks = yield* pool.shutdownNow;
  }
  const pool = yield* kit.makePool();
  assertEquals(yield* Effect.provideService(Effect.forEach(tasks, (task) => pool.run(task)), Tenant, "last"), [
    "last",
    "last",
  ]);
});

test("an inherited value may be long, also beside a scheduled input's large buffer", function* (kit) {
  const { pool, scheduler } = yield* makeScheduler(kit);
  for (const tenant of ["x".repeat(300_000), "線".repeat(130_000)]) {
    const withTenant = Effect.provideService(Tenant, tenant),
      task = within.references(new Uint8Array(300_000) as never);
    const scheduled = yield* withTenant(scheduler.schedule(task, 0));
    assertEquals([yield* withTenant(pool.run(task)), yield* scheduled.await], [[tenant, "en"], [tenant, "en"]]);
  }
});
