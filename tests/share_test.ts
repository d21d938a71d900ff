import { assertEquals, assertStringIncludes, assertThrows } from "@std/assert";
import { Effect, Exit, Option, Stream } from "effect";
import { NotCloneable, share, type Shared, type Task, ThreadFactory, transfer, WorkQueue } from "@spindle/executor";
import { Counter, thrifty } from "./support/combining.ts";
import { effects } from "./support/effect_tasks.ts";
import { failsWith, occupy, range, runQueued, test, testFactories, testPaths } from "./support/harness.ts";
import { makeScheduler } from "./support/scheduling.ts";
import { sharing } from "./support/sharing.ts";
import { Point, tasks } from "./support/tasks.ts";
import { bare, coding, Declined, forwarding, inDollars, listing, Money, Open, plain } from "./support/value_tasks.ts";

const look = (table: Shared<Record<string, unknown>>, key: string, id = 0) => sharing.look({ id, table, key });

testPaths("a share is read at its first submission, and copied once to each thread", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2, maxTasksPerThread: 400 });
  let reads = 0;
  const value = {
      n: 0,
      get lazy() {
        return ++reads;
      },
    },
    table = share(value);
  value.n = 1;
  yield* pool.run(look(table, "n"));
  value.n = 2;
  const results = yield* Stream.runCollect(pool.map(range(2000), () => look(table, "n")));
  const threads = Number((yield* pool.broadcast(tasks.whoAmI())).map((name) => name.split("-").at(-1)).sort().at(-1));
  const copies = new Set(results.map(({ copy }) => copy)).size;
  assertEquals([new Set(results.map(({ found }) => found)), reads, table.value], [new Set([1]), 1, value]);
  assertEquals([copies >= 5, copies <= threads], [true, true]);
});

for (const kind of ["stoppable", "web", "inline"] as const) {
  test(`a share holds all that an input can, and belongs to no pool (${kind})`, function* ({ makePool }) {
    const counter = new Int32Array(new SharedArrayBuffer(4));
    const value = {
      point: new Point(1, 2),
      big: new Float64Array(50_000).fill(3),
      option: Option.some("é".repeat(99)),
      counter,
    };
    using table = share(value);
    for (const pool of [yield* makePool(), yield* makePool()]) {
      for (const [key, expected] of Object.entries(value)) {
        assertEquals((yield* pool.run(look(table, key))).found, expected);
      }
      ((yield* pool.run(look(table, "counter"))).found as Int32Array)[0]++;
      yield* pool.run(sharing.dispose(table));
      const [back, again] = (yield* pool.run(tasks.echo([table, table, "x".repeat(260_000)]))) as Array<typeof table>;
      assertEquals([back.value.point, back === again], [value.point, true]);
    }
    assertEquals(counter[0], 2);
  }, { factory: ThreadFactory[kind]() });
}

testFactories("tasks with a share or a shared buffer stay in the window", function* ({ board, makePool }) {
  const pool = yield* makePool(),
    table = share({ text: "x".repeat(1e6) }),
    cells = new Int32Array(new SharedArrayBuffer(200));
  yield* pool.invokeAll([look(table, "none"), sharing.add({ id: 0, cell: cells })]);
  yield* occupy(pool, board, 1);
  for (const id of range(49, 2)) {
    yield* pool.execute(id % 2 ? look(table, "none", id) : sharing.add({ id, cell: cells.subarray(id / 2) }));
  }
  board.open(1);
  while (board.entries(50) === 0); // No message could reach the thread during this loop.
  yield* pool.run(tasks.double(1));
  assertEquals([...cells.subarray(0, 27)], [...Array(26).fill(1), 0]);
});

testPaths("a thread that claims a task gets the shared inputs that it lacks", function* ({ board, makePool }) {
  const pool = yield* makePool({ coreSize: 2 }), cells = range(500).map(() => new Int32Array(new SharedArrayBuffer(4)));
  const exits = yield* pool.invokeAll([...cells, ...cells].map((cell) => sharing.add({ id: 0, cell })));
  assertEquals([exits.every(Exit.isSuccess), new Set(cells.map(([count]) => count))], [true, new Set([2])]);
  const buffer = new SharedArrayBuffer(16), single = yield* makePool();
  assertEquals(yield* runQueued(single, board, sharing.sameBuffer([buffer, new DataView(buffer, 3, 5)])), [true, 3, 5]);
});

