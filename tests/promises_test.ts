import { assertEquals, assertInstanceOf, assertRejects, assertStrictEquals, assertThrows } from "@std/assert";
import { delay } from "@std/async";
import { Effect, Layer } from "effect";
import {
  InvalidConfig,
  NotCloneable,
  TaskCancelled,
  TaskRejected,
  TaskTimedOut,
  ThreadCrashed,
  ThreadFactory,
  type ThreadPool,
  WorkQueue,
} from "@spindle/executor";
import { createPool, promisesOf } from "@spindle/executor/promises";
import { awaiting } from "./support/awaiting.ts";
import { effects, NotFound } from "./support/effect_tasks.ts";
import { logsWith, range, test as effectTest, wait } from "./support/harness.ts";
import { reasonOf, test } from "./support/promised.ts";
import { register } from "./support/register.ts";
import { QuotaError, tasks } from "./support/tasks.ts";

for (const [kind, factory] of Object.entries({ real: ThreadFactory.stoppable(), inline: ThreadFactory.inline() })) {
  test(`a promise has the result, or what the handler threw or failed with (${kind})`, async (pool) => {
    assertEquals(await Promise.all(range(1000).map((n) => pool.run(tasks.double(n)))), range(1000).map((n) => 2 * n));
    await assertRejects(() => pool.run(tasks.throwRich()), QuotaError, "over quota");
    assertEquals(await reasonOf(pool.run(tasks.throwValue(undefined))), undefined);
    await assertRejects(() => pool.run(effects.lookup("b")), NotFound);
    await assertRejects(() => pool.run(effects.die()), RangeError, "a bug");
    assertEquals(await pool.broadcast(tasks.double(2)), [4, 4]);
  }, { factory, coreSize: 2 });
}

test("the pool's own errors reject, as does a bad call", async (pool, board) => {
  await assertRejects(() => pool.run(tasks.echo(() => {})), NotCloneable);
  await assertRejects(() => pool.run(tasks.double(1), { timeOut: 1 } as never), InvalidConfig, "timeOut");
  await assertRejects(() => pool.run((() => 1) as never), TypeError);
  await assertRejects(() => pool.run(awaiting.gated(0), { timeout: 1 }), TaskTimedOut);
  await assertRejects(() => Array.fromAsync(pool.map(5 as never, tasks.double)), Error);
  await pool.broadcast(tasks.double(1));
  const running = pool.run(tasks.gated(1)), queued = pool.run(tasks.double(1));
  await assertRejects(() => pool.run(tasks.double(1)), TaskRejected);
  board.open(1);
  await Promise.all([running, queued]);
  await assertRejects(() => pool.run(tasks.crash({ id: 1, how: "exit" })), ThreadCrashed);
}, { queue: WorkQueue.bounded(1) });

test("a signal's reason is the rejection, of every call", async (pool, board) => {
  const reason = new Error("gone"),
    calls = [
      (id: number, signal: AbortSignal) => pool.run(awaiting.gated(id), { signal }),
      (id: number, signal: AbortSignal) => pool.broadcast(awaiting.gated(id), { signal }),
      (id: number, signal: AbortSignal) => Array.fromAsync(pool.map([id], awaiting.gated, { signal })),
      (id: number, signal: AbortSignal) => Array.fromAsync(pool.stream(effects.holdStream(id), { signal })),
    ];
  for (const [id, call] of calls.entries()) {
    assertStrictEquals(await reasonOf(call(id, AbortSignal.abort(reason))), reason);
    const controller = new AbortController(), rejection = reasonOf(call(id, controller.signal));
    await board.entered(id);
    controller.abort(reason);
    assertStrictEquals(await rejection, reason);
    await board.exited(id);
  }
});

test("map reads an async source, and passes on its failure after the results", async (pool) => {
  const failure = new RangeError("no more"), results: Array<number> = [];
  async function* source() {
    yield* range(100);
    throw failure;
  }
  const read = async () => {
    for await (const result of pool.map(source(), tasks.double)) results.push(result);
  };
  assertStrictEquals(await reasonOf(read()), failure);
  assertEquals(results, range(100).map((n) => 2 * n));
});

