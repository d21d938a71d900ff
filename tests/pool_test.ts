import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { copyFileSync } from "node:fs";
import { AsyncLocalStorage } from "node:async_hooks";
import { Cause, Context, Effect, Exit, Fiber, Layer, Scope, Stream } from "effect";
import {
  defineTasks,
  Executors,
  InvalidConfig,
  NotCloneable,
  type PoolOptions,
  TaskCancelled,
  TaskRejected,
  TaskScheduler,
  TaskThrew,
  ThreadFactory,
  ThreadPool,
  transfer,
  WorkQueue,
} from "@spindle/executor";
import { combining } from "./support/combining.ts";
import { effects } from "./support/effect_tasks.ts";
import {
  assertStats,
  defectOf,
  failsWith,
  logsWith,
  occupy,
  range,
  runQueued,
  submitQueued,
  test,
  testFactories,
  testPaths,
  untilStats,
  wait,
} from "./support/harness.ts";
import { pathOf, temporaryFolder } from "./support/process.ts";
import { tasks } from "./support/tasks.ts";
import { trouble } from "./support/trouble.ts";

testPaths("runs plain, async and Effect handlers", function* ({ board, makePool }) {
  const pool = yield* makePool();
  assertEquals(yield* runQueued(pool, board, tasks.double(1)), 2);
  assertEquals(yield* runQueued(pool, board, tasks.doubleLater(2)), 4);
  assertEquals(yield* runQueued(pool, board, effects.lookup("a")), 1);
  yield* assertStats(pool, { succeeded: 6, failed: 0, activeCount: 0, poolSize: 1 });
});

testFactories("names its threads, and copies threadData but for shared memory", function* ({ makePool }) {
  const threadData = { limit: 3, shared: new Int32Array(new SharedArrayBuffer(4)), big: new Uint8Array(260_000) };
  const pool = yield* makePool({ name: "io", coreSize: 2, threadData });
  threadData.limit = 4;
  yield* pool.prestartAllCoreThreads;
  assertEquals((yield* pool.broadcast(tasks.whoAmI())).sort(), ["io-thread-1", "io-thread-2"]);
  const seen = (yield* pool.run(tasks.threadData())) as typeof threadData;
  threadData.shared[0] = 9;
  assertEquals([seen.limit, seen.shared[0], seen.big.length], [3, 9, 260_000]);
});

testFactories("a thread works through the window while the host is blocked", function* ({ board, makePool }) {
  const pool = yield* makePool();
  yield* occupy(pool, board, 0);
  for (const id of range(50, 1)) yield* pool.execute(tasks.mark(id));
  board.open(0);
  while (board.entries(50) === 0); // No message could reach the thread during this loop.
  yield* untilStats(pool, { succeeded: 51 });
});

testPaths("a quick task's result does not wait for the slow task behind it", function* ({ board, makePool }) {
  const pool = yield* makePool();
  yield* pool.run(tasks.mark(0));
  yield* occupy(pool, board, 1);
  const quick = yield* Effect.forEach(range(20), (n) => pool.submit(tasks.double(n)));
  yield* pool.execute(tasks.gated(2));
  for (const n of range(500)) yield* pool.execute(tasks.double(n));
  board.open(1);
  assertEquals(yield* quick[19].await, 38);
  board.open(2);
});

testPaths("a future has many waiters, a status, and settles once", function* ({ board, makePool }) {
  const pool = yield* makePool();
  const first = yield* occupy(pool, board, 1), second = yield* pool.submit(tasks.throwValue("no"));
  assertEquals([yield* first.status, yield* second.status], ["running", "queued"]);
  const waiters = yield* Effect.forEach(range(3), () => Effect.forkChild(first.await, { startImmediately: true }));
  yield* Fiber.interrupt(waiters.pop()!);
  board.open(1);
  assertEquals((yield* Fiber.joinAll(waiters)).length, 2);
  assertEquals((yield* failsWith(second.await, TaskThrew)).cause, "no");
  assertEquals([yield* first.cancel(), yield* first.status, yield* second.status], [false, "succeeded", "failed"]);
});

