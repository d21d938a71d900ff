import { assert, assertEquals, assertInstanceOf, assertStringIncludes } from "@std/assert";
import { Effect, Option, References, Stream } from "effect";
import {
  share,
  type Task,
  TaskCancelled,
  TaskThrew,
  TaskTimedOut,
  ThreadCrashed,
  ThreadFactory,
  WorkQueue,
} from "@spindle/executor";
import { combining } from "./support/combining.ts";
import { forking, Odd } from "./support/effect_splitting.ts";
import {
  assertStats,
  defectOf,
  failsWith,
  logsWith,
  occupy,
  range,
  test,
  testFactories,
  untilStats,
  wait,
} from "./support/harness.ts";
import { reusing } from "./support/reusing.ts";
import { type Child, splitting } from "./support/splitting.ts";
import { Point, QuotaError, tasks } from "./support/tasks.ts";

const gated = (id: number): Child => ["awaiting", "gated", id];

const POOLS = {
  "one thread": {},
  "three threads": { coreSize: 3 },
  "web threads": { coreSize: 2, factory: ThreadFactory.web() },
  "threads with room": { coreSize: 2, concurrency: 4 },
  "no window": { coreSize: 2, queue: WorkQueue.synchronous(), rejection: "wait" },
  "inline": { coreSize: 2, factory: ThreadFactory.inline() },
} as const;

for (const [name, options] of Object.entries(POOLS)) {
  test(`trees of any shape finish (${name})`, function* ({ logs, makePool }) {
    const pool = yield* makePool(options);
    assertEquals(yield* Stream.runCollect(pool.map([20, 1, 15, 10], splitting.fib)), [6765, 1, 610, 55]);
    yield* assertStats(pool, { succeeded: 4, subtasks: 21_890 + 1972 + 176 });
    assertEquals(yield* pool.run(forking.fib(14)), 377);
    assertEquals(
      yield* pool.run(splitting.all(range(5000).map((n) => ["tasks", "double", n]))),
      range(5000).map((n) => 2 * n),
    );
    assertEquals(yield* pool.run(splitting.sum(new Uint8Array(2e6).fill(3))), 6e6);
    assertEquals(yield* pool.run(splitting.largeChain({ depth: 200, bytes: new Uint8Array(260_000) })), 200);
    assertEquals(yield* Stream.runCollect(pool.stream(splitting.squares(30))), range(30));
    assertEquals(logs, []);
  });

  test(`subtasks that await all get to start (${name})`, function* ({ board, makePool }) {
    const pool = yield* makePool(options), future = yield* pool.submit(splitting.all(range(20).map(gated)));
    yield* wait(Promise.all(range(20).map(board.entered)));
    yield* future.cancel();
    yield* future.stopped!();
    assertEquals(range(20).map(board.exits), range(20).map(() => 1));
    yield* assertStats(pool, { cancelled: 1, stoppedThreads: 0, crashedThreads: 0, activeCount: 0 });
  });
}

for (const coreSize of [1, 2]) {
  test(`a depth of 100,000 is allowed, and more fails the root alone (${coreSize})`, function* ({ makePool }) {
    const pool = yield* makePool({ coreSize });
    assertEquals(yield* pool.run(splitting.chain(100_000)), 100_000);
    const tooDeep: Array<Task> = [splitting.chain(100_001), splitting.endless(2)];
    for (const task of coreSize === 1 ? [...tooDeep, forking.endless()] : tooDeep) {
      const next = yield* pool.submit(splitting.fib(10)), { cause } = yield* failsWith(pool.run(task), TaskThrew);
      assertInstanceOf(cause, RangeError);
      assertStringIncludes(cause.message, "at most 100000 deep");
      assertEquals(yield* next.await, 55);
    }
  });
}

