// Users' codecs run on the host, and may call the pool.
import { assertEquals } from "@std/assert";
import { Effect, Stream } from "effect";
import { TaskThrew, type ThreadPool } from "@spindle/executor";
import { Box, boxing, onDecode } from "./support/combining.ts";
import { assertStats, failsWith, occupy, range, test, testPaths } from "./support/harness.ts";
import { tasks } from "./support/tasks.ts";

const onEachDecode = (effect: Effect.Effect<unknown, unknown>) =>
  Effect.acquireRelease(
    Effect.sync(() => onDecode.call = () => void Effect.runFork(effect)),
    () => Effect.sync(() => onDecode.call = () => {}),
  );

const meddle = (pool: ThreadPool) => Effect.andThen(pool.stats, pool.execute(tasks.double(1)));

testPaths("a codec that calls the pool runs no task twice, and mixes up no result", function* ({ board, makePool }) {
  const pool = yield* makePool(), ids = range(40, 1);
  yield* onEachDecode(meddle(pool));
  yield* occupy(pool, board, 0);
  const futures = yield* Effect.forEach(ids, (n) => pool.submit(n % 5 ? boxing.box(n) : boxing.throwBox(n)));
  board.open(0);
  for (const [i, future] of futures.entries()) {
    const box = ids[i] % 5 ? yield* future.await : (yield* failsWith(future.await, TaskThrew)).cause;
    assertEquals(box, new Box(ids[i]));
  }
  yield* Effect.andThen(pool.shutdown, pool.awaitTermination);
  assertEquals(ids.map(board.entries), ids.map(() => 1));
  yield* assertStats(pool, { succeeded: 1 + 32 + 40, failed: 8 });
}, ["stoppable"]);

test("nor does it reorder a stream", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  yield* onEachDecode(meddle(pool));
  assertEquals(yield* Stream.runCollect(pool.stream(boxing.boxes(200))), range(200).map((n) => new Box(n)));
});

test("a codec that rebuilds a handed-back input finds the pool stopped and its queue empty", function* (kit) {
  const pool = yield* kit.makePool(), sizes: Array<number> = [];
  yield* occupy(pool, kit.board, 0);
  for (const n of range(3)) yield* pool.execute(boxing.open(new Box(n)));
  yield* onEachDecode(Effect.map(pool.stats, ({ queueSize }) => sizes.push(queueSize)));
  assertEquals([(yield* pool.shutdownNow).map(({ input }) => input.n), sizes], [[0, 1, 2], [0, 0, 0]]);
});
