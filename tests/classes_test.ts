// Instances of users' and libraries' classes: codecs, plain instances, thrown errors, and the remedy in each refusal.
import { assert, assertEquals, assertInstanceOf, assertStringIncludes, assertThrows } from "@std/assert";
import { Effect, Redacted, Stream } from "effect";
import { codec, defineTasks, NotCloneable, type Task, TaskCancelled, TaskThrew, transfer } from "@spindle/executor";
import { effects } from "./support/effect_tasks.ts";
import { defectOf, failsWith, occupy, runQueued, test, testPaths, wait } from "./support/harness.ts";
import { register } from "./support/register.ts";
import { makeScheduler } from "./support/scheduling.ts";
import { tasks } from "./support/tasks.ts";
import {
  bare,
  coding,
  codingAll,
  Counter,
  Declined,
  Euros,
  Expired,
  Fragile,
  listing,
  Money,
  Open,
  plain,
  THROWERS,
  WithCallback,
} from "./support/value_tasks.ts";

testPaths("a codec carries a class that its fields do not describe", function* ({ board, makePool }) {
  const price = new Money(5), pool = yield* makePool();
  const [back, again] = yield* runQueued(pool, board, coding.coded([price, price]));
  assertInstanceOf(back, Money);
  assertEquals([back.cents, again === back], [5, true]);
});

test("an input that its codec cannot rebuild is listed and handed back with the rest", function* (kit) {
  const { pool, scheduler } = yield* makeScheduler(kit);
  const submitted = [coding.coded(1), coding.coded(new Fragile("decode")), coding.coded(3)];
  yield* occupy(pool, kit.board, 0);
  const futures = [
    ...yield* Effect.forEach(submitted, (task) => pool.submit(task)),
    ...yield* Effect.forEach(submitted, (task) => scheduler.schedule(task, "1 hour")),
  ];
  for (const listed of [pool.queued, scheduler.shutdownNow, pool.shutdownNow]) {
    const [first, broken, last] = yield* listed;
    assertEquals([first.input, broken.name, last.input], [1, "coded", 3]);
    assertThrows(() => broken.input, RangeError, "no way in");
    assertStringIncludes((yield* failsWith((yield* kit.makePool()).run(broken), NotCloneable)).message, "no way in");
  }
  for (const future of futures) yield* failsWith(future.await, TaskCancelled);
});

test("such an input cannot be repeated if it uses transfer", function* (kit) {
  const { pool, scheduler } = yield* makeScheduler(kit), buffer = new ArrayBuffer(8);
  yield* occupy(pool, kit.board, 0);
  yield* pool.submit(coding.coded(transfer([new Fragile("decode"), buffer], [buffer])));
  const [task] = yield* pool.queued;
  const { message } = yield* failsWith(scheduler.scheduleAtFixedRate(task, { period: "1 hour" }), NotCloneable);
  assertStringIncludes(message, "Cannot repeat");
  yield* pool.shutdownNow; // The thread is still occupied.
});

test("a scheduled input that its codec cannot rebuild fails as any other, with a hook too", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit, { afterExecute: () => Effect.void });
  const future = yield* scheduler.schedule(coding.coded(new Fragile("decode")), 0);
  assertStringIncludes((yield* failsWith(future.await, NotCloneable)).message, "no way in");
});

test("a codec that throws fails its task, with that cause", function* ({ makePool }) {
  const pool = yield* makePool();
  for (const [breaks, reason] of [["encode", "no way out"], ["decode", "no way in"]] as const) {
    for (const task of [coding.coded([new Fragile(breaks)]), coding.makeFragile(breaks)]) {
      const { cause, message } = yield* failsWith(pool.run(task), NotCloneable);
      assertInstanceOf(cause, RangeError);
      assertEquals([cause.message, message.includes(reason)], [reason, true]);
    }
  }
});

register("two codecs for one class are refused, as are options of the wrong kind", () => {
  const make = () => codec(Money, ({ cents }) => cents, (cents) => new Money(cents));
  const define = (options: object) => () => defineTasks(import.meta, {}, options);
  assertThrows(define({ codecs: [make(), make()] }), TypeError, "Money");
  assertThrows(define({ codecs: [Money] }), TypeError, "results of 'codec'");
  assertThrows(define({ instances: "loose" }), TypeError, `"refuse" or "plain"`);
  assertThrows(() => codec(Money, undefined as never, () => new Money(0)), TypeError, "a function that encodes");
});

