import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { AsyncLocalStorage } from "node:async_hooks";
import { Context, Deferred, Effect, Option, Stream } from "effect";
import { callback, NotCloneable, share, TaskCancelled, TaskThrew, WorkQueue } from "@spindle/executor";
import { createScheduler, promisesOf } from "@spindle/executor/promises";
import { calling, Point } from "./support/calling.ts";
import {
  assertStats,
  failsWith,
  logsWith,
  occupy,
  PROCESSES,
  range,
  test,
  testKinds,
  wait,
} from "./support/harness.ts";
import { makeScheduler } from "./support/scheduling.ts";

const failing = callback(() => Promise.reject(Object.assign(new RangeError("no"), { code: 7 })));

testKinds("a callback's arguments, results and errors cross as a task's do", function* ({ makePool, logs }) {
  const pool = yield* makePool(), large = new Uint8Array(300_000).fill(1);
  const call = (run, ...args) => pool.run(calling.tryCall({ ask: callback(run), args }));
  assertEquals(yield* call((a, b) => a + b, 1, 2), { value: 3 });
  assertEquals(yield* call(({ x }) => Promise.resolve(new Point(x + 1)), new Point(1)), { value: new Point(2) });
  assertEquals(yield* call((...all) => all, large, "é".repeat(2000)), { value: [large, "é".repeat(2000)] });
  assertEquals(yield* pool.run(calling.inEffect(callback(Option.map((n) => n + 1)))), 2);
  const { error } = yield* pool.run(calling.tryCall({ ask: failing }));
  assertEquals([error instanceof RangeError, error.code], [true, 7]);
  assertStringIncludes((yield* call(() => ({ f() {} }))).error.message, "result.f is a function");
  const refused = (yield* pool.run(calling.withFunction(failing))).error;
  assertEquals([refused._tag, refused.message.includes("arguments[0].f is a function")], ["NotCloneable", true]);
  assertEquals(logs, []);
});

testKinds("a callback runs in its submitter's async context, and with its services", function* ({ makePool }) {
  const pool = yield* makePool(), storage = new AsyncLocalStorage(), Tenant = Context.Service<string>("Tenant");
  const ask = callback(() => storage.getStore()), plain = promisesOf(pool);
  const both = ["a", "b"].map((name) => storage.run(name, () => plain.run(calling.call({ ask }))));
  assertEquals(yield* wait(Promise.all(both)), ["a", "b"]);
  const tenant = pool.run(calling.call({ ask: callback(() => Tenant) }));
  assertEquals(yield* Effect.provideService(tenant, Tenant, "acme"), "acme");
});

testKinds("a scheduled task's callback runs in its submitter's async context", function* ({ makePool }) {
  const storage = new AsyncLocalStorage(), task = calling.call({ ask: callback(() => storage.getStore()) });
  const scheduler = createScheduler(promisesOf(yield* makePool()));
  const both = ["a", "b"].map((name) => storage.run(name, async () => (await scheduler.schedule(task, 1)).result));
  assertEquals(yield* wait(Promise.all(both).finally(scheduler.close)), ["a", "b"]);
});

testKinds("calls that nothing awaits arrive in order, and before the result", function* ({ makePool }) {
  const pool = yield* makePool(), seen = [];
  // Asking the pool reads further reports in the middle of a call.
  const tell = callback((i) => void (i % 97 === 0 && Effect.runSync(pool.stats), seen.push(i)));
  yield* pool.run(calling.progress({ tell, count: 20_000 }));
  assertEquals(seen, range(20_000));
  const ask = callback((i) => Promise.resolve(2 * i));
  assertEquals(yield* pool.run(calling.all({ ask, count: 10_000 })), range(10_000).map((i) => 2 * i));
});

testKinds("they also arrive before the failure of a task whose subtask runs on", function* ({ makePool }) {
  const pool = yield* makePool({ concurrency: 3 }), seen = [];
  yield* failsWith(
    pool.run(calling.failsBesideSubtask({ tell: callback((i) => seen.push(i)), count: 3000 })),
    TaskThrew,
  );
  assertEquals(seen.length, 3000);
});

testKinds("a failure is logged once if nothing awaits it, and harms nothing", function* ({ makePool, logs }) {
  const pool = yield* makePool(), pause = callback(() => new Promise((resolve) => setTimeout(resolve)));
  assertEquals((yield* pool.run(calling.awaitsLater({ fail: failing, pause }))).error.code, 7);
  assertEquals(logs, []);
  yield* pool.run(calling.ignores({ fail: failing, pause }));
  assertEquals(logsWith(logs, 'task "ignores" failed, and nothing awaited it. So did 1 more').length, 1);
  const late = Promise.withResolvers();
  yield* pool.run(calling.progress({ tell: callback(() => late.promise), count: 1 }));
  late.reject(new Error("too late"));
  yield* pool.run(calling.call({ ask: pause }));
  assertEquals([logs.length, logsWith(logs, "too late").length], [2, 1]);
  yield* assertStats(pool, { crashedThreads: 0, failed: 0 });
});

