import { assert, assertEquals, assertInstanceOf, assertStringIncludes, assertThrows } from "@std/assert";
import { Buffer } from "node:buffer";
import { isDeepStrictEqual } from "node:util";
import { runInNewContext, runInThisContext } from "node:vm";
import {
  BigDecimal,
  Cause,
  Chunk,
  DateTime,
  Duration,
  Effect,
  Equal,
  Exit,
  HashMap,
  HashSet,
  Option,
  Redacted,
  Result,
  Schema,
  SchemaIssue,
  Stream,
} from "effect";
import { NotCloneable, TaskThrew, transfer } from "@spindle/executor";
import { Name, thrifty } from "./support/combining.ts";
import { effects, NotFound } from "./support/effect_tasks.ts";
import {
  assertStats,
  defectOf,
  failsWith,
  range,
  runQueued,
  test,
  testFactories,
  testPaths,
  wait,
} from "./support/harness.ts";
import { reusing } from "./support/reusing.ts";
import { Order, schemas } from "./support/schema_tasks.ts";
import { Point, QuotaError, tasks } from "./support/tasks.ts";
import { plain } from "./support/value_tasks.ts";

testPaths("values arrive equal", function* ({ board, makePool }) {
  const pool = yield* makePool(), cyclic: Record<string, unknown> = { url: new URL("https://example.com/a?b#c") };
  cyclic.self = cyclic;
  const values = [
    [-0, NaN, 2 ** 53, -(2n ** 80n), "\ufeffé\ud800", undefined, null],
    cyclic,
    new Map<unknown, unknown>([[{ a: 1 }, new Set([1])], ["when", new Date(5)]]),
    [Buffer.from("abc"), new Float64Array([1.5]), new ArrayBuffer(260_000), /a/gi],
    Object.assign(Object.create(null), { a: 1 }),
    JSON.parse(`{ "__proto__": { "polluted": true } }`),
    ...[255, 256, 60_000, 122_870, 130_000].flatMap((n) =>
      ["x", "é", "語", "\ud800"].map((end) => end.padStart(n, "x"))
    ),
    range(14_000).map((n) => n < 50 ? n : n < 13_000 ? n / 7 : n % 2 ? null : n),
  ];
  for (const value of values) assertEquals(yield* runQueued(pool, board, tasks.echo(value)), value);
});

test("so do Headers, URLSearchParams and Temporal's types", function* ({ makePool }) {
  const values = [
    new Headers([["set-cookie", "a=1"], ["set-cookie", "b=2"], ["accept", "text/plain"]]),
    new URLSearchParams("a=1&a=%20&b"),
    // Node has it from version 26.
    ...!("Temporal" in globalThis) ? [] : [
      Temporal.Instant.from("2026-03-01T10:00:00.123456789Z"),
      Temporal.ZonedDateTime.from("2026-11-01T01:30-05:00[America/New_York]"),
      Temporal.PlainDate.from("2026-03-01[u-ca=hebrew]"),
      Temporal.Duration.from({ days: -1, milliseconds: -1500 }),
    ],
  ];
  const show = (value) => [value.constructor, value.entries ? [...value] : String(value), value.milliseconds];
  assertEquals((yield* (yield* makePool()).run(tasks.echo(values))).map(show), values.map(show));
});

testFactories("what only a port can carry arrives too", function* ({ makePool }) {
  const pool = yield* makePool();
  const key = yield* wait(crypto.subtle.generateKey({ name: "HMAC", hash: "SHA-256" }, true, ["sign"]));
  const module = new WebAssembly.Module(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]));
  const back = (yield* pool.run(tasks.echo([new File(["text"], "a.txt"), module]))) as [File, unknown];
  assertEquals([back[0].name, yield* wait(back[0].text())], ["a.txt", "text"]);
  assertInstanceOf(back[1], WebAssembly.Module);
  assertEquals(yield* pool.run(tasks.classOf(key)), "CryptoKey");
  if ("Deno" in globalThis) {
    assertStringIncludes((yield* failsWith(pool.run(tasks.echo(key)), NotCloneable)).message, "export it");
  } else assertInstanceOf(yield* pool.run(tasks.echo(key)), CryptoKey);
});