test("a thread runs its newest first, and takes no task from the queue meanwhile", function* ({ board, makePool }) {
  const pool = yield* makePool(), children = range(4).map((n): Child => ["awaiting", "note", { value: 0, n }]);
  const notes = (yield* pool.run(splitting.all(children))) as Array<{ start: number }>;
  assertEquals(notes.map(({ start }) => start), [3, 2, 1, 0]);
  const parent = yield* pool.submit(splitting.all([gated(1)]));
  yield* failsWith(pool.run(tasks.mark(2), { queueTimeout: 100 }), TaskTimedOut);
  board.open(1);
  yield* parent.await;
});

testFactories("a thread is started to steal the oldest, while the owner computes", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2 }), children = [1, 2, 3].map((id): Child => ["tasks", "gated", id]);
  const future = yield* pool.submit(splitting.computeMeanwhile({ id: 0, children }));
  for (const id of [1, 2]) {
    yield* wait(board.entered(id));
    assertEquals(board.entries(id + 1), 0);
    yield* assertStats(pool, { poolSize: 2, queueSize: 0 });
    if (id === 1) board.open(1);
  }
  board.open(0);
  yield* wait(board.entered(3));
  [2, 3].forEach((id) => board.open(id));
  const [owner, ...names] = yield* future.await;
  assertEquals(names.map((name) => name === owner), [false, false, true]);
  yield* assertStats(pool, { succeeded: 1, subtasks: 3, steals: 2 });
});

test("a thief gets through more subtasks than the deque holds", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2 }), ids = range(1024, 1);
  const children = [...ids, ...range(2000, 1025)].map((id): Child => ["tasks", "mark", id]);
  const future = yield* pool.submit(splitting.computeMeanwhile({ id: 0, children }));
  yield* wait(board.entered(1024));
  board.open(0);
  assertEquals((yield* future.await).slice(1), range(3024, 1));
  assert(range(3024, 1).every((id) => board.entries(id) === 1));
});

test("a thread that waits for a stolen subtask steals from the thief, but from no other tree", function* (kit) {
  const { board } = kit, pool = yield* kit.makePool({ coreSize: 3 });
  yield* pool.prestartAllCoreThreads;
  const blocker = yield* occupy(pool, board, 9);
  const child: Child = ["splitting", "computeMeanwhile", { id: 1, children: [["tasks", "mark", 2]] }];
  const first = yield* pool.submit(splitting.computeMeanwhile({ id: 0, children: [child] }));
  yield* wait(board.entered(1));
  const second = yield* pool.submit(splitting.computeMeanwhile({ id: 3, children: [["tasks", "mark", 4]] }));
  board.open(9);
  yield* Effect.andThen(blocker.await, wait(board.entered(3)));
  board.open(0);
  yield* wait(board.entered(2));
  yield* failsWith(pool.run(tasks.mark(5), { queueTimeout: 50 }), TaskTimedOut);
  assertEquals(board.entries(4), 0);
  [1, 3].forEach((id) => board.open(id));
  yield* Effect.all([first.await, second.await]);
});

test("subtasks pass capacity and hooks, and are stolen during shutdown", function* ({ board, makePool }) {
  const hooked: Array<string> = [], hook = ({ name }: { name: string }) => Effect.sync(() => hooked.push(name));
  const pool = yield* makePool({
    coreSize: 2,
    queue: WorkQueue.synchronous(),
    beforeExecute: hook,
    afterExecute: hook,
  });
  const future = yield* pool.submit(splitting.one({ child: ["tasks", "mark", 1], stolen: 0 }));
  yield* pool.shutdown;
  assertEquals([yield* future.await, board.entries(1)], [{ value: 1 }, 1]);
  yield* pool.awaitTermination;
  assertEquals(hooked, ["one", "one"]);
});