testPaths("a task that is cancelled in the queue leaves it at once and never runs", function* ({ board, makePool }) {
  const pool = yield* makePool();
  yield* occupy(pool, board, 0);
  const futures = yield* Effect.forEach(range(3, 1), (id) => pool.submit(tasks.mark(id)));
  assertEquals([yield* futures[1].cancel(), yield* futures[1].cancel()], [true, false]);
  assertEquals((yield* pool.queued).map((task) => [task.name, task.input]), [["mark", 1], ["mark", 3]]);
  board.open(0);
  yield* futures[2].await;
  yield* failsWith(futures[1].await, TaskCancelled);
  assertEquals([board.entries(2), yield* futures[1].status], [0, "cancelled"]);
});

testPaths("no queued task waits while a thread idles", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  yield* occupy(pool, board, 0);
  const exits = yield* pool.invokeAll(
    range(10_000).map((n) => n % 999 === 0 ? tasks.echo(new Uint8Array(260_000)) : tasks.double(n)),
  );
  assert(exits.every(Exit.isSuccess));
  board.open(0);
});

testFactories("a thread is free before its task's future settles", function* ({ makePool }) {
  const pool = yield* makePool({ queue: WorkQueue.synchronous() });
  for (const n of range(2000)) assertEquals(yield* pool.run(tasks.double(n)), 2 * n);
  yield* assertStats(pool, { rejected: 0, activeCount: 0 });
});

testPaths("an input is read once, when it is submitted", function* ({ board, makePool }) {
  const pool = yield* makePool();
  yield* occupy(pool, board, 0);
  let reads = 0;
  const input = {
    list: [1],
    big: new Uint8Array(260_000),
    get lazy() {
      return ++reads;
    },
  };
  const future = yield* pool.submit(tasks.echo(input));
  input.list.push(2);
  input.big[0] = 1;
  board.open(0);
  assertEquals(yield* future.await, { list: [1], big: new Uint8Array(260_000), lazy: 1 });
  assertEquals(reads, 1);
});

testPaths("a failure that nobody awaits is logged once", function* ({ logs, makePool }) {
  const pool = yield* makePool();
  yield* pool.execute(tasks.throwValue("executed"));
  const ignored = yield* pool.submit(tasks.throwValue("ignored")), seen = yield* pool.submit(tasks.throwValue("seen"));
  yield* untilStats(pool, { failed: 3 });
  yield* Effect.exit(seen.await);
  yield* pool.shutdown;
  yield* pool.awaitTermination;
  assertEquals(["executed", "ignored", "seen"].map((text) => logsWith(logs, `threw ${text}`).length), [1, 1, 0]);
  assertEquals(yield* ignored.status, "failed");
});

testFactories("threadsFirst grows to max before it queues", function* ({ board, logs, makePool }) {
  const pool = yield* makePool({ maxSize: 3, growth: "threadsFirst" });
  yield* pool.run(tasks.mark(9));
  yield* pool.run(tasks.mark(9));
  yield* assertStats(pool, { poolSize: 1 });
  for (const id of range(4)) yield* pool.execute(tasks.gated(id));
  yield* assertStats(pool, { poolSize: 3, queueSize: 1 });
  range(4).forEach((id) => board.open(id));
  assertEquals(logs, []);
});

test("warns once that an unbounded queue makes max unreachable", function* ({ logs, makePool }) {
  const pool = yield* makePool({ maxSize: 3 });
  yield* pool.reconfigure({ maxSize: 4 });
  assertEquals(logs.length, 1);
  assertStringIncludes(logs[0].text, `growth: "threadsFirst"`);
});

testFactories("reconfigure is all or nothing, and resizes a queue without dropping", function* ({ board, makePool }) {
  const pool = yield* makePool({ queue: WorkQueue.bounded(3) });
  yield* occupy(pool, board, 0);
  for (const id of range(3, 1)) yield* pool.execute(tasks.mark(id));
  yield* failsWith(pool.reconfigure({ coreSize: 2, maxSize: 2, capacity: 0 }), InvalidConfig);
  yield* pool.reconfigure({ capacity: 1 });
  yield* assertStats(pool, { coreSize: 1, queueSize: 3 });
  yield* failsWith(pool.execute(tasks.mark(4)), TaskRejected);
  yield* pool.reconfigure({ coreSize: 2, maxSize: 2 });
  yield* wait(board.entered(3));
  board.open(0);
});