testPaths("tasks that were given a share outlast its disposal, and later ones are refused", function* (kit) {
  const { pool, scheduler } = yield* makeScheduler(kit), table = share({ n: 1 });
  yield* pool.run(look(table, "n"));
  yield* occupy(pool, kit.board, 1);
  const futures = [yield* pool.submit(look(table, "n")), yield* scheduler.schedule(look(table, "n"), 50)];
  table[Symbol.dispose]();
  kit.board.open(1);
  for (const future of futures) assertEquals((yield* future.await).found, 1);
  const { message } = yield* failsWith(pool.run(look(table, "n")), NotCloneable);
  assertStringIncludes(message, "input.table is a 'share' that has been disposed of");
  assertThrows(() => table.value, TypeError, "disposed of");
});

test("a share runs on the caller, and comes back whole from shutdownNow", function* ({ board, makePool }) {
  const pool = yield* makePool({ queue: WorkQueue.bounded(1), rejection: "callerRuns" }), value = { list: [1] };
  const table = share(value);
  yield* occupy(pool, board, 1);
  yield* pool.execute(look(table, "list"));
  assertEquals((yield* pool.run(look(table, "list"))).found, [1]);
  const [returned] = yield* pool.shutdownNow;
  assertEquals(yield* Effect.map((yield* makePool()).run(returned), (result) => Object(result).found), [1]);
});

test("a share that cannot cross names the path and the remedy", function* ({ makePool }) {
  const pool = yield* makePool(), bytes = new Uint8Array(1), points = share({ point: new Point(1, 2) });
  yield* pool.run(look(points, "point"));
  const refusals = {
    "input.table.value.f is a function": look(share({ f() {} }), "f"),
    "uses 'transfer'": look(share(transfer({ bytes }, [bytes.buffer])), "bytes"),
    "input.value.point is an instance of Point": effects.lookup(points as never),
  };
  for (const [text, task] of Object.entries(refusals)) {
    assertStringIncludes((yield* failsWith(pool.run<unknown, unknown>(task), NotCloneable)).message, text);
  }
  assertEquals(bytes.length, 1);
});

test("each task set gets a share as its own classes and codecs write it", function* ({ makePool }) {
  const pool = yield* makePool();
  const via = (task: Task<unknown>) => Effect.map(pool.run(task), (shared) => Object(shared).value);
  using open = share(new Open(1)), error = share(new Declined(402)), money = share(new Money(500));
  assertEquals([yield* via(plain.plain(open)), yield* via(listing.listed(open))], [{ size: 1 }, new Open(1)]);
  assertEquals((yield* via(bare.echo(error))) instanceof Declined, false);
  assertEquals((yield* via(coding.coded(error))).code(), 402);
  assertEquals((yield* via(coding.coded(money))).cents, 500);
  assertEquals(yield* (yield* makePool()).run(inDollars.cents(money)), 500);
});

test("a share that a thread passes on is written with the codecs of the subtask's set", function* ({ makePool }) {
  const url = share(new URL("https://example.com/path"));
  assertEquals(yield* (yield* makePool()).run(forwarding.forward(url)), "https://example.com/");
});

for (const [kind, defaults] of [["real"], ["inline", { factory: ThreadFactory.inline() }]] as const) {
  test(`a handler cannot change a share, and what it returns of one is ordinary (${kind})`, function* (kit) {
    const parts = { list: [3, 1, 2], map: new Map([["key", new Set()]]), point: new Point(1, 2), when: new Date(5) };
    const pool = yield* kit.makePool(), table = share({ ...parts, doubles: new Float64Array([2, 1]) });
    const web = { url: new URL("https://example.com/?page=1"), headers: new Headers({ accept: "all" }) };
    assertEquals(yield* pool.run(sharing.change(share({ ...table.value, ...web }))), []);
    assertEquals(String((yield* pool.run(look(share(web), "url"))).found), web.url.href);
    for (const [key, part] of Object.entries(table.value)) {
      const { found } = yield* pool.run(look(table, key));
      assertEquals([found, Object.isFrozen(found), Object.isFrozen(part)], [part, false, false]);
    }
  }, defaults);
}

test("what a codec has made of a share may change itself as it is read", function* ({ makePool }) {
  const counter = share(new Counter(new Map([["reads", 0]])));
  assertEquals(yield* (yield* makePool()).run(thrifty.read(counter)), 1);
});
