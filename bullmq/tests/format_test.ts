/** The fixtures were written by the version in their names. Every later one must still open them. */
import { assertEquals, assertInstanceOf, assertStringIncludes } from "@std/assert";
import { Buffer } from "node:buffer";
import { Queue, Worker } from "bullmq";
import { Effect, Tracer } from "effect";
import { defineTasks, Executors, share, TaskThrew } from "@spindle/executor";
import { TaskCodec } from "@spindle/executor/remote";
import { readApart } from "../lib/apart.ts";
import { readResult } from "../lib/format.ts";
import { path, scenario, waitFor } from "./support/harness.ts";
import { coded, rich, shown } from "./support/rich.ts";
import { OutOfStock, Point, tasks } from "./support/tasks.ts";

const fixture = (name, version = 1) => JSON.parse(Deno.readTextFileSync(path(`../fixtures/${name}.v${version}.json`)));
const stranger = defineTasks(import.meta, { stranger: () => 1 });

const bullmq = (world, make) =>
  Effect.acquireRelease(
    Effect.sync(() => make({ connection: world.redis.admin, prefix: "spindle" })),
    (made) => Effect.promise(() => made.close()),
  );

scenario("a server runs a stored job of version 1", function* (world) {
  const queue = yield* bullmq(world, (options) => new Queue("work", options));
  const { id } = yield* Effect.promise(() => queue.add("echo", fixture("job")));
  yield* world.server();
  const result = yield* waitFor("it has run", async () => (await queue.getJob(id)).returnvalue);
  assertEquals(readResult(TaskCodec.of(tasks.echo()), result).value, rich());
});

scenario("a queue that release 0.1.0 left, with its jobs and series, runs unchanged", function* (world) {
  for (const command of fixture("queue")) yield* world.ask((admin) => admin.call(...command));
  const queue = yield* bullmq(world, (options) => new Queue("work", options)), client = yield* world.client();
  yield* world.server();
  const values = yield* waitFor("the jobs have run, and each series three times", async () => {
    const values = (await queue.getCompleted()).map((job) =>
      readResult(TaskCodec.of(tasks.echo()), job.returnvalue).value
    );
    return ["rate", "cron"].every((series) => values.filter((value) => value === series).length >= 3) && values;
  });
  assertEquals(new Set(values), new Set([new Point(1, 2), "unattended", "delayed", "rate", "cron"]));
  assertEquals((yield* client.series).toSorted(), ["a:rate", "cron"]);
  assertEquals([yield* client.unschedule("a:rate"), yield* client.unschedule("cron"), world.logs], [true, true, []]);
});

scenario("a share is stored under version 2, and a span needs no new version", function* (world) {
  const queue = yield* bullmq(world, (options) => new Queue("work", options)), client = yield* world.client();
  const parent = Tracer.externalSpan({ traceId: "trace", spanId: "span" });
  yield* Effect.forEach([share([1, 2]), 1], (input) => Effect.withParentSpan(client.submit(tasks.echo(input)), parent));
  const [shared, plain] = (yield* Effect.promise(() => queue.getWaiting())).map((job) => job.data);
  assertEquals([shared, plain.version, plain.span], [fixture("share", 2), 1, ["trace", "span", true]]);
  assertEquals(TaskCodec.of(tasks.echo()).loadTask(fixture("share", 2).input).input.value, [1, 2]);
});

scenario("a value is stored as release 0.1.0 stored it, unless it needs version 2", function* (world) {
  const queue = yield* bullmq(world, (options) => new Queue("work", options)), storeRedacted = true;
  const client = yield* world.client({ storeRedacted });
  yield* client.execute(tasks.echo(rich()));
  yield* world.server({ storeRedacted }, Executors.single());
  assertEquals(shown(yield* client.run(tasks.echo(coded()))), shown(coded()));
  const jobs = yield* Effect.promise(() => queue.getCompleted());
  const [first, second] = jobs.sort((a, b) => a.data.version - b.data.version);
  const value = { ...fixture("job").input, bytes: fixture("bytes") };
  assertEquals([first.data.version, first.data.input], [1, value]);
  assertEquals(first.returnvalue, { version: 1, success: value });
  assertEquals([second.data.version, second.returnvalue.version], [2, 2]);
});

scenario("a long result is kept apart under version 3, and leaves Redis with its job", function* (world) {
  yield* world.server({ keepFinished: 2000 });
  const client = yield* world.client(), { admin } = world.redis, codec = TaskCodec.of(tasks.echo());
  const future = yield* client.submit(tasks.echo(rich())), key = `spindle:work:${future.id}`;
  assertEquals(yield* future.await, rich());
  assertEquals(JSON.parse(yield* world.ask(() => admin.hget(key, "returnvalue"))), { version: 3, apart: true });
  const stored = Buffer.from(Deno.readFileSync(path("../fixtures/apart.v3.bin")));
  assertEquals(yield* world.ask(() => admin.getBuffer(`${key}:result`)), stored);
  assertEquals(readApart(codec, stored).value, rich());
  assertStringIncludes(String(readApart(codec, stored.subarray(0, -1)).cause), "cut short");
  assertStringIncludes(String(readApart(codec, stored.subarray(1)).cause), "does not start with JSON");
  yield* waitFor("both have gone", async () => await admin.exists(key, `${key}:result`) === 0);
});