testPaths("listed classes keep their prototype both ways", function* ({ board, makePool }) {
  assertEquals(yield* runQueued(yield* makePool(), board, tasks.pointLength(new Point(3, 4))), [5, new Point(4, 3)]);
});

testPaths("Effect's data types cross, even to a module that loads no Effect", function* ({ board, makePool }) {
  const pool = yield* makePool();
  const values = [
    Option.some(Result.fail(1)),
    Option.none(),
    Result.succeed("a"),
    Duration.nanos(5n),
    Duration.seconds(2),
    Duration.infinity,
    DateTime.makeUnsafe(5),
    DateTime.makeZonedUnsafe(5, { timeZone: "Asia/Tokyo" }),
    DateTime.makeZonedUnsafe(5, { timeZone: 3_600_000 }),
    Chunk.make(1, Option.some(2)),
    HashSet.make(Chunk.of("a"), 1),
    HashMap.make([Option.some("key"), BigDecimal.fromStringUnsafe("-0.10")]),
    Redacted.make("secret"),
    Exit.succeed(1),
    Exit.failCause(Cause.combine(Cause.fail("a"), Cause.die("b"))),
    Cause.interrupt(5),
  ];
  const back = (yield* runQueued(pool, board, tasks.echo(values))) as Array<unknown>;
  values.forEach((value, i) => assert(Equal.equals(back[i], value), `${back[i]} is not ${value}`));
});

testPaths("an error keeps its class, fields, causes and the thread's stack", function* ({ board, makePool }) {
  const pool = yield* makePool();
  const { cause: error, message } = yield* failsWith(runQueued(pool, board, tasks.throwRich()), TaskThrew);
  assertEquals(message, `Task "throwRich" threw QuotaError: over quota`);
  assertInstanceOf(error, QuotaError);
  assertEquals([error.used, Object.keys(error).sort()], [11, ["name", "used"]]);
  assertStringIncludes(error.stack!, "thrower");
  assertInstanceOf(error.cause, AggregateError);
  const [unlisted, standard] = error.cause.errors;
  assertInstanceOf(unlisted, TypeError);
  assertEquals([unlisted.name, unlisted.message, { ...unlisted }], ["Unlisted", "first", {
    _tag: "Unlisted",
    code: 7,
  }]);
  assertInstanceOf(standard, SyntaxError);
});

testFactories("Deno's own errors keep their class", function* ({ makePool }) {
  const pool = yield* makePool();
  assertInstanceOf((yield* failsWith(pool.run(tasks.readMissingFile()), TaskThrew)).cause, Deno.errors.NotFound);
});

testPaths("an Effect handler fails with its own error, and a defect stays a defect", function* ({ board, makePool }) {
  const pool = yield* makePool();
  assertEquals((yield* failsWith(runQueued(pool, board, effects.lookup("b")), NotFound)).key, "b");
  const unlisted = pool.run(effects.failUnlisted("c")).pipe(Effect.catchTag("Forgotten", (error) => error));
  assertEquals(yield* Effect.catchTag(unlisted, "Forgotten", ({ key }) => Effect.succeed(key)), "c");
  assertInstanceOf(yield* defectOf(runQueued(pool, board, effects.die())), RangeError);
});

testPaths("an output that cannot cross fails its task, naming the path", function* ({ board, makePool }) {
  const pool = yield* makePool();
  const refusal = (task: Parameters<typeof pool.run>[0]) => failsWith(runQueued(pool, board, task), NotCloneable);
  assertStringIncludes((yield* refusal(tasks.returnUncloneable())).message, "result.rows[1].format is a function");
  assertStringIncludes((yield* refusal(effects.failUncloneable())).message, "as error.retry is a function");
  assertStringIncludes((yield* refusal(tasks.count(1) as never)).message, "'stream'");
  assertStringIncludes((yield* refusal(tasks.returnDeep(100_001))).message, "nested more than 100000 deep");
  assertEquals(((yield* pool.run(tasks.bytes(260_000))) as Uint8Array).length, 260_000);
  assertEquals(JSON.stringify(yield* pool.run(tasks.returnDeep(1000))).length, 2001);
});