testPaths("maxTasksPerThread replaces each thread after that many tasks", function* ({ makePool }) {
  const pool = yield* makePool({ name: "p", maxTasksPerThread: 3 });
  const names = yield* Stream.runCollect(pool.map(range(7), () => tasks.whoAmI()));
  assertEquals(names, [1, 1, 1, 2, 2, 2, 3].map((n) => `p-thread-${n}`));
  yield* assertStats(pool, { poolSize: 1, largestPoolSize: 1 });
});

const BAD: Array<[Record<string, unknown>, string]> = [
  [{ coreSize: -1 }, "'coreSize' must be an integer >= 0: current value is -1"],
  [{ coreSize: 1.5 }, "'coreSize' must be an integer >= 0: current value is 1.5"],
  [{ maxSize: NaN }, "'maxSize' must be an integer >= 1: current value is NaN"],
  [{ coreSize: 4, maxSize: 1 }, "'maxSize' must be >= 'coreSize' (4): current value is 1"],
  [{ rejection: "drop" }, `'rejection' must be one of "abort", "callerRuns"`],
  [{ growth: "fast" }, `'growth' must be one of`],
  [{ keepAlive: "soon" }, `'keepAlive' must be a duration, such as 500 or "2 seconds": current value is "soon"`],
  [{ keepAlive: NaN }, "'keepAlive' must be a duration"],
  [{ keepAlive: { second: 5 } }, "'keepAlive' must be a duration"],
  [{ keepAlive: -1 }, "'keepAlive' must not be negative: current value is -1"],
  [{ keepAlive: 0, allowCoreTimeout: true }, "'keepAlive' must be positive with 'allowCoreTimeout'"],
  [{ maxTasksPerThread: 0 }, "'maxTasksPerThread' must be an integer >= 1"],
  [{ threadData: { f() {} } }, "threadData.f is a function"],
  [{ threadData: transfer({}, [new ArrayBuffer(1)]) }, "'threadData' must not use 'transfer'"],
  [{ queue: WorkQueue.bounded(0) }, "'capacity' must be an integer >= 1: current value is 0"],
];

test("bad settings name the setting, the rule and the value", function* ({ makePool }) {
  for (const [options, text] of BAD) {
    assertStringIncludes((yield* failsWith(makePool(options as Partial<PoolOptions>), InvalidConfig)).message, text);
  }
  assertStringIncludes((yield* failsWith(Layer.build(Executors.fixed(0)), InvalidConfig)).message, "'size' must");
  const pool = yield* makePool();
  assertStringIncludes((yield* defectOf(pool.run(tasks.double(1), { timeout: NaN }))).message, "'timeout' must");
  assertStringIncludes((yield* defectOf(pool.run(tasks.double as never))).message, "tasks.name(input)");
  yield* failsWith(pool.reconfigure({ capacity: 5 }), InvalidConfig);
});

