import { Effect } from "effect";
import { TestClock } from "effect/testing";
import { ThreadFactory, WorkQueue } from "@spindle/executor";
import { assertStats, type Kit, occupy, range, test } from "./support/harness.ts";
import { tasks } from "./support/tasks.ts";

/** A pool with three idle threads, and a keep-alive of 10 seconds. */
function* grownPool({ board, makePool }: Kit, options: Parameters<Kit["makePool"]>[0] = {}) {
  const pool = yield* makePool({ maxSize: 3, keepAlive: "10 seconds", queue: WorkQueue.synchronous(), ...options });
  const futures = yield* Effect.forEach(range(3), (id) => occupy(pool, board, id));
  range(3).forEach((id) => board.open(id));
  yield* Effect.forEach(futures, (future) => future.await);
  return pool;
}

for (const kind of ["stoppable", "web"] as const) {
  const onTestClock = (name: string, body: Parameters<typeof test>[1]) =>
    test(`${name} (${kind})`, body, { factory: ThreadFactory[kind]() }, TestClock.layer({ warningDelay: "1 hour" }));

  onTestClock("idle threads expire down to core, exactly at keepAlive", function* (kit) {
    const pool = yield* grownPool(kit);
    yield* TestClock.adjust(9_999);
    yield* assertStats(pool, { poolSize: 3 });
    yield* TestClock.adjust(1);
    yield* assertStats(pool, { poolSize: 1 });
    yield* TestClock.adjust("1 day");
    yield* assertStats(pool, { poolSize: 1, largestPoolSize: 3 });
  });

  onTestClock("allowCoreTimeout empties the pool, and a task starts it again", function* (kit) {
    const pool = yield* grownPool(kit, { allowCoreTimeout: true });
    yield* TestClock.adjust("10 seconds");
    yield* assertStats(pool, { poolSize: 0 });
    yield* pool.run(tasks.double(1));
    yield* assertStats(pool, { poolSize: 1 });
  });

  onTestClock("a trickle keeps one thread and lets the others expire", function* (kit) {
    const pool = yield* grownPool(kit, { coreSize: 0 });
    for (const n of range(12)) yield* Effect.andThen(TestClock.adjust("3 seconds"), pool.run(tasks.double(n)));
    yield* assertStats(pool, { poolSize: 1, succeeded: 15 });
  });

  onTestClock("with a keepAlive of zero a surplus thread leaves as soon as it is idle", function* (kit) {
    yield* assertStats(yield* grownPool(kit, { keepAlive: 0 }), { poolSize: 1 });
  });

  onTestClock("lowering core, or shortening keepAlive, restarts the idle clocks", function* (kit) {
    const pool = yield* grownPool(kit, { coreSize: 3 });
    yield* TestClock.adjust("1 minute");
    yield* pool.reconfigure({ coreSize: 1 });
    yield* TestClock.adjust("9 seconds");
    yield* pool.reconfigure({ keepAlive: "5 seconds" });
    yield* TestClock.adjust("4 seconds");
    yield* assertStats(pool, { poolSize: 3 });
    yield* TestClock.adjust("1 second");
    yield* assertStats(pool, { poolSize: 1 });
  });
}
