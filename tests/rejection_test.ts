import { assertEquals } from "@std/assert";
import { Effect, Fiber, Layer, Stream } from "effect";
import {
  type PoolStats,
  type QueuedTask,
  type Task,
  TaskRejected,
  TaskThrew,
  TaskTimedOut,
  ThreadFactory,
  transfer,
  type Verdict,
  WorkQueue,
} from "@spindle/executor";
import { effects, LAYER, layered } from "./support/effect_tasks.ts";
import {
  assertStats,
  defectOf,
  failsWith,
  type Kit,
  occupy,
  range,
  start,
  test,
  testFactories,
} from "./support/harness.ts";
import { tasks } from "./support/tasks.ts";

/** A pool whose one thread is held at gate 0, with task 1 filling its queue. */
function* fullPool({ board, makePool }: Kit, options: Parameters<Kit["makePool"]>[0]) {
  const pool = yield* makePool({ queue: WorkQueue.bounded(1), ...options });
  yield* occupy(pool, board, 0);
  yield* Effect.addFinalizer(() => Effect.sync(() => board.open(0)));
  return { pool, queued: yield* pool.submit(tasks.mark(1)) };
}

const reasonOf = (effect: Effect.Effect<unknown, unknown>) =>
  Effect.map(failsWith(effect, TaskRejected), (e) => e.reason);

testFactories("abort fails the submitter, and leaves what it would have moved", function* (kit) {
  const { pool } = yield* fullPool(kit, {}), bytes = new Uint8Array(4);
  assertEquals(yield* reasonOf(pool.submit(tasks.echo(transfer(bytes, [bytes.buffer])))), "saturated");
  assertEquals(bytes.length, 4);
  yield* assertStats(pool, { rejected: 1 });
});

testFactories("the discard policies fail the dropped task's future with the reason", function* (kit) {
  const { pool, queued } = yield* fullPool(kit, { rejection: "discard" });
  assertEquals(yield* reasonOf((yield* pool.submit(tasks.mark(2))).await), "discarded");
  yield* pool.reconfigure({ rejection: "discardOldest" });
  const newest = yield* pool.submit(tasks.mark(3));
  assertEquals(yield* reasonOf(queued.await), "evicted");
  kit.board.open(0);
  assertEquals([yield* newest.await, kit.board.entries(1), kit.board.entries(2)], [3, 0, 0]);
});

testFactories("discardOldest discards the newcomer when the queue stores nothing", function* ({ board, makePool }) {
  const pool = yield* makePool({ queue: WorkQueue.synchronous(), rejection: "discardOldest" });
  yield* occupy(pool, board, 0);
  assertEquals(yield* reasonOf(pool.run(tasks.mark(1))), "discarded");
  board.open(0);
});

test("discardOldest drops a priority queue's least urgent task", function* (kit) {
  const { pool } = yield* fullPool(kit, { queue: WorkQueue.priority({ capacity: 3 }), rejection: "discardOldest" });
  const least = yield* pool.submit(tasks.mark(2), { priority: 9 });
  yield* pool.execute(tasks.mark(3), { priority: -1 });
  yield* pool.execute(tasks.mark(4), { priority: 5 });
  assertEquals(yield* reasonOf(least.await), "evicted");
  assertEquals(yield* reasonOf(pool.run(tasks.mark(5), { priority: 6 })), "discarded");
  assertEquals((yield* pool.queued).map((task) => task.input), [3, 1, 4]);
});

test("callerRuns runs on the host, with copies, errors, limits, streams and layers", function* (kit) {
  const { pool } = yield* fullPool(kit, { rejection: "callerRuns" }), input = { n: 1 };
  assertEquals(yield* pool.run(tasks.whoAmI()), "caller");
  assertEquals([yield* pool.run(tasks.echo(input)), (yield* pool.run(tasks.echo(input))) === input], [input, false]);
  yield* failsWith(pool.run(tasks.throwValue(1)), TaskThrew);
  yield* failsWith(pool.run(effects.sleep(1e9), { timeout: 1 }), TaskTimedOut);
  assertEquals(yield* Stream.runCollect(pool.stream(tasks.count(50))), range(50));
  assertEquals(yield* pool.run(layered.connectionId()), 1);
  kit.board.open(0);
  yield* pool.shutdown;
  yield* pool.awaitTermination;
  assertEquals(kit.board.exits(LAYER), 1);
});

