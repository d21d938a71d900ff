// A submitter that leaves early takes its tasks with it, and loses no failure.
import { assertEquals } from "@std/assert";
import { Effect, Fiber, Stream } from "effect";
import type { ThreadPool } from "@spindle/executor";
import { suspend } from "@spindle/executor/remote";
import { combining } from "./support/combining.ts";
import { assertStats, logsWith, occupy, start, test, untilStats } from "./support/harness.ts";
import { tasks } from "./support/tasks.ts";

const terminate = (pool: ThreadPool) => Effect.andThen(pool.shutdown, pool.awaitTermination);
const failing = tasks.throwValue("overlooked"), crashing = tasks.crash({ id: 9, how: "exit" });

/**
 * Starts a call when the event loop is due for a turn. The call's fiber then goes on only after that.
 * The library counts a turn from its first wait in it.
 */
const startLate = (call: Effect.Effect<unknown, unknown>) =>
  Effect.flatMap(suspend((resume) => resume(Effect.void)), () => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3);
    return start(call);
  });

for (const [name, through] of Object.entries({ alone: false, "through map": true })) {
  test(`a stream's failure is logged if its consumer leaves first, and not if it stays (${name})`, function* (kit) {
    const pool = yield* kit.makePool({ coreSize: 2 }), source = pool.stream(combining.thenThrows());
    const elements = through ? pool.map(source, tasks.double) : source;
    yield* Effect.flip(Stream.runDrain(elements));
    yield* Stream.runHead(Stream.tap(elements, () => untilStats(pool, { failed: 2, activeCount: 0 })));
    yield* terminate(pool);
    assertEquals(logsWith(kit.logs, "the stream broke").length, 1);
  });
}

for (const call of ["invokeAll", "invokeAny"] as const) {
  test(`an interrupted ${call} logs the failures that it had, a crash too`, function* ({ logs, makePool }) {
    const pool = yield* makePool();
    const fiber = yield* start(pool[call]([crashing, failing, tasks.gated(0)]));
    yield* untilStats(pool, { failed: 2 });
    yield* Fiber.interrupt(fiber);
    assertEquals(logs.map(({ text }) => /"crash" failed.*So did 1 more.*ThreadCrashed/s.test(text)), [true]);
  });
}

test("a failure that mapExit had ready is logged if its consumer leaves before it", function* ({ logs, makePool }) {
  const pool = yield* makePool(), inputs = [tasks.gated(0), tasks.double(1), failing];
  yield* pool.reconfigure({ coreSize: 2, maxSize: 2 });
  const fiber = yield* start(Stream.runHead(pool.mapExit(inputs, (task) => task)));
  yield* untilStats(pool, { failed: 1 });
  yield* pool.shutdownNow;
  yield* Fiber.join(fiber);
  assertEquals(logsWith(logs, "overlooked").length, 1);
});

test("so is that of a run whose fiber is interrupted before it has gone on", function* ({ logs, makePool }) {
  yield* Fiber.interrupt(yield* startLate((yield* makePool()).run(tasks.echo(Symbol()))));
  assertEquals(logs.map(({ text }) => text.includes("NotCloneable")), [true]);
});

for (const call of ["submit", "execute"] as const) {
  test(`an interrupted ${call} cancels its task, though the pool had accepted it`, function* ({ board, makePool }) {
    const pool = yield* makePool();
    yield* occupy(pool, board, 0);
    const fiber = yield* startLate(pool[call](tasks.mark(1)));
    yield* assertStats(pool, { queueSize: 1 });
    yield* Fiber.interrupt(fiber);
    board.open(0);
    yield* terminate(pool);
    yield* assertStats(pool, { cancelled: 1 });
    assertEquals(board.entries(1), 0);
  });
}

test("a source that fails for the signal that ends its map is not logged", function* ({ logs, makePool }) {
  const pool = yield* makePool({ coreSize: 2 }), controller = new AbortController(), { signal } = controller;
  const results = pool.map(pool.stream(combining.slowly(), { signal }), tasks.double, { signal });
  const abort = Effect.andThen(Effect.sync(() => controller.abort()), untilStats(pool, { activeCount: 0 }));
  yield* Effect.flip(Stream.runForEach(results, () => abort));
  assertEquals(logs, []);
});