test("an option that is unknown or misplaced is refused, wherever it is given", function* ({ makePool }) {
  const pool = yield* makePool({ region: undefined } as never), task = tasks.double(1);
  const scheduler = yield* Effect.provideService(TaskScheduler.make(), ThreadPool, pool);
  const future = yield* pool.submit(task), odd = { requestId: 7 } as never, noSuch = "no option 'requestId'";
  const slips: Array<[Effect.Effect<unknown, unknown, Scope.Scope>, string]> = [
    [
      makePool({ keep_alive: 5 } as never),
      "no option 'keep_alive'; the options are 'coreSize', 'maxSize', 'keepAlive'",
    ],
    [makePool({ maxThreads: 1 } as never), "no option 'maxThreads'; a pool has 'maxSize'"],
    [makePool({ maxQueue: 1 } as never), "WorkQueue.bounded"],
    [pool.run(task, { transferList: [] } as never), "transfer(value, list)"],
    [makePool({ queue: WorkQueue.priority(10 as never) }), "'options' must be an object: current value is 10"],
    [Layer.build(Executors.cached(4 as never)), "'options' must be an object"],
    [Layer.build(Executors.scheduled(1, 4 as never)), "'options' must be an object"],
    [Layer.build(Executors.fixed(1, { coreSize: 2 } as never)), "no option 'coreSize'"],
    [Layer.build(Executors.single({ queue: WorkQueue.unbounded as never })), "'queue' must be a layer"],
    [Layer.build(ThreadFactory.web({ permission: "none" } as never)), "the options are 'entry', 'permissions'"],
    [pool.run(task, 5 as never), "'options' must be an object"],
    [pool.run(task, { ordered: false } as never), "no option 'ordered'"],
    [scheduler.scheduleCron(task, { cron: "@daily", initialDelay: 5 } as never), "no option 'initialDelay'"],
    [scheduler.scheduleWithFixedDelay(task, { delay: 5, missed: "skip" } as never), "no option 'missed'"],
    [scheduler.scheduleAtFixedRate(task, { period: 5, delay: 5 } as never), "no option 'delay'"],
    [Stream.runDrain(pool.map([1], tasks.double, { key: (n) => [n] as never })), "'key' must be a string or a number"],
    [Stream.runDrain(pool.map([1], tasks.double, { key: () => undefined as never })), "'key' must be a string"],
    [Effect.sync(() => transfer({}, undefined as never)), "must list what to move"],
    ...[
      ...[Executors.cached, Executors.single, WorkQueue.priority, ThreadFactory.stoppable].map((make) =>
        Layer.build(make(odd))
      ),
      Layer.build(Executors.scheduled(1, odd)),
      Effect.provideService(TaskScheduler.make(odd), ThreadPool, pool),
      Effect.sync(() => defineTasks(import.meta, {}, odd)),
      ...[pool.run, pool.submit, pool.execute, pool.broadcast].map((call) => call(task, odd)),
      ...[pool.invokeAll, pool.invokeAny].map((call) => call([task], odd)),
      ...[pool.map([1], tasks.double, odd), pool.stream(tasks.count(1), odd)].map(Stream.runDrain),
      pool.reconfigure(odd),
      scheduler.schedule(task, 0, odd),
      future.cancel(odd),
      future.stopped(odd),
    ].map((effect) => [effect, noSuch]),
  ];
  for (const [effect, text] of slips) {
    assertStringIncludes((Cause.squash(yield* Effect.flip(Effect.sandbox(effect))) as Error).message, text);
  }
});

test("one queue cannot serve two pools, but a preset's is made afresh", function* () {
  const queue = WorkQueue.bounded(1);
  const twice = Layer.merge(ThreadPool.layer({ coreSize: 1 }), ThreadPool.layer({ coreSize: 2 }));
  assertStringIncludes(
    (yield* failsWith(Layer.build(Layer.provide(twice, queue)), InvalidConfig)).message,
    "another pool",
  );
  yield* Layer.build(Layer.merge(Executors.single({ queue }), Executors.single({ queue })));
});

test("a queue or a priority that would be ignored gets a warning", function* ({ logs }) {
  const twice = ThreadPool.use((pool) => pool.invokeAll([tasks.double(1), tasks.double(2)], { priority: 1 }));
  yield* Effect.provide(twice, Layer.provide(Executors.single(), WorkQueue.priority()));
  assertEquals([logsWith(logs, "'queue' option").length, logsWith(logs, "WorkQueue.priority").length], [1, 1]);
});

test("a wrong kind of source or handler names the remedy", function* ({ makePool }) {
  const pool = yield* makePool();
  const source = yield* defectOf(Stream.runDrain(pool.map(new ReadableStream() as never, tasks.double)));
  assertStringIncludes(source.message, "Stream.fromAsyncIterable");
  for (const task of [tasks.double(1), effects.lookup("a")]) {
    assertStringIncludes((yield* failsWith(Stream.runDrain(pool.stream(task as never)), TaskThrew)).message, "'run'");
  }
  for (const task of [tasks.count(1), effects.numbersThenFail()]) {
    assertStringIncludes((yield* failsWith(pool.run(task as never), NotCloneable)).message, "with 'stream'");
  }
});

test("a task from a second copy of Spindle names both copies", function* ({ makePool }) {
  using folder = temporaryFolder();
  for (const file of ["definition.ts", "home.ts"]) copyFileSync(pathOf(`lib/${file}`), `${folder.path}/${file}`);
  const copy = `file://${folder.path}/definition.ts`, other = yield* Effect.promise(() => import(copy));
  const task = other.makerOf({ name: "double" } as never)(1);
  const { message } = yield* defectOf((yield* makePool()).run(task as never));
  assert(/second copy of Spindle, at \S+definition.ts, and this one is at \S+definition.ts\./.test(message), message);
});