testFactories("waiters are served in order, and an interrupted one passes its turn on", function* (kit) {
  const { pool } = yield* fullPool(kit, { rejection: "wait" }), order: Array<number> = [];
  const waiters = yield* Effect.forEach(
    range(200, 2),
    (id) => start(Effect.map(pool.run(tasks.mark(id)), (id) => order.push(id))),
  );
  yield* Fiber.interrupt(waiters.shift()!);
  yield* assertStats(pool, { queueSize: 1, cancelled: 1 });
  kit.board.open(0);
  yield* Fiber.joinAll(waiters);
  assertEquals([order, kit.board.entries(2)], [range(199, 3), 0]);
});

testFactories("a newcomer does not overtake a waiter, and shutdown rejects the waiters", function* (kit) {
  const { pool, queued } = yield* fullPool(kit, { rejection: "wait" });
  const first = yield* start(pool.submit(tasks.mark(2))), second = yield* start(pool.submit(tasks.mark(3)));
  yield* pool.reconfigure({ rejection: "discardOldest" });
  yield* queued.cancel();
  assertEquals(yield* reasonOf(pool.run(tasks.mark(4))), "discarded");
  assertEquals(yield* (yield* Fiber.join(first)).status, "queued");
  yield* pool.shutdown;
  assertEquals(yield* reasonOf(Fiber.join(second)), "shutdown");
});

test("after shutdown every policy fails with that reason", function* ({ makePool }) {
  const custom = () => Effect.succeed<Verdict>("callerRuns");
  for (const rejection of ["abort", "callerRuns", "discard", "discardOldest", "wait", custom] as const) {
    const pool = yield* makePool({ rejection });
    yield* pool.shutdown;
    assertEquals(yield* reasonOf(pool.submit(tasks.double(1))), "shutdown");
  }
});

testFactories("a custom policy sees the task and the figures, and may take its time", function* (kit) {
  const seen: Array<unknown> = [];
  const rejection = (task: Task, stats: PoolStats) =>
    Effect.gen(function* () {
      seen.push([task.name, stats.queueSize]);
      yield* task.input === "hang" ? Effect.never : Effect.yieldNow;
      return task.input as Verdict;
    });
  const { pool } = yield* fullPool(kit, { rejection });
  assertEquals(yield* reasonOf(pool.submit(tasks.echo("abort"))), "saturated");
  assertEquals(yield* pool.run(tasks.echo("callerRuns")), "callerRuns");
  assertEquals((yield* defectOf(pool.submit(tasks.echo("nonsense")))).name, "InvalidConfig");
  yield* Fiber.interrupt(yield* start(pool.run(tasks.echo("hang"))));
  const waiting = yield* start(pool.run(tasks.echo("wait")));
  kit.board.open(0);
  assertEquals(yield* Fiber.join(waiting), "wait");
  assertEquals(seen, range(5).map(() => ["echo", 1]));
});

test("a shutdown rejects a task whose policy has yet to decide", function* (kit) {
  const { pool } = yield* fullPool(kit, { rejection: () => Effect.never });
  const undecided = yield* start(reasonOf(pool.run(tasks.echo(1))));
  yield* pool.shutdown;
  assertEquals(yield* Fiber.join(undecided), "shutdown");
});

