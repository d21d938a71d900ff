// The inline factory runs a real thread's code, but nothing that guards against a stuck thread applies to it.
import { assertEquals, assertStringIncludes } from "@std/assert";
import { Context, Effect, Fiber, Layer } from "effect";
import { TestClock } from "effect/testing";
import { defineTasks, InvalidConfig, TaskTimedOut, ThreadFactory } from "@spindle/executor";
import { effects } from "./support/effect_tasks.ts";
import { defectOf, failsWith, range, start, test } from "./support/harness.ts";
import { runProgram } from "./support/process.ts";

const INLINE = { factory: ThreadFactory.inline() }, TEST_CLOCK = TestClock.layer({ warningDelay: "1 hour" });
const block = (millis: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, millis);

const slowToBuild = defineTasks(import.meta, { one: () => 1 }, { layer: Layer.effectDiscard(Effect.sleep(300)) });
const { blocks } = defineTasks(import.meta, { blocks: block });

test("inline, a layer may outlast startTimeout", function* ({ makePool }) {
  assertEquals(yield* (yield* makePool({ startTimeout: 100 })).run(slowToBuild.one()), 1);
}, INLINE);

test("inline, a task that waits behind another thread's loop keeps its turn", function* ({ makePool }) {
  const hooked: Array<unknown> = [];
  const pool = yield* makePool({ coreSize: 4, beforeExecute: ({ input }) => Effect.sync(() => hooked.push(input)) });
  yield* pool.invokeAll(range(8, 110).map(blocks));
  assertEquals(hooked, range(8, 110));
}, INLINE);

test(
  "on a test's Clock, a deadline that ties with its handler's sleep wins, whatever other limits there are",
  function* ({ makePool }) {
    const pool = yield* makePool({ coreSize: 2 });
    yield* start(pool.run(effects.sleep(500), { deadline: 1000 }));
    const tied = yield* start(pool.run(effects.sleep(5000), { deadline: 5000 }));
    yield* TestClock.adjust(5000);
    yield* failsWith(Fiber.join(tied), TaskTimedOut);
  },
  INLINE,
  TEST_CLOCK,
);

Deno.test("inline, a task that can never end does not hold the process", async () => {
  const { stderr } = await runProgram("tests/programs/lifetime.ts", ["neverEndsInline"]);
  assertStringIncludes(stderr, "Top-level await promise never resolved");
});

class Store extends Context.Service<Store, string>()("Store") {}
const stores = defineTasks(import.meta, {
  name: () => Store.useSync((name) => name),
  viaSubtask: (_: void, { subtask }): Promise<string> => subtask(stores.name()),
}, { layer: Layer.succeed(Store, "real") });
const others = defineTasks(import.meta, { otherName: () => Store }, { layer: Layer.succeed(Store, "other") });

test("inline, a test replaces the layer of one task set, for one pool", function* ({ makePool }) {
  const factory = ThreadFactory.inline({ layers: [[stores, (data) => Layer.succeed(Store, data)]] });
  const mocked = yield* makePool({ factory, threadData: "mock" }), real = yield* makePool();
  const names = yield* mocked.invokeAll([stores.name(), stores.viaSubtask(), others.otherName()]);
  assertEquals([...yield* Effect.all(names), yield* real.run(stores.name())], ["mock", "mock", "other", "real"]);
}, INLINE);

test("layers that are no pairs of a task set and a layer are refused", function* ({ makePool }) {
  for (const layers of [[stores, Layer.empty], [[{}, Layer.empty]], [[stores, {}]], "all"]) {
    const pool = Effect.scoped(makePool({ factory: ThreadFactory.inline({ layers } as never) }));
    assertStringIncludes((yield* defectOf(pool)).message, "'layers' must be an array of pairs");
  }
});

test("on Deno, a thread's memoryLimit is refused, and the error names processes", function* ({ makePool }) {
  const pool = makePool({ factory: ThreadFactory.stoppable({ memoryLimit: 100 }) });
  assertStringIncludes((yield* failsWith(pool, InvalidConfig)).message, "ThreadFactory.process");
});