for (const way of ["at home", "stolen"]) {
  test(`values and errors arrive alike (${way})`, function* ({ makePool }) {
    const pool = yield* makePool({ coreSize: way === "stolen" ? 2 : 1 });
    let gate = 0;
    const one = (...child: Child) => pool.run(splitting.one({ child, stolen: way === "stolen" ? gate++ : undefined }));
    for (const value of [1, new Map([[1n, new Point(1, 2)]]), "x".repeat(260_000), new Float64Array(33_000).fill(1)]) {
      assertEquals(yield* one("tasks", "echo", value), { value });
    }
    assertEquals(yield* one("only_in_threads", "greet", "you"), { value: "hello, you" });
    assertEquals(yield* one("tasks", "throwValue", 7), { error: 7, type: "Number" });
    assertInstanceOf((yield* one("tasks", "throwRich")).error, QuotaError);
    const { error, type } = yield* one("tasks", "returnUncloneable");
    assertEquals(type, "NotCloneable");
    assertStringIncludes((error as Error).message, "result.rows[1].format is a function");
    assertEquals(yield* one("effect_splitting", "scale", 2), { value: Option.some(20) });
    assertEquals((yield* one("effect_splitting", "half", 3)).type, "Odd");
    assertEquals((yield* one("effect_splitting", "die")).type, "RangeError");
    const refusedKey = yield* one("tasks", "makeKey");
    assertStringIncludes((refusedKey.error as Error).message, "CryptoKey");
  });

  test(`a subtask logs and traces as its root does (${way})`, function* ({ logs, makePool }) {
    const pool = yield* makePool({ coreSize: way === "stolen" ? 2 : 1 });
    const task = splitting.one({ child: ["effect_splitting", "report"], stolen: way === "stolen" ? 0 : undefined });
    const [{ value }, { traceId }] = yield* Effect.all([pool.run(task), Effect.orDie(Effect.currentSpan)]).pipe(
      Effect.withSpan("root"),
      Effect.annotateLogs({ request: 7 }),
      Effect.provideService(References.MinimumLogLevel, "Debug"),
    );
    assertEquals([value, logs.map(({ text, annotations }) => [text, annotations.request])], [traceId, [[
      "from a subtask",
      7,
    ]]]);
  });
}

test("an input is read at once, and can be moved or shared", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2 }), view = new Int32Array(new SharedArrayBuffer(4));
  assertEquals(yield* pool.run(splitting.copies()), [{ list: [1] }, { list: [1, 2] }]);
  assertEquals(yield* pool.run(splitting.moves(0)), [0, 2]);
  using words = share([new Point(1, 2)]);
  const read = [[new Point(1, 2)], "own"];
  assertEquals([yield* pool.run(splitting.shares({ id: 1, view, words })), view[0]], [[read, read, 2], 2]);
});

test("bad uses fail with a message that names the cause", function* ({ makePool }) {
  const pool = yield* makePool();
  yield* pool.run(splitting.leaveContext());
  for (
    const [task, text] of [
      [splitting.useLeftContext(), "its parent task has ended"],
      [splitting.noTask(), "must come from 'defineTasks'"],
      [splitting.refusedInput(), "input.format is a function"],
    ] as const
  ) assertStringIncludes((yield* failsWith(pool.run(task), TaskThrew)).message, text);
});

test("an Effect parent gets typed errors, defects and the pool's errors", function* ({ board, makePool }) {
  const pool = yield* makePool();
  assertEquals([yield* pool.run(forking.recover(4)), yield* pool.run(forking.recover(3))], [2, -3]);
  assertEquals((yield* failsWith(pool.run(forking.passOn(5)), Odd)).n, 5);
  assertInstanceOf(yield* defectOf(pool.run(forking.passOnDefect())), RangeError);
  assertEquals((yield* Effect.flip(pool.run(forking.passOnThrow()))).cause, "thrown");
  yield* pool.run(forking.giveUp(0));
  assertEquals(board.exits(0), 1);
});

test("a failure can be awaited late, and is logged if it never is", function* ({ logs, makePool }) {
  const pool = yield* makePool();
  assertEquals([yield* pool.run(splitting.joinLate(true)), logs], ["first", []]);
  assertEquals(yield* pool.run(splitting.joinLate(false)), "never");
  assertStringIncludes(logsWith(logs, "nothing awaited it")[0].text, "first");
});