test("plain instances keep their data and cycles, and drop their code", function* ({ makePool }) {
  const pool = yield* makePool(), node = Object.assign(new WithCallback(), { [Symbol("id")]: 1, open: new Open(2) });
  const back = yield* pool.run(plain.plain(Object.assign(node, { self: node })));
  assertEquals([Reflect.ownKeys(back), back.open, back.self === back], [["size", "open", "self"], { size: 2 }, true]);
  for (
    const value of [
      new Response(),
      new WeakMap(),
      globalThis.Deno ? new Deno.Command("true") : new Request("data:,"),
      new (class extends EventTarget {})(),
    ]
  ) {
    yield* failsWith(pool.run(plain.plain({ value })), NotCloneable);
  }
});

testPaths("what a handler throws always arrives as thrown", function* ({ board, makePool }) {
  const pool = yield* makePool();
  const thrown = (task: Task) => Effect.map(failsWith(runQueued(pool, board, task), TaskThrew), (it) => it.cause);
  for (const name of ["path", "buffer"] as const) {
    const local = assertThrows(THROWERS[name]), error = yield* thrown(bare.raise(name));
    assertInstanceOf(error, name === "path" ? TypeError : RangeError);
    assertEquals([error.code, error.message], [local.code, local.message]);
  }
  const error = yield* thrown(bare.raise("cluttered"));
  assertStringIncludes(error.stack, "value_tasks.ts");
  assertEquals({ ...error, self: error.self === error, cause: error.cause }, {
    code: "E_CLUTTER",
    retry: "[function retry]",
    at: { size: 3 },
    watcher: "[WithCallback size: 1]",
    nested: { kept: [1], socket: "[AbortController]" },
    "Symbol(hint)": 1,
    self: true,
    cause: "[Response]",
  });
  assertEquals(yield* thrown(bare.raiseFunction()), "[function oops]");
});

test("even if a codec cannot rebuild a part of it, or its getters have no end", function* ({ makePool }) {
  const pool = yield* makePool(), { cause } = yield* failsWith(pool.run(coding.raiseWithCoded()), TaskThrew);
  assertEquals([cause.message, cause.kept.cents, cause.heir, cause.broken], ["unpaid", 1, "[Euros]", "[Fragile]"]);
  const copying = (yield* failsWith(pool.run(bare.raise("copying")), TaskThrew)).cause;
  assertEquals([copying.message, copying.forLogs.withoutSecrets.message], ["original", "copy"]);
});

test("an error keeps a class that is listed or has a codec, or is refused", function* ({ makePool }) {
  const pool = yield* makePool();
  assertInstanceOf(yield* pool.run(listing.listed(new Expired("late"))), Expired);
  assertEquals((yield* pool.run(coding.coded(new Declined(5)))).code(), 5);
  yield* failsWith(pool.run(coding.coded(new (class Heir extends Declined {})(5))), NotCloneable);
});

test("so does a defect, but a typed failure arrives whole or not at all", function* ({ makePool }) {
  const pool = yield* makePool();
  assertEquals(yield* defectOf(pool.run(effects.dieUncloneable())), { code: 1, retry: "[function retry]" });
  yield* failsWith(pool.run(effects.failUncloneable()), NotCloneable);
});