test("a SchemaError arrives with its message, and issues that Effect formats alike", function* ({ makePool }) {
  const pool = yield* makePool(), issues = SchemaIssue.makeFormatterStandardSchemaV1();
  const input = { id: "x", name: "", lines: ["b", { quantity: 1.5 }], range: { from: 2, to: 1 } };
  const local = yield* Effect.flip(Schema.decodeUnknownEffect(Order)(input, { errors: "all" }));
  assertEquals(issues(local.issue).issues.length, 7);

  const failed = yield* pool.run(schemas.decode(input)).pipe(Effect.catchTag("SchemaError", Effect.succeed));
  const thrown = (yield* failsWith(pool.run(schemas.decodeSync(input)), TaskThrew)).cause;
  for (const error of [failed, thrown, ...(yield* pool.run(tasks.echo([failed]))) as Array<unknown>]) {
    assert(Schema.isSchemaError(error) && SchemaIssue.isIssue(error.issue));
    assertEquals([error.message, SchemaIssue.makeFormatterDefault()(error.issue)], [local.message, local.message]);
    assertEquals(issues(error.issue), issues(local.issue));
  }
});

test("an input that would arrive changed is refused, with the path and the remedy", function* ({ makePool }) {
  const pool = yield* makePool();
  const refusals: Array<[unknown, string]> = [
    [{ a: [new Response()] }, "input.a[0] is an instance of Response; send what you need of it as plain data"],
    [{ "a b": new (class Secret {})() }, `input["a b"] is an instance of Secret`],
    [new (class Point3 extends Point {})(1, 2), "input is an instance of Point3"],
    [new Map([["k", Symbol()]]), `input.get("k") is a symbol`],
    [{ [Symbol("id")]: 1 }, "input has the key Symbol(id)"],
    [{ signal: AbortSignal.abort() }, "input.signal is an instance of AbortSignal"],
    [[Promise.resolve()], "await it first"],
    [[Effect.sync(() => 1)], "input[0] is an Effect; a handler may return one"],
    [Object.create({ inherited: 1 }), `input is an instance of Object; set 'instances: "plain"'`],
    [Object.defineProperty({}, "x", { enumerable: true, get: () => JSON.parse("{") }), "input.x cannot be read"],
    [transfer({}, [new Uint8Array(1) as never]), "list the view's 'buffer'"],
    [transfer({}, [{} as never]), "cannot be moved"],
  ];
  for (const [input, text] of refusals) {
    assertStringIncludes((yield* failsWith(pool.submit(tasks.echo(input)), NotCloneable)).message, text);
  }
  yield* assertStats(pool, { failed: refusals.length, poolSize: 0 });
});

testPaths("transfer moves a buffer both ways, once", function* ({ board, makePool }) {
  const pool = yield* makePool(), bytes = new Uint8Array(1 << 20).subarray(8);
  const task = tasks.incrementInPlace(transfer(bytes, [bytes.buffer]));
  const { bytes: back } = yield* runQueued(pool, board, task);
  assertEquals([bytes.length, back[0], back.byteOffset, back.buffer.byteLength], [0, 1, 8, 1 << 20]);
  assertStringIncludes((yield* failsWith(pool.run(task), NotCloneable)).message, "transferred already");
});

testFactories("transfer moves a port", function* ({ makePool }) {
  const { port1, port2 } = new MessageChannel();
  const greeting = new Promise((resolve) => port1.onmessage = ({ data }) => resolve(data));
  yield* (yield* makePool()).run(tasks.greetOnPort(transfer({ port: port2 }, [port2])));
  assertEquals(yield* wait(greeting), "hello");
  port1.close();
});

testPaths("only the viewed bytes of a large buffer are copied", function* ({ board, makePool }) {
  const pool = yield* makePool(), large = new Uint8Array(1 << 24).fill(3);
  for (const size of [10, 100_000, 260_000]) {
    const back = (yield* runQueued(pool, board, tasks.echo(large.subarray(5, 5 + size)))) as Uint8Array;
    assertEquals([back.buffer.byteLength, back[size - 1]], [size, 3]);
  }
});