test("submitting and awaiting what has settled stay synchronous", function* ({ makePool }) {
  const pool = yield* makePool();
  const futures = range(5000).map((n) => Effect.runSync(pool.submit(tasks.double(n))));
  yield* futures.at(-1)!.await;
  assertEquals(futures.map((future) => Effect.runSync(future.await)), range(5000).map((n) => 2 * n));
});

test("a fiber keeps its AsyncLocalStorage values across calls", function* ({ makePool }) {
  const pool = yield* makePool(), storage = new AsyncLocalStorage<number>();
  const stores = Effect.forEach(range(3), () => Effect.map(pool.run(tasks.bytes(260_000)), () => storage.getStore()));
  const both = Promise.all([1, 2].map((value) => storage.run(value, () => Effect.runPromise(stores))));
  assertEquals(yield* wait(both), [[1, 1, 1], [2, 2, 2]]);
});

test("one name twice in a module throws", function* () {
  defineTasks(import.meta, { once: () => 1 });
  const error = yield* defectOf(Effect.sync(() => defineTasks(import.meta, { once: () => 2 })));
  assertStringIncludes(error.message, `"once"`);
});

test("the presets have Java's sizes", function* () {
  const cores = navigator.hardwareConcurrency;
  const sizes = (layer: Layer.Layer<ThreadPool, InvalidConfig>) =>
    ThreadPool.use((pool) => Effect.andThen(pool.run(tasks.double(1)), pool.stats)).pipe(
      Effect.map(({ coreSize, maxSize }) => [coreSize, maxSize]),
      Effect.provide(layer),
    );
  assertEquals(yield* sizes(Executors.fixed()), [cores, cores]);
  assertEquals(yield* sizes(Executors.single()), [1, 1]);
  assertEquals(yield* sizes(Executors.cached()), [0, 8 * cores]);
});

testPaths("closing the scope waits for accepted tasks, and rejects an outer fiber's", function* ({ board, makePool }) {
  const scope = yield* Scope.make(), pool = yield* Scope.provide(makePool(), scope);
  yield* occupy(pool, board, 0);
  const queued = yield* pool.submit(tasks.double(2));
  const outer = yield* Effect.forkChild(Effect.forever(pool.run(tasks.double(1))), { startImmediately: true });
  const closing = yield* Effect.forkChild(Scope.close(scope, Exit.void), { startImmediately: true });
  yield* assertStats(pool, { state: "SHUTDOWN" });
  board.open(0);
  yield* Fiber.join(closing);
  assertEquals(yield* queued.await, 4);
  assertEquals((yield* failsWith(Fiber.join(outer), TaskRejected)).reason, "shutdown");
  yield* assertStats(pool, { state: "TERMINATED", poolSize: 0 });
});

for (const how of ["closeTimeout passes", "the wait is interrupted"]) {
  testFactories(`closing drops what is left when ${how}`, function* ({ board, logs, makePool }) {
    const scope = yield* Scope.make();
    const pool = yield* Scope.provide(makePool(how.startsWith("close") ? { closeTimeout: 1 } : {}), scope);
    yield* occupy(pool, board, 0);
    const queued = yield* pool.submit(tasks.mark(1));
    const closing = yield* Effect.forkChild(Scope.close(scope, Exit.void), { startImmediately: true });
    yield* how.startsWith("close") ? Fiber.join(closing) : Fiber.interrupt(closing);
    yield* assertStats(pool, { state: "TERMINATED", cancelled: 2 });
    yield* failsWith(queued.await, TaskCancelled);
    assertEquals([board.entries(1), logsWith(logs, "dropped 2 tasks").length], [0, 1]);
  });
}

testPaths("shutdownNow hands back the queue as it was submitted", function* ({ board, makePool }) {
  const pool = yield* makePool();
  const running = yield* occupy(pool, board, 0);
  const input = { n: 1 }, bytes = new Uint8Array([5]);
  const queued = yield* pool.submit(tasks.echo(input));
  yield* pool.execute(tasks.incrementInPlace(transfer(bytes, [bytes.buffer])));
  input.n = 2;
  const returned = yield* pool.shutdownNow;
  yield* failsWith(running.await, TaskCancelled);
  yield* failsWith(queued.await, TaskCancelled);
  yield* pool.awaitTermination;
  const exits = yield* (yield* makePool()).invokeAll(returned);
  assertEquals(exits, [Exit.succeed({ n: 1 }), Exit.succeed({ bytes: new Uint8Array([6]) })]);
});