test("each refusal's remedy works", function* ({ makePool }) {
  const pool = yield* makePool(), [open, price, odd] = [new Open(1), new Money(2), new WithCallback()];
  const nameless = new (class {
      size = 3;
    })(),
    heir = Object.assign(Object.create({ inherited: 1 }), { size: 4 });
  const namesake = new (class Open {
    size = 5;
  })();
  const bytes = new Uint8Array(2), noted = Object.assign(new URL("https://example.com/"), { note: 1 });
  const { port1, port2 } = new MessageChannel();
  yield* Effect.addFinalizer(() => Effect.sync(() => port1.close()));
  const cyclic: Array<unknown> = [], response = new Response("text");
  cyclic.push(new Money(cyclic as never));
  const buffer = new ArrayBuffer(8, { maxByteLength: 8 }), outOfBounds = new Uint8Array(buffer, 4, 4);
  buffer.resize(2);
  const same = (value: unknown) => value, cents = (money: Money) => [money.constructor, money.cents];
  const PLAIN = `set 'instances: "plain"'`, CODEC = "add a 'codec' for its class";

  // deno-lint-ignore no-explicit-any
  const cases: Array<[refused: Task, remedy: string, followed: Task, look: (result: any) => unknown, found: unknown]> =
    [
      [bare.echo(open), "list the class in the task set's 'classes'", listing.listed(open), same, open],
      [bare.echo(open), PLAIN, plain.plain(open), same, { size: 1 }],
      [bare.echo(price), CODEC, coding.coded(price), cents, [Money, 2]],
      [listing.listed(price), "from 'classes' to 'codecs'", coding.coded(price), cents, [Money, 2]],
      [coding.coded(new Euros(3)), "add a codec for that class", codingAll.allCoded(new Euros(3)), cents, [Euros, 3]],
      [bare.echo(odd), CODEC, coding.coded(odd), (it) => typeof it.onChange, "function"],
      [bare.echo(odd), PLAIN, plain.plain(odd), same, { size: 1 }],
      [bare.echo(nameless), PLAIN, plain.plain(nameless), same, { size: 3 }],
      [bare.echo(heir), PLAIN, plain.plain(heir), same, { size: 4 }],
      [listing.listed(namesake), PLAIN, plain.plain(namesake), same, { size: 5 }],
      [bare.echo(response), "as plain data", bare.echo({ status: response.status }), same, { status: 200 }],
      [bare.echo([Promise.resolve(1)]), "await it first", bare.echo([yield* wait(Promise.resolve(1))]), same, [1]],
      [bare.echo([1].values()), "collect it into an array", bare.echo([...[1].values()]), same, [1]],
      [
        bare.echo(Stream.make(1)),
        "collect it into an array",
        bare.echo(yield* Stream.runCollect(Stream.make(1))),
        same,
        [1],
      ],
      [
        bare.echo(port1),
        "move it with 'transfer'",
        tasks.classOf(transfer(port2, [port2])),
        same,
        "MessagePort",
      ],
      [bare.echo({ [Symbol("id")]: 1 }), "use a string key", bare.echo({ id: 1 }), same, { id: 1 }],
      [
        bare.echo(transfer({}, [bytes as never])),
        "the view's 'buffer'",
        bare.echo(transfer(bytes, [bytes.buffer])),
        (it) => it.length,
        2,
      ],
      [
        bare.echo(noted),
        "send that beside it",
        bare.echo([new URL(noted), noted.note]),
        String,
        "https://example.com/,1",
      ],
      [bare.echo(outOfBounds), "make the view anew", bare.echo(new Uint8Array(buffer)), (it) => it.length, 2],
      [coding.coded(cyclic[0]), "leave the cycle out", coding.coded(new Money([] as never)), cents, [Money, []]],
      [bare.echo(Redacted.make(open)), "redact plain data", bare.echo(Redacted.make({ ...open })), Redacted.value, {
        size: 1,
      }],
    ];
  for (const [refused, remedy, followed, look, found] of cases) {
    assertStringIncludes((yield* failsWith(pool.run(refused), NotCloneable)).message, remedy);
    assertEquals(look(yield* pool.run(followed)), found, remedy);
  }
  assertStringIncludes((yield* failsWith(pool.run(bare.count(2) as never), NotCloneable)).message, "with 'stream'");
  assertEquals(yield* Stream.runCollect(pool.stream(bare.count(2))), [0, 1]);

  // Advice to list a class is given only where that works.
  for (const value of [price, odd, nameless, heir, response, new WeakRef(open)]) {
    assert(!(yield* failsWith(pool.run(bare.echo(value)), NotCloneable)).message.includes("list the class"));
  }
});

test("a listed class keeps the fields that are not enumerable, whatever its source looks like", function* (kit) {
  const pool = yield* kit.makePool(), back = yield* pool.run(listing.listed(new Counter()));
  assertEquals([Object.keys(back), back.hidden, back.isSelector("a")], [["shown"], [7], true]);
  const marked = Object.defineProperty(new Counter(), Symbol("id"), { value: 1 });
  assertStringIncludes((yield* failsWith(pool.run(listing.listed(marked)), NotCloneable)).message, "Symbol(id)");
});
