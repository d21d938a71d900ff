import { assertEquals, assertRejects } from "@std/assert";
import { Effect, Fiber, Stream } from "effect";
import { ThreadCrashed, type ThreadPool, transfer } from "@spindle/executor";
import { failsWith, range, runScoped, start, test, testFactories, untilStats, wait } from "./support/harness.ts";
import { register } from "./support/register.ts";
import { tasks } from "./support/tasks.ts";
import { trouble } from "./support/trouble.ts";

const fails = (call: () => Promise<unknown>) => wait(assertRejects(call, Error, "has ended"));

const RETIREMENTS = { keepAlive: { coreSize: 0, keepAlive: 0 }, recycling: { maxTasksPerThread: 1 } };
for (const [name, options] of Object.entries(RETIREMENTS)) {
  testFactories(`${name} waits for a stream that was moved out, and the pool goes on`, function* ({ makePool }) {
    const pool = yield* makePool({ ...options, name: "p" });
    const { rows } = yield* pool.run(trouble.rows(100)), { doubler } = yield* pool.run(trouble.doubler());
    assertEquals(yield* pool.run(tasks.whoAmI()), "p-thread-3");
    assertEquals(yield* wait(Array.fromAsync(rows.pipeThrough(doubler))), range(100).map((n) => 2 * n));
  });
}

test("a thread that stayed for a stream leaves once that is cancelled", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 0, keepAlive: 0 });
  const { rows } = yield* pool.run(trouble.rows(100));
  yield* untilStats(pool, { poolSize: 0 });
  const retired = yield* start(Stream.runHead(Stream.filter(pool.events, ({ _tag }) => _tag === "ThreadRetired")));
  yield* wait(rows.cancel());
  yield* Fiber.join(retired);
});

const ENDINGS: Record<string, (pool: ThreadPool) => Effect.Effect<unknown>> = {
  crashes: (pool) => Effect.exit(pool.run(tasks.crash({ id: 0, how: "exit" }))),
  closes: (pool) => Effect.andThen(pool.shutdown, pool.awaitTermination),
};
for (const [how, end] of Object.entries(ENDINGS)) {
  testFactories(`a stream that was moved out fails when its thread ${how}`, function* ({ makePool }) {
    const pool = yield* makePool(), { rows } = yield* pool.run(trouble.rows(100));
    yield* end(pool);
    yield* fails(() => Array.fromAsync(rows));
  });

  // Without sanitizers: nothing can close the port behind a write that Deno has left waiting.
  register(`so does a sink when its thread ${how}`, () =>
    runScoped(function* ({ makePool }) {
      const pool = yield* makePool(), { sink } = yield* pool.run(trouble.sink());
      yield* end(pool);
      yield* fails(() => ReadableStream.from(range(100)).pipeTo(sink));
    }));
}

testFactories("a stream that was moved in is ended when its thread crashes", function* ({ makePool }) {
  const pool = yield* makePool(), { readable, writable: sink } = new TransformStream<string, string>();
  const reading = fails(() => Array.fromAsync(readable));
  yield* failsWith(pool.run(trouble.writeThen(transfer({ sink, then: "exit" }, [sink]))), ThreadCrashed);
  yield* reading;

  const cancelled = Promise.withResolvers();
  const source = new ReadableStream({ pull: (out) => out.enqueue(1), cancel: cancelled.resolve });
  yield* failsWith(pool.run(trouble.readOneThenExit(transfer({ source }, [source]))), ThreadCrashed);
  yield* wait(cancelled.promise);
});

testFactories("what a thread wrote before it left still arrives", function* ({ makePool }) {
  const pool = yield* makePool(), { readable, writable: sink } = new TransformStream<string, string>();
  yield* pool.run(trouble.writeThen(transfer({ sink, then: "close" }, [sink])));
  yield* ENDINGS.closes(pool);
  assertEquals(yield* wait(Array.fromAsync(readable)), ["first"]);
});