testFactories("a user's queue decides the order", function* ({ board, makePool }) {
  const stack: Array<QueuedTask> = [];
  const queue = Layer.succeed(WorkQueue, {
    capacity: 3,
    get size() {
      return stack.length;
    },
    offer: (entry) => stack.length < 3 && stack.unshift(entry) > 0,
    peek: () => stack[0],
    poll: () => stack.shift(),
    remove: (entry) => stack.includes(entry) && stack.splice(stack.indexOf(entry), 1).length > 0,
    [Symbol.iterator]: () => stack.values(),
  });
  const started: Array<unknown> = [];
  const pool = yield* makePool({ queue, afterExecute: (task) => Effect.sync(() => started.push(task.input)) });
  yield* occupy(pool, board, 0);
  const futures = yield* Effect.forEach([1, 2, 3], (id) => pool.submit(tasks.mark(id)));
  assertEquals([stack[0].task.input, yield* reasonOf(pool.submit(tasks.mark(4)))], [3, "saturated"]);
  yield* futures[1].cancel();
  board.open(0);
  yield* pool.shutdown;
  yield* pool.awaitTermination;
  assertEquals(started, [0, 3, 1]);
});

test("discardOldest never drops the most urgent, though a thread claims the least just then", function* ({ makePool }) {
  const pool = yield* makePool({ queue: WorkQueue.priority({ capacity: 1 }), rejection: "discardOldest" });
  const reasons = new Set<string>();
  for (const round of range(100)) {
    const submit = (n: number) => pool.submit(tasks.double(n), { priority: -n });
    for (const future of yield* Effect.forEach(range(300, 300 * round), submit)) {
      yield* Effect.catchTag(future.await, "TaskRejected", ({ reason }) => Effect.succeed(reasons.add(reason)));
    }
  }
  assertEquals([...reasons], ["evicted"]);
});

/** It holds numbers up to a sum of 100, and has a field whose name is no business of the pool's. */
class Budget implements WorkQueue {
  capacity = Infinity;
  cursor = 0;
  #entries: Array<QueuedTask> = [];
  get size() {
    return this.#entries.length;
  }
  offer(entry: QueuedTask) {
    const sum = [...this, entry].reduce((sum, { task }) => sum + Number(task.input), 0);
    return sum <= 100 && this.#entries.push(entry) > 0;
  }
  peek = () => this.#entries[0];
  poll = () => this.#entries.shift();
  remove = (entry: QueuedTask) => this.size > (this.#entries = this.#entries.filter((it) => it !== entry)).length;
  [Symbol.iterator] = () => this.#entries.values();
}

test("discardOldest does not force on a user's queue a task that it refuses", function* ({ board, makePool }) {
  const pool = yield* makePool({ queue: Layer.succeed(WorkQueue, new Budget()), rejection: "discardOldest" });
  yield* occupy(pool, board, 0);
  const futures = yield* Effect.forEach([10, 20, 30, 500], (n) => pool.submit(tasks.echo(n)));
  const queued = (yield* pool.queued).map((task) => task.input);
  board.open(0);
  assertEquals(queued, [20, 30]);
  assertEquals([yield* reasonOf(futures[0].await), yield* reasonOf(futures[3].await)], ["evicted", "discarded"]);
});

test("a free slot takes only one task that a user's queue refuses", function* ({ board, makePool }) {
  const pool = yield* makePool({ queue: Layer.succeed(WorkQueue, new Budget()), concurrency: 2 });
  yield* occupy(pool, board, 0);
  const exits = yield* Effect.forEach([200, 300, 400], (n) => Effect.exit(pool.submit(tasks.echo(n))));
  board.open(0);
  assertEquals(exits.map((exit) => exit._tag), ["Success", "Failure", "Failure"]);
});

test("a thread goes on to the tasks that wait for room, while the host is blocked", function* (kit) {
  const { pool } = yield* fullPool(kit, {}), { board } = kit;
  const waiting = yield* start(pool.invokeAll([...range(20, 2).map(tasks.mark), tasks.gated(30)]));
  yield* assertStats(pool, { queueSize: 1 });
  board.open(0);
  board.block(31, () => board.entries(30) > 0);
  board.open(30);
  assertEquals(yield* Effect.all((yield* Fiber.join(waiting)).slice(0, 20)), range(20, 2));
}, { factory: ThreadFactory.stoppable() });