test("leaving a map or a stream early cancels the rest, and closes the source", async (pool, board) => {
  const closed = Promise.withResolvers<void>();
  async function* source() {
    try {
      for (let id = 0;; id++) yield id;
    } finally {
      closed.resolve();
    }
  }
  board.open(0);
  for await (const _ of pool.map(source(), awaiting.gated)) {
    await board.entered(1);
    break;
  }
  await Promise.all([board.exited(1), closed.promise]);
  for await (const n of pool.stream(effects.numbers(100))) if (n === 3) break;
  await board.exited(100);
  assertEquals(board.entries(2), 0);
});

test("map stops at a failure, and mapSettled goes on", async (pool) => {
  await assertRejects(() => Array.fromAsync(pool.map(["a", "b", "a"], effects.lookup)), NotFound);
  const toTask = (n: number) => n === 1 ? tasks.throwValue("odd") : tasks.double(n);
  assertEquals(await Array.fromAsync(pool.mapSettled([1, 2], toTask)), [
    [1, { status: "rejected", reason: "odd" }],
    [2, { status: "fulfilled", value: 4 }],
  ]);
});

test("close finishes what was accepted, and refuses more", async (pool, board) => {
  const accepted = [pool.run(awaiting.gated(0)), pool.run(tasks.double(2))], closed = pool[Symbol.asyncDispose]();
  assertEquals((await assertRejects(() => pool.run(tasks.double(1)), TaskRejected)).reason, "shutdown");
  board.open(0);
  await Promise.all([closed, pool.close()]);
  assertEquals([await accepted[1], pool.stats().state], [4, "TERMINATED"]);
});

test("closeNow cancels it, also in the middle of close", async (pool, board) => {
  const reasons = Promise.all([pool.run(awaiting.gated(0)), pool.run(tasks.mark(1))].map(reasonOf));
  await board.entered(0);
  await Promise.all([pool.close(), pool.closeNow()]);
  assertInstanceOf((await reasons)[1], TaskCancelled);
  assertEquals([board.exits(0), board.entries(1)], [1, 0]);
});

test("timers get their turn, however fast promises come and go", async (pool) => {
  for (const [callers, task] of [[1, tasks.double(1)], [256, tasks.double(1)], [1, tasks.echo(Symbol())]] as const) {
    let isOver = false;
    const loop = async () => {
      while (!isOver) await pool.run(task).catch(() => {});
    };
    await Promise.all([...range(callers).map(loop), delay(100).then(() => isOver = true)]);
  }
});

register("createPool throws for a bad option, and keeps its default within maxSize", async () => {
  const slow = Layer.provide(WorkQueue.unbounded(), Layer.effectDiscard(Effect.never));
  const bad = { coresize: 2, coreSize: -1, maxSize: "4", queue: 100, factory: "web" };
  for (const [name, value] of Object.entries(bad)) {
    assertThrows(() => createPool({ [name]: value }), InvalidConfig, name);
  }
  assertThrows(() => createPool({ queue: WorkQueue.bounded(-1) }), InvalidConfig, "capacity");
  assertThrows(() => createPool({ queue: slow }), InvalidConfig, "without waiting");
  await using pool = createPool({ maxSize: 1 });
  assertEquals(pool.stats().coreSize, 1);
});

effectTest("promisesOf logs with the pool's services, and passes no wrapper by", function* ({ logs, makePool }) {
  const pool = yield* makePool(), seen: Array<string> = [];
  yield* wait(promisesOf(pool).run(effects.log("heard")));
  assertEquals(logsWith(logs, "heard").length, 1);
  const wrapper: ThreadPool = { ...pool, run: (task, options) => (seen.push(task.name), pool.run(task, options)) };
  assertEquals(yield* wait(promisesOf(wrapper).run(tasks.double(2))), 4);
  assertEquals(yield* wait(reasonOf(promisesOf(wrapper).run(tasks.throwValue(7)))), 7);
  assertEquals(seen, ["double", "throwValue"]);
});