test("a 100 MB result and a million-element array arrive whole", function* ({ makePool }) {
  const pool = yield* makePool(), bytes = yield* pool.run(tasks.bytes(100_000_000));
  assertEquals([bytes.length, bytes.at(-1)], [100_000_000, 7]);
  const back = (yield* pool.run(tasks.echo(range(1_000_000)))) as Array<number>;
  assert(back.length === 1_000_000 && back.every((n, i) => n === i));
});

testPaths("results of every size keep their tasks, as the rings wrap and fill", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2 }),
    texts = range(1500).map((n) => String(n).repeat(n * 37 % (n % 10 ? 9000 : 45_000)));
  const exits = yield* pool.invokeAll(texts.map((text) => tasks.echo(text)));
  assert(exits.every((exit, i) => exit._tag === "Success" && exit.value === texts[i]));
});

testPaths("text and bytes arrive whole on both sides of each length at which their way changes", function* (kit) {
  const pool = yield* kit.makePool({ coreSize: 2 });
  const lengths = [12, 32, 80, 100, 160, 256, 3000, 16_384, 32_768, 128_000, 254_976, 256_000].flatMap((n) =>
    range(3, n - 1)
  );
  const values = lengths.flatMap((length) => [
    ...["z", "é", "線", "\ud800"].map((last) => "abc".repeat(length).slice(0, length - 1) + last),
    "線".concat("é".repeat(length)).slice(1),
    Uint8Array.from({ length }, (_, i) => i % 251),
    [length % 2 ? "" : "odd", new Int16Array(length + 2).fill(-2).subarray(1, -1), new RegExp("線".repeat(length))],
  ]);
  const results = yield* Stream.runCollect(pool.map(values, tasks.echo));
  assertEquals(values.findIndex((value, i) => !isDeepStrictEqual(results[i], value)), -1);
}, ["stoppable"]);

test("the stack of what a handler throws has its frames, and none of the pool's", function* ({ makePool }) {
  const pool = yield* makePool();
  const { cause } = yield* failsWith(pool.run(tasks.failOn({ n: 1, bad: 1 })), TaskThrew);
  assert(
    /^Error: bad 1\n {4}at Object\.failOn \(file:.*support.tasks\.ts:\d+:\d+\)\n {4}at task "failOn"$/.test(
      (cause as Error).stack!,
    ),
  );
});

test("values of another realm arrive as this realm's", function* ({ makePool }) {
  const source = `({ list: [1, { a: 2 }], map: new Map([[1, new Set([2])]]), when: new Date(5), pattern: /a/g,
    bytes: new Uint8Array([1, 2]).subarray(1), doubles: new Float64Array([1.5]), buffer: new ArrayBuffer(2),
    boxed: new Number(1), error: new RangeError("far", { cause: [1] }) })`;
  const pool = yield* makePool(), back = yield* pool.run(tasks.echo(runInNewContext(source)));
  // Bun's errors say where they were made.
  const comparable = ({ error, ...rest }: { error: Error }) => [rest, error.constructor, error.message, error.cause];
  assert(isDeepStrictEqual(comparable(back), comparable(runInThisContext(source))));
  const foreign = runInNewContext("[new WeakMap(), new (class Point {})()]");
  for (const value of foreign) yield* failsWith(pool.run(tasks.echo(value)), NotCloneable);
});

test("data that has one of Effect's keys stays data", function* ({ makePool }) {
  const pool = yield* makePool();
  for (const type of ["Effect", "Stream", "Option", "Redacted", "Exit"]) {
    const data = { [`~effect/${type}`]: 1, _tag: "Some" };
    assertEquals(yield* pool.run(tasks.echo(data)), data);
    assertEquals(yield* pool.run(plain.plain(Object.assign(new (class {})(), data))), data);
  }
});

test("a Redacted is read at once, in a thread that has not loaded Effect", function* ({ makePool }) {
  const pool = yield* makePool({ concurrency: 4 });
  const secrets = yield* Effect.forEach([1, 2, 3], (n) => pool.run(reusing.secret(n)), { concurrency: 3 });
  assertEquals(secrets.map((secret) => Redacted.value(secret)[0]), [1, 2, 3]);
});