testKinds("a callback lives as long as its task, subtasks included", function* ({ makePool, logs }) {
  const pool = yield* makePool({ coreSize: 2 }), once = { affinity: 0 };
  let calls = 0;
  const visit = callback(() => (calls++, 1));
  yield* pool.prestartAllCoreThreads;
  assertEquals([yield* pool.run(calling.tree({ visit, depth: 10 })), calls], [1024, 1024]);
  yield* pool.run(calling.leave(visit), once);
  assertEquals((yield* pool.run(calling.useLeft(), once)).error.name, "AbortError");
  yield* pool.run(calling.dropLeft(), once);
  assertEquals([calls, logsWith(logs, "A callback failed, and nothing awaited it").length], [1024, 1]);
  yield* assertStats(pool, { crashedThreads: 0 });
});

testKinds("cancelling a task frees its thread, and interrupts its callback's Effect", function* ({ makePool }) {
  const pool = yield* makePool(), asked = yield* Deferred.make(), interrupted = yield* Deferred.make();
  const ask = callback(() =>
    Effect.andThen(Deferred.succeed(asked, 0), Effect.never).pipe(
      Effect.onInterrupt(() => Deferred.succeed(interrupted, 0)),
    )
  );
  const future = yield* pool.submit(calling.call({ ask }));
  yield* Deferred.await(asked);
  yield* Effect.all([
    future.cancel(),
    failsWith(future.await, TaskCancelled),
    Deferred.await(interrupted),
    future.stopped!(),
  ]);
  yield* assertStats(pool, { stoppedThreads: 0 });
});

testKinds("callbacks work in map, a stream, a broadcast and a scheduled task", function* (kit) {
  const { pool, scheduler } = yield* makeScheduler(kit), ask = callback((n = 7) => n + 1), rows = [1, 2];
  assertEquals(yield* Stream.runCollect(pool.map(range(500), (n) => calling.call({ ask, args: [n] }))), range(500, 1));
  assertEquals(yield* Stream.runCollect(pool.stream(calling.rows(callback(() => rows.shift())))), [1, 2]);
  assert((yield* pool.broadcast(calling.call({ ask }))).every((answer) => answer === 8));
  assertEquals(yield* (yield* scheduler.schedule(calling.call({ ask }), 0)).await, 8);
});

for (const [kind, defaults] of Object.entries({ threads: {}, processes: { factory: PROCESSES } })) {
  for (const [count, bytes, most] of [[20_000, 0, 4096], [200, 1_000_000, 17]]) {
    test(`a slow host holds a loop back, at ${most} calls of ${bytes} bytes (${kind})`, function* ({ makePool }) {
      const open = [];
      let mostOpen = 0;
      const tell = callback(() =>
        new Promise((resolve) => {
          mostOpen = Math.max(mostOpen, open.push(resolve));
          if (open.length === most) setTimeout(() => open.splice(0).forEach((resolve) => resolve()));
        })
      );
      yield* (yield* makePool()).run(calling.progress({ tell, count, bytes }));
      assertEquals(mostOpen, most);
    }, defaults);
  }
}

test("a host that answers only once it has had all the calls is not left waiting", function* ({ makePool }) {
  const all = Promise.withResolvers(), ask = callback((i) => (i === 4999 && all.resolve(1), all.promise));
  assertEquals((yield* (yield* makePool()).run(calling.all({ ask, count: 5000 }))).length, 5000);
});

test("callbacks work under callerRuns, and a task that is handed back keeps its own", function* ({ makePool, board }) {
  const pool = yield* makePool({ queue: WorkQueue.bounded(1), rejection: "callerRuns" }), ask = callback(() => 5);
  yield* occupy(pool, board, 0);
  yield* pool.execute(calling.call({ ask }));
  assertEquals(yield* pool.run(calling.all({ ask, count: 2 })), [5, 5]);
  const [task] = yield* pool.shutdownNow;
  board.open(0);
  assertEquals(yield* (yield* makePool()).run(task), 5);
});

testKinds("bad use of callbacks names the remedy", function* ({ makePool }) {
  const pool = yield* makePool(),
    refusal = (task, type = NotCloneable) => Effect.map(failsWith(pool.run(task), type), String);
  assertStringIncludes(yield* refusal(calling.call({ ask: () => 1 })), "wrap it in 'callback'");
  assertStringIncludes(yield* refusal(calling.call(share({ ask: failing }))), "outside any 'share'");
  assertStringIncludes(yield* refusal(calling.returns(failing)), "result.ask is a callback");
  assertStringIncludes(yield* refusal(calling.passesOwn(), TaskThrew), "a callback that a handler has made");
});

testKinds(
  "a flood of calls leaves the host's timers their turn, and stops when its task is cancelled",
  function* ({ makePool }) {
    const pool = yield* makePool(), controller = new AbortController();
    let calls = 0, callsAtAbort;
    const tell = callback((i) => {
      if (i === 0) setTimeout(() => (callsAtAbort = calls, controller.abort()));
      for (const end = performance.now() + 1; performance.now() < end;);
      calls++;
    });
    const flood = calling.all({ ask: tell, count: 3000 });
    yield* failsWith(pool.run(flood, { signal: controller.signal }), TaskCancelled);
    assertEquals([calls, calls < 100], [callsAtAbort, true]);
  },
);
