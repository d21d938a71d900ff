import { assert, assertEquals, assertInstanceOf, assertStringIncludes } from "@std/assert";
import { Cause, ConfigProvider, Effect, Stream } from "effect";
import { callback, defineActor, NotCloneable, share, TaskThrew, transfer } from "@spindle/executor";
import { scenario, waitFor } from "./support/harness.ts";
import { rich } from "./support/rich.ts";
import { notes, OutOfStock, Point, tasks } from "./support/tasks.ts";

scenario("values and errors arrive as they do between threads, and a failure is not retried", function* (world) {
  yield* world.server();
  const client = yield* world.client(), file = world.file("ran");
  for (const value of [rich(), undefined, null, 0, "", false]) {
    assertEquals(yield* client.run(tasks.echo(value)), value);
  }
  assertEquals(yield* client.run(tasks.bytes(100_000)), new Uint8Array(100_000).fill(7));

  const threw = yield* Effect.flip(client.run(tasks.throws(file)));
  assertInstanceOf(threw, TaskThrew);
  assertInstanceOf(threw.cause, RangeError);
  assertEquals([threw.message, threw.cause.code], ['Task "throws" threw RangeError: too far', 7]);
  assertStringIncludes(threw.cause.stack, "tasks.ts");
  assertEquals(notes(file), ["ran"]);

  const failed = yield* Effect.flip(client.run(tasks.fails("nail")));
  assertInstanceOf(failed, OutOfStock);
  assertEquals([failed.sku, failed.at], ["nail", new Point(1, 2)]);

  const { cause } = yield* Effect.exit(client.run(tasks.dies()));
  assert(Cause.hasDies(cause));
  assertInstanceOf(Cause.squash(cause), TypeError);
});

scenario("what cannot leave the process, or is too large, is NotCloneable in both directions", function* (world) {
  yield* world.server();
  const client = yield* world.client(), moved = new Uint8Array(4);
  for (
    const [task, message] of [
      [tasks.echo({ a: [new SharedArrayBuffer(4)] }), "input.a[0] holds a SharedArrayBuffer"],
      [tasks.echo({ blob: new Blob(["x"]) }), "input.blob holds a Blob"],
      [tasks.echo({ s: new ReadableStream() }), "input.s holds a ReadableStream"],
      [tasks.echo({ b: transfer(moved, [moved.buffer]) }), "input.b uses 'transfer'"],
      [tasks.echo(share([new SharedArrayBuffer(4)])), "input.value[0] holds a SharedArrayBuffer"],
      [tasks.echo({ f() {} }), "input.f is a function"],
      [tasks.echo({ f: callback(() => {}) }), "input.f is a callback"],
      [tasks.echo(new Uint8Array(2 ** 20)), "'maxBytes' is 1048576"],
      [tasks.shared(), "result.counts holds a SharedArrayBuffer"],
      [tasks.bytes(2 ** 20), "result takes"],
    ]
  ) {
    const error = yield* Effect.flip(client.run(task));
    assertInstanceOf(error, NotCloneable);
    assertStringIncludes(error.message, message);
  }
  assertEquals(moved.length, 4);
});

scenario("a call of an actor is refused", function* (world) {
  const client = yield* world.client(), Near = defineActor(import.meta, "Near", () => ({ ask: () => 1 }));
  const defect = yield* Effect.catchDefect(client.run(Near("key").ask()), Effect.succeed);
  assertStringIncludes(defect.message, "an actor stays in its thread");
});

scenario("an input is read when it is submitted", function* (world) {
  const client = yield* world.client(), input = [1];
  const future = yield* client.submit(tasks.echo(input));
  input.push(2);
  yield* world.server();
  assertEquals(yield* future.await, [1]);
});

scenario("a failure that nothing awaits is logged once, and one that is awaited is not", function* (world) {
  yield* world.server();
  yield* Effect.scoped(Effect.gen(function* () {
    const client = yield* world.client();
    yield* client.execute(tasks.fails("nail"));
    yield* waitFor("the server logs", () => world.logs.length > 0);
    const seen = yield* client.submit(tasks.fails("seen")), unseen = yield* client.submit(tasks.dies());
    for (const future of [seen, unseen]) {
      yield* waitFor("it fails", async () => await Effect.runPromise(future.status) === "failed");
    }
    yield* Effect.flip(seen.await);
  }));
  assertEquals(world.logs.length, 2);
  assertStringIncludes(world.logs[0], 'Task "fails" failed, and nothing awaited it OutOfStock');
  assertStringIncludes(world.logs[1], 'Task "dies" failed, and nothing awaited it TypeError: broken');
});

scenario("Config is the server's, and subtasks and a share work on its pool", function* (world) {
  const from = (side) =>
    Effect.provideService(ConfigProvider.ConfigProvider, ConfigProvider.fromUnknown({ SIDE: side }));
  yield* world.server().pipe(from("server"));
  const client = yield* world.client();
  assertEquals(yield* client.run(tasks.setting("SIDE")).pipe(from("client")), "server");
  assertEquals((yield* Effect.flip(client.run(tasks.setting("MISSING"))))._tag, "ConfigError");
  using numbers = share(Array.from({ length: 1000 }, (_, n) => n));
  assertEquals(yield* client.run(tasks.sum({ numbers, from: 0, to: 1000 })), 499_500);
  const [first, second] = yield* client.run(tasks.echo([numbers, numbers]));
  assert(first === second);
  assertEquals(first.value, numbers.value);
});

scenario("the submitter's span is the parent on the server, through each call", function* (world) {
  yield* world.spawn(1);
  const client = yield* world.client(), task = tasks.spanned();
  for (
    const call of [
      client.run(task),
      Effect.flatMap(client.submit(task), (future) => future.await),
      Effect.flatMap(client.schedule(task, 1), (future) => future.await),
      Effect.map(Stream.runCollect(client.map([1], () => task)), ([only]) => only),
    ]
  ) {
    const [{ traceId, spanId }, seen] = yield* Effect.withSpan(Effect.all([Effect.currentSpan, call]), "outer");
    assertEquals(seen, [traceId, spanId]);
  }
  assertEquals((yield* client.run(task))[1], undefined);
});