test("views that overlap go on sharing their bytes, and send no others", function* ({ makePool }) {
  const pool = yield* makePool();
  for (const size of [16, 300_000]) {
    const { buffer } = new Uint8Array(size + 32).fill(1);
    const views = [
      new Uint8Array(buffer, 3, size),
      new Float64Array(buffer, 8, 1),
      new Uint8Array(buffer, size + 8, 4),
    ];
    const [wide, inner, apart] = yield* pool.run(tasks.echo(views));
    assertEquals([wide, inner, apart], views);
    wide.fill(0);
    assertEquals([inner[0], apart[0], new Uint8Array(wide.buffer).includes(1)], [0, 1, false]);
    const [part, whole] = yield* pool.run(tasks.echo([views[1], new Uint8Array(buffer)]));
    assertEquals([part.buffer === whole.buffer, part.byteOffset, whole.length], [true, 8, size + 32]);
  }
});

test("a codec may write each value into the same buffer", function* ({ makePool }) {
  const pool = yield* makePool();
  for (const size of [1, 280_000]) {
    const texts = ["a", "b", "c"].map((letter) => letter.repeat(size));
    assertEquals(yield* pool.run(thrifty.texts(texts.map((text) => new Name(text)))), texts);
  }
});

test("a value of any kind may be 20,000 deep, both ways", function* ({ makePool }) {
  const pool = yield* makePool();
  // deno-lint-ignore no-explicit-any
  const kinds: Array<[(inner: unknown) => unknown, (outer: any) => unknown]> = [
    [(cause) => Object.assign(new Error("wrapped", { cause }), { stack: "" }), (error) => error.cause],
    [(left) => ({ type: "BinaryExpression", left, right: { value: 1 } }), (node) => node.left],
    [(inner) => new Point([inner] as never, 0), (point) => point.x[0]],
    [(inner) => new Map([["next", new Set([inner])]]), (map) => [...map.get("next")][0]],
    [(inner) => Option.some({ inner, beside: Chunk.of(1) }), (option) => option.value.inner],
  ];
  for (const [wrap, unwrap] of kinds) {
    const bottom = { top: undefined as unknown }, top = bottom.top = range(20_000).reduce(wrap, bottom);
    const back = yield* pool.run(tasks.echo(top));
    assert(range(20_000).reduce(unwrap, back).top === back);
  }
  const inCodec = yield* pool.run(tasks.echo(Chunk.of(range(20_000).reduce(kinds[1][0], 7))));
  assertEquals(range(20_000).reduce(kinds[1][1], Chunk.headUnsafe(inCodec)), 7);
  const thrown = (yield* failsWith(pool.run(tasks.throwValue(range(2000).reduce(kinds[0][0], 7))), TaskThrew)).cause;
  assertEquals(range(2000).reduce(kinds[0][1], thrown), 7);
});

test("a buffer that cannot be moved is refused with its path, and can be copied", function* ({ makePool }) {
  const pool = yield* makePool(), pixels = new Uint8Array(new WebAssembly.Memory({ initial: 2 }).buffer);
  const other = new ArrayBuffer(8), marked = transfer({ other, images: [{ pixels }] }, [other, pixels.buffer]);
  const { message } = yield* failsWith(pool.run(tasks.echo(marked)), NotCloneable);
  assert(/input\.images\[0\]\.pixels cannot be moved.*Leave it out of 'transfer'/.test(message), message);
  assertEquals([(yield* pool.run(tasks.echo(pixels))).length, other.byteLength], [131_072, 8]);
});

test("an unlisted error's methods say how to have them", function* ({ makePool }) {
  const pool = yield* makePool();
  const error = yield* Effect.catchTag(pool.run(effects.failUnlisted("a")), "Forgotten", Effect.succeed);
  for (const each of [error, ...yield* pool.run(tasks.echo([error]))]) {
    assertThrows(() => each.describe(), TypeError, "list that in the task set's 'classes'");
    assertEquals([Object.keys(each).sort(), yield* each.pipe(Effect.flip)], [["_tag", "key"], each]);
  }
});
