// A task module that a dev server or a test runner evaluates again.
import { assertEquals } from "@std/assert";
import { writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { Effect, Stream } from "effect";
import { defineTasks, ThreadFactory } from "@spindle/executor";
import { Reopening, SLOW_CLOSE } from "./support/actors.ts";
import { assertStats, occupy, PROCESSES, range, test, wait } from "./support/harness.ts";
import { temporaryFolder } from "./support/process.ts";

/** Each `save` changes a file that the task module imports, and evaluates that module again on the host. */
function project() {
  const folder = temporaryFolder(), { href: url } = pathToFileURL(`${folder.path}/tasks.mjs`);
  function save(version: number, name = "version") {
    writeFileSync(`${folder.path}/helper.mjs`, `export const version = ${version};`);
    writeFileSync(
      new URL(url),
      `import { defineTasks } from "${import.meta.resolve("@spindle/executor/task")}";
      import { version } from "./helper.mjs";
      defineTasks(import.meta, { ${name}: () => version });`,
    );
    return defineTasks({ url }, { [name]: () => version })[name];
  }
  return { ...folder, save };
}

const KINDS = { threads: ThreadFactory.stoppable(), processes: PROCESSES, inline: ThreadFactory.inline() };

for (const [kind, factory] of Object.entries(KINDS)) {
  test(`the new definition wins, also for a task that is made with the old (${kind})`, function* ({ makePool }) {
    using files = project();
    const pool = yield* makePool({ coreSize: 2 }), first = files.save(1);
    assertEquals(yield* pool.broadcast(first()), [1, 1]);
    const second = files.save(2);
    assertEquals([yield* pool.run(first()), yield* pool.broadcast(second())], [2, [2, 2]]);
    assertEquals(yield* pool.run(files.save(3, "renamed")(), { affinity: "a" }), 3);
    assertEquals(yield* pool.broadcast(files.save(4)()), [4, 4]);
  }, { factory });

  // Inline, a task that waits at a gate would block the host.
  for (const concurrency of kind === "inline" ? [] : [1, 4]) {
    test(
      `a busy thread ends its task, and takes no new one (${kind}, ${concurrency})`,
      function* ({ makePool, board }) {
        using files = project();
        const pool = yield* makePool({ concurrency });
        assertEquals(yield* pool.run(files.save(1)()), 1);
        const running = yield* occupy(pool, board, 0), task = files.save(2);
        const futures = yield* Effect.forEach([{}, { affinity: 1 }], (options) => pool.submit(task(), options));
        board.open(0);
        yield* running.await;
        assertEquals(yield* Stream.runCollect(pool.map(range(50), () => task())), range(50).map(() => 2));
        assertEquals(yield* Effect.forEach(futures, (future) => future.await), [2, 2]);
        yield* assertStats(pool, { poolSize: 1, failed: 0 });
      },
      { factory },
    );
  }
}

test("two task sets of one evaluation replace no thread", function* ({ makePool }) {
  using folder = temporaryFolder();
  const { href: url } = pathToFileURL(`${folder.path}/tasks.mjs`), pool = yield* makePool({ name: "kept" });
  writeFileSync(
    new URL(url),
    `import { defineTasks } from "${import.meta.resolve("@spindle/executor/task")}";
    defineTasks(import.meta, { where: (_, { threadName }) => threadName });`,
  );
  yield* pool.prestartCoreThread;
  const { where } = defineTasks({ url }, { where: () => "" });
  defineTasks({ url }, { other: () => "" });
  assertEquals(yield* pool.run(where()), "kept-thread-1");
});

test("an actor is closed before the new thread opens it again", function* ({ makePool, board }) {
  using files = project();
  const pool = yield* makePool(), key = "slow to close";
  yield* pool.invokeAll([files.save(1)(), Reopening(key).add(1)]);
  const futures = yield* Effect.forEach([files.save(2)(), Reopening(key).add(1)], (task) => pool.submit(task));
  yield* wait(board.entered(SLOW_CLOSE));
  assertEquals([yield* futures[1].status, (yield* pool.stats).largestPoolSize, yield* pool.running], ["queued", 1, []]);
  yield* assertStats(pool, { poolSize: 1, queueSize: 2 });
  board.open(SLOW_CLOSE);
  assertEquals(yield* Effect.forEach(futures, (future) => future.await), [2, 1]);
});