scenario("a stored job and result of version 2 open", function* (world) {
  const queue = yield* bullmq(world, (options) => new Queue("work", options));
  const { id } = yield* Effect.promise(() => queue.add("echo", fixture("job", 2)));
  yield* world.server({ storeRedacted: true });
  const result = yield* waitFor("it has run", async () => (await queue.getJob(id)).returnvalue);
  for (const stored of [result, fixture("result", 2)]) {
    assertEquals(shown(readResult(TaskCodec.of(tasks.echo()), stored).value), shown(coded()));
  }
});

scenario("hidden fields and very deep values are stored under version 4", function* (world) {
  const queue = yield* bullmq(world, (options) => new Queue("work", options)), client = yield* world.client();
  const point = Object.defineProperty(new Point(1, 2), "unit", { value: "cm" });
  const nest = (depth) => Array.from({ length: depth }).reduce((inner) => [inner], 0);
  yield* Effect.forEach([[point, nest(1001)], point, nest(1001), nest(1000)], (it) => client.submit(tasks.echo(it)));
  const jobs = (yield* Effect.promise(() => queue.getWaiting())).map((job) => job.data);
  assertEquals([jobs[0], jobs.map(({ version }) => version)], [fixture("job", 4), [4, 4, 4, 1]]);
  const { id } = yield* Effect.promise(() => queue.add("echo", fixture("job", 4)));
  yield* world.server();
  const result = yield* waitFor("it has run", async () => (await queue.getJob(id)).returnvalue);
  const [back, deep] = readResult(TaskCodec.of(tasks.echo()), result).value;
  assertEquals([result.version, back, back.unit, JSON.stringify(deep).length], [4, point, "cm", 2003]);
});

scenario("a client opens stored results of version 1, and refuses those that it cannot read", function* (world) {
  const { success, failure, threw } = fixture("results");
  const results = [success, failure, threw, { ...success, version: 5 }, "text", {
    version: 1,
    success: { bytes: "/w==" },
  }];
  yield* bullmq(world, (options) => new Worker("work", () => Promise.resolve(results.shift()), options));
  const client = yield* world.client(), next = client.run(tasks.echo());
  assertEquals(yield* next, rich());
  const failed = yield* Effect.flip(next);
  assertInstanceOf(failed, OutOfStock);
  assertEquals(failed.at, new Point(1, 2));
  const thrown = yield* Effect.flip(next);
  assertInstanceOf(thrown, TaskThrew);
  assertInstanceOf(thrown.cause, RangeError);
  assertEquals((yield* Effect.flip(next)).reason, "unknownVersion");
  assertEquals((yield* Effect.flip(next)).reason, "malformed");
  assertStringIncludes((yield* Effect.flip(next)).message, "unknown tag 255");
});

scenario("a job that a server cannot read fails alone, at its first attempt", function* (world) {
  const client = yield* world.client(), job = fixture("job"), cases = [];
  for (
    const [data, reason, message, field = "data"] of [
      [
        JSON.stringify({ ...job, version: 3 }),
        "unknownVersion",
        "has version 3, which this server does not know",
      ],
      ["{not json", "malformed", "not a JSON object"],
      ["{not json", "malformed", "'opts' or 'progress'", "opts"],
      ["null", "malformed", "'opts' or 'progress'", "opts"],
      ["{not json", "malformed", "'opts' or 'progress'", "progress"],
      [JSON.stringify({ ...job, span: [1] }), "malformed", "'span'"],
      ["[]", "malformed", "not a JSON object"],
      [JSON.stringify({ version: 1 }), "malformed", "names no task"],
      [JSON.stringify({ ...job, timeout: "soon" }), "malformed", "'timeout'"],
      [JSON.stringify({ ...job, input: undefined }), "malformed", "no base64 text"],
      [JSON.stringify({ ...job, input: { bytes: job.input.bytes.slice(0, 40) } }), "malformed", "cut short"],
      [JSON.stringify({ ...job, input: { bytes: "AAAA!AAA" } }), "malformed", "not base64"],
      [JSON.stringify({ ...job, task: "constructor" }), "unknownTask", '"constructor"'],
      [JSON.stringify({ ...job, task: import.meta.url }), "unknownTask", "not among the 'tasks'"],
    ]
  ) {
    const future = yield* client.submit(tasks.echo());
    const key = `spindle:work:${yield* world.ask((admin) => admin.lindex("spindle:work:wait", 0))}`;
    yield* world.ask((admin) => admin.hset(key, field, data));
    cases.push({ future, key, reason, message });
  }
  yield* world.server();
  for (const { future, key, reason, message } of cases) {
    const error = yield* Effect.flip(future.await);
    assertEquals([error._tag, error.reason], ["JobFailed", reason]);
    assertStringIncludes(error.message, message);
    assertEquals(yield* world.ask((admin) => admin.hget(key, "ats")), "1");
  }
  assertEquals((yield* Effect.flip(client.run(stranger.stranger()))).reason, "unknownTask");
  assertEquals(yield* client.run(tasks.echo("still serving")), "still serving");
});

Deno.test("users get the tested BullMQ and ioredis, whose private keys and fields this package knows", () => {
  const [{ imports }, { specifiers }] = ["json", "lock"].map((kind) =>
    JSON.parse(Deno.readTextFileSync(path(`../../deno.${kind}`)))
  );
  for (const name of ["bullmq", "ioredis"]) {
    assertEquals(imports[name], `npm:${name}@${specifiers[imports[name]].split("_")[0]}`);
  }
});