for (const coreSize of [1, 3]) {
  test(`they end with their parent: its result, its failure, its limit or shutdownNow (${coreSize})`, function* (kit) {
    const { board } = kit, pool = yield* kit.makePool({ coreSize });
    const nested = (id: number): Array<Child> => [gated(id), ["splitting", "all", [gated(id + 1), gated(id + 2)]]];
    const begun = (id: number) => wait(Promise.all(range(3, id).map(board.entered)));

    const deserter = yield* pool.submit(splitting.desert({ id: 0, children: nested(1) }));
    yield* begun(1);
    board.open(0);
    assertEquals(yield* deserter.await, 0);
    yield* deserter.stopped!();
    assertEquals(range(3, 1).map(board.exits), [1, 1, 1]);

    const failing = yield* pool.submit(splitting.all([["tasks", "throwValue", 1], ...nested(4)]));
    yield* Effect.andThen(failsWith(failing.await, TaskThrew), failing.stopped!());
    const late = yield* pool.submit(splitting.all(nested(7)), { timeout: 50 });
    yield* Effect.andThen(failsWith(late.await, TaskTimedOut), late.stopped!());
    const last = yield* pool.submit(splitting.all(nested(10)));
    yield* Effect.all([begun(10), pool.shutdownNow, failsWith(last.await, TaskCancelled), pool.awaitTermination]);
    assertEquals(range(12, 1).map(board.exits), range(12, 1).map(board.entries));
    yield* assertStats(pool, { stoppedThreads: 0, crashedThreads: 0 });
    assertEquals(kit.logs, []);
  });
}

test("cancelling reaches a stolen subtask while the parent computes, and no other starts", function* (kit) {
  const { board } = kit, pool = yield* kit.makePool({ coreSize: 2, interruptGrace: "1 minute" });
  const children: Array<Child> = [["tasks", "gated", 1], ["tasks", "mark", 2]];
  const future = yield* pool.submit(splitting.computeMeanwhile({ id: 0, children }));
  yield* Effect.all([wait(board.entered(1)), future.cancel(), wait(board.exited(1))]);
  yield* untilStats(pool, { activeCount: 1 });
  board.open(0);
  yield* future.stopped!();
  assertEquals(board.entries(2), 0);
});

test("a subtask that will not end delays no result, and loses its thread", function* ({ board, makePool }) {
  const pool = yield* makePool({ interruptGrace: 100 });
  const future = yield* pool.submit(splitting.desert({ id: 0, children: [["tasks", "neverSettles", 1]] }));
  yield* wait(board.entered(1));
  board.open(0);
  assertEquals([yield* future.await, yield* pool.run(tasks.double(1))], [0, 2]);
  yield* assertStats(pool, { succeeded: 2, stoppedThreads: 1 });
});

testFactories("the death of a thief is its parent's ThreadCrashed", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  const { type } = yield* pool.run(splitting.one({ child: ["tasks", "crash", { id: 1, how: "exit" }], stolen: 0 }));
  assertEquals([type, board.entries(1)], ["ThreadCrashed", 1]);
});

test("the death of a parent cancels what was stolen from it", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  const children: Array<Child> = [["tasks", "gated", 1], ["tasks", "crash", { id: 2, how: "exit" }]];
  const future = yield* pool.submit(splitting.computeMeanwhile({ id: 0, children }));
  yield* wait(board.entered(1));
  board.open(0);
  yield* Effect.andThen(failsWith(future.await, ThreadCrashed), future.stopped!());
  assertEquals(board.exits(1), 1);
});

test("a task that runs on the caller has subtasks too", function* ({ board, makePool }) {
  const pool = yield* makePool({ queue: WorkQueue.synchronous(), rejection: "callerRuns" });
  yield* occupy(pool, board, 0);
  assertEquals(yield* pool.run(splitting.fib(12)), 144);
  assertInstanceOf((yield* failsWith(pool.run(splitting.endless(1)), TaskThrew)).cause, RangeError);
  board.open(0);
});

test("a subtask whose layer is not ready in time fails to start", function* ({ makePool }) {
  const pool = yield* makePool({ startTimeout: 3000 });
  const { error, type } = yield* pool.run(splitting.one({ child: ["effect_splitting", "unreachable"] }));
  assertEquals(type, "StartFailed");
  assertStringIncludes(error.message, "startTimeout of 3000 ms");
});

