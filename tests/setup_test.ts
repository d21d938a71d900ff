import { assertEquals, assertStringIncludes } from "@std/assert";
import { Effect } from "effect";
import { StartFailed, ThreadFactory } from "@spindle/executor";
import { failsWith, logsWith, range, test, wait } from "./support/harness.ts";
import { leaky, opened, wrong } from "./support/setup_tasks.ts";

// Inline threads share their module, and so one setup.
for (const [kind, factory, setups] of [["threads", undefined, 2], ["inline", ThreadFactory.inline(), 1]]) {
  test(`a setup comes before the tasks, and is released at the end (${kind})`, function* ({ board, makePool }) {
    const pool = yield* makePool({ coreSize: 2, concurrency: 4 });
    assertEquals(yield* Effect.all(yield* pool.invokeAll(range(9).map(() => opened.isOpen()))), range(9).fill(true));
    assertEquals([yield* pool.broadcast(opened.isOpen()), board.exits(0)], [[true, true], 0]);
    yield* Effect.andThen(pool.shutdown, pool.awaitTermination);
    assertEquals([board.entries(0), board.exits(0)], [setups, setups]);
  }, factory && { factory });

  test(`a setup that fails is tried again, and a release that fails is logged (${kind})`, function* (kit) {
    const pool = yield* kit.makePool();
    kit.board.enter(1);
    assertStringIncludes((yield* failsWith(pool.run(opened.isOpen()), StartFailed)).message, "setup: Error: not yet");
    assertEquals(yield* pool.run(opened.isOpen()), true);
    assertStringIncludes((yield* failsWith(pool.run(wrong.never()), StartFailed)).message, "a disposable");
    yield* pool.run(leaky.leak());
    yield* Effect.andThen(pool.shutdown, pool.awaitTermination);
    assertEquals([logsWith(kit.logs, "stuck").length, kit.board.exits(0)], [1, 1]);
  }, factory && { factory });
}

test("inline, a setup waits for the release of the one before it", function* ({ makePool }) {
  const pool = yield* makePool({ maxTasksPerThread: 1 });
  for (const _ of range(5)) assertEquals(yield* pool.run(opened.isOpen()), true);
}, { factory: ThreadFactory.inline() });

test("inline, a setup that outlasts its pool is released", function* ({ board, makePool }) {
  const pool = yield* makePool({ interruptGrace: 100 });
  board.enter(2);
  yield* pool.submit(opened.isOpen());
  yield* wait(board.entered(0));
  yield* Effect.andThen(pool.shutdownNow, pool.awaitTermination);
  board.open(2);
  yield* wait(board.exited(0));
}, { factory: ThreadFactory.inline() });