testPaths("shutdownNow amid a full window loses no task and starts none afterwards", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  yield* occupy(pool, board, 0);
  yield* occupy(pool, board, 1);
  const ids = range(6000, 2), futures = yield* Effect.forEach(ids, (id) => pool.submit(tasks.mark(id)));
  board.open(0);
  board.open(1);
  yield* wait(board.entered(100));
  const returned = (yield* pool.shutdownNow).map((task) => task.input as number);
  yield* pool.awaitTermination;
  assertEquals(returned, returned.toSorted((a, b) => a - b));
  assertEquals(returned.filter((id) => board.entries(id) > 0), []);
  const statuses = yield* Effect.forEach(futures, (future) => future.status);
  const interrupted = statuses.filter((status) => status === "cancelled").length - returned.length;
  // A thread that has claimed its next task, and not yet reported the end of the last, has two.
  assert(interrupted >= 0 && interrupted <= 4, `${interrupted} tasks were neither run nor handed back`);
  assertEquals(ids.filter((id, i) => statuses[i] !== "cancelled" && board.entries(id) !== 1), []);
});

testFactories("shutdown finishes while threads are still starting", function* ({ makePool }) {
  for (const stop of ["shutdown", "shutdownNow"] as const) {
    const pool = yield* makePool({ coreSize: 3 });
    const prestart = yield* Effect.forkChild(pool.prestartAllCoreThreads, { startImmediately: true });
    const future = yield* pool.submit(tasks.double(1));
    yield* pool[stop];
    yield* pool.awaitTermination;
    yield* Fiber.join(prestart);
    assertEquals(yield* future.status, stop === "shutdown" ? "succeeded" : "cancelled");
  }
});

testPaths("nothing changes as sequence numbers pass 2³¹", function* ({ board, makePool }) {
  // A new pool's window, mailboxes and report rings all wrap within their first twenty tasks.
  const pool = yield* makePool({ interruptGrace: "1 minute" });
  for (const id of range(20)) {
    const running = yield* submitQueued(pool, board, tasks.gated(id));
    const dropped = yield* pool.submit(tasks.mark(100)), kept = yield* pool.submit(tasks.wasInterrupted());
    yield* wait(board.entered(id));
    assertEquals([yield* dropped.cancel(), yield* running.cancel(), yield* kept.await], [true, true, false]);
  }
  assertEquals(board.entries(100), 0);
});

testFactories("a task's module sees no global that the host lacks", function* ({ makePool }) {
  const onHost = yield* (yield* makePool({ factory: ThreadFactory.inline() })).run(trouble.globals());
  assertEquals(yield* (yield* makePool()).run(trouble.globals()), onHost);
});

test("a fiber keeps its AsyncLocalStorage values while it waits for a pool", function* ({ makePool }) {
  const pool = yield* makePool(), tenant = new AsyncLocalStorage<string>();
  const calls = [
    pool.run(combining.busy(2)),
    pool.invokeAll([tasks.double(1)]),
    Stream.runDrain(pool.stream(tasks.count(40))),
  ];
  for (const [i, call] of [...calls, ...calls].entries()) {
    tenant.enterWith(`tenant ${i}`);
    yield* call;
    assertEquals(tenant.getStore(), `tenant ${i}`);
  }
});

test("presets take a factory, and two of them can be services of one program", function* () {
  const [Near, Far] = ["Near", "Far"].map((name) => Context.Service(name));
  const as = (service, preset) => Layer.effect(service, ThreadPool).pipe(Layer.provide(preset));
  const services = yield* Layer.build(Layer.merge(
    as(Near, Executors.single({ name: "near", factory: ThreadFactory.inline() })),
    as(Far, Executors.scheduled(1, { name: "far" })),
  ));
  const [near, far] = [Near, Far].map((service) => Context.get(services, service));
  assertEquals([near.config.name, far.config.name], ["near", "far"]);
  assertEquals([yield* near.run(tasks.isOnHost()), yield* far.run(tasks.isOnHost())], [true, false]);
  yield* failsWith(
    Layer.build(Executors.fixed(1, { factory: ThreadFactory.process({ memoryLimit: 1 }) })),
    InvalidConfig,
  );
}, { factory: ThreadFactory.stoppable() });