test("cancelling a parent on the host leaves no rejection unhandled", function* ({ board, makePool }) {
  const pool = yield* makePool({ factory: ThreadFactory.inline() }), future = yield* pool.submit(splitting.inTurn());
  yield* wait(Promise.all([0, 1].map(board.entered)));
  yield* Effect.andThen(future.cancel(), future.stopped());
  assertEquals(yield* pool.run(tasks.double(1)), 2);
  [0, 1].forEach((id) => board.open(id));
});

test("a deep chain that the host knows of is cancelled within its grace", function* ({ board, makePool }) {
  const pool = yield* makePool({ cleanupGrace: 10_000 });
  const future = yield* pool.submit(splitting.movedChain({ depth: 16_000 }));
  yield* wait(board.entered(0));
  yield* Effect.andThen(future.cancel(), future.stopped());
  yield* assertStats(pool, { stoppedThreads: 0 });
});

test("siblings that wait for one another are not stranded in a thief's batch", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2, maxTasksPerThread: 1 });
  yield* pool.prestartAllCoreThreads;
  const children = range(68).map((i): Child =>
    i >= 20 && i < 28 ? ["splitting", "meet", { id: 1, count: 8 }] : ["tasks", "double", i]
  );
  const future = yield* pool.submit(splitting.computeMeanwhile({ id: 0, children }));
  yield* wait(board.entered(1));
  board.open(0);
  yield* future.await;
  assertEquals(board.entries(1), 8);
});

test("a key in a share does not go to a subtask", function* ({ makePool }) {
  const key = yield* wait(crypto.subtle.generateKey({ name: "HMAC", hash: "SHA-256" }, true, ["sign"]));
  const { type } = yield* (yield* makePool()).run(splitting.one({ child: ["tasks", "classOf", share({ key })] }));
  assertEquals(type, "NotCloneable");
});

test("stolen subtasks and those too large for the deque keep their own results", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2 });
  for (const _ of range(8)) assertEquals(yield* pool.run(splitting.mixedSizes(20)), range(20));
});

test("an input or a result is read at once, though the thread has yet to load Effect", function* ({ makePool }) {
  const pool = yield* makePool({ maxTasksPerThread: 1 });
  for (const root of [reusing.inputs, reusing.results]) {
    assertEquals(yield* pool.run(root("chunk")), ["1", "2", "3"]);
    assertEquals(yield* pool.run(root("secret")), ["1 key", "2 key", "3 key"]);
  }
});

test("an Effect parent cannot recover from its own cancellation", function* ({ board, makePool }) {
  const future = yield* (yield* makePool()).submit(forking.tooLate(0));
  yield* wait(board.entered(0));
  yield* future.cancel();
  yield* future.stopped();
  assertEquals(board.entries(1), 0);
});

for (
  const [name, bytes, defaults] of [["small", 0], ["large", 260_000], ["inline", 0, {
    factory: ThreadFactory.inline(),
  }]]
) {
  test(`subtasks that loop over subtasks do not starve an older sibling (${name})`, function* ({ makePool }) {
    yield* (yield* makePool()).run(combining.pollers(bytes), { timeout: "20 seconds" });
  }, defaults);
}

test("nor do those of Effect handlers", function* ({ makePool }) {
  yield* (yield* makePool()).run(forking.pollers(), { timeout: "20 seconds" });
});

test("a parent that forks in a few steps does not have the tree walked breadth first", function* ({ makePool }) {
  const overtaking = yield* (yield* makePool()).run(combining.afterOlder(["inSteps", 20]));
  assert(overtaking <= 3, `${overtaking} older subtasks went first`);
});

test("a slow loop lets ever more of the older subtasks go first", function* ({ makePool }) {
  const rounds = yield* (yield* makePool()).run(combining.afterOlder(["slowLoop", 60]));
  assert(rounds <= 10, `they took ${rounds} rounds`);
});
