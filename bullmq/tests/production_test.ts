// What production does to a queue: a full Redis, lost replies, changed series, and clients that fall behind.
import { assert, assertEquals, assertInstanceOf, assertStringIncludes } from "@std/assert";
import process from "node:process";
import { Effect, Layer, Stream } from "effect";
import { defineTasks, ThreadPool, WorkQueue } from "@spindle/executor";
import { RedisUnavailable } from "@spindle/bullmq";
import { open, scenario, started, waitFor } from "./support/harness.ts";
import { relay } from "./support/relay.ts";
import { notes, tasks } from "./support/tasks.ts";

scenario("a series' new period holds at once, also after a missed tick", function* (world) {
  const client = yield* world.client(), file = world.file("ran"), task = tasks.note({ file, text: "ran" });
  const daily = yield* client.scheduleAtFixedRate(task, { name: "tick", period: "1 day", initialDelay: "1 hour" });
  yield* client.scheduleAtFixedRate(task, { name: "tick", period: 200 });
  const missedAt = Date.now() + 1000;
  yield* waitFor("ticks have been missed", () => Date.now() > missedAt);
  yield* world.server();
  yield* started(file, 4);
  assert(["queued", "running"].includes(yield* daily.status));
});

scenario("a cancelled series does not run the tick that was due", function* (world) {
  const client = yield* world.client(), file = world.file("ran");
  const series = yield* client.scheduleAtFixedRate(tasks.note({ file, text: "ran" }), {
    name: "a:b",
    period: "1 hour",
  });
  assertEquals(yield* world.ask((admin) => admin.llen("spindle:work:wait")), 1);
  assert(yield* series.cancel());
  yield* world.server({}, Layer.provide(ThreadPool.layer({ coreSize: 1 }), WorkQueue.unbounded()));
  yield* client.run(tasks.echo());
  assertEquals(notes(file), []);
});

scenario("a job that has run, and waits for another attempt, is never said not to have", function* (world) {
  const client = yield* world.client(), file = world.file("ran");
  yield* world.server({ retryDelay: "1 hour" });
  yield* client.run(tasks.echo());
  const future = yield* client.submit(tasks.crashes({ file, times: 1 }), { queueTimeout: 2000, deadline: 2500 });
  yield* waitFor("it waits for its retry", () => world.redis.admin.zcard("spindle:work:delayed"));
  assertEquals([yield* future.status, yield* future.cancel({ ifQueued: true })], ["running", false]);
  const { _tag, phase } = yield* Effect.flip(future.await);
  assertEquals([_tag, phase], ["TaskTimedOut", "running"]);
});

scenario("a client that has missed thousands of endings catches up at once", function* (world) {
  const client = yield* world.client(), submit = (n) => client.submit(tasks.echo(n));
  const futures = yield* Effect.forEach(Array(9000).keys(), submit, { concurrency: 100 });
  yield* world.ask(async (admin) => {
    const ids = await admin.lrange("spindle:work:wait", 0, -1), endAll = admin.multi().del("spindle:work:wait");
    const { input } = JSON.parse(await admin.hget(`spindle:work:${ids[0]}`, "data"));
    for (const id of ids) {
      endAll.zadd("spindle:work:completed", 1, id);
      endAll.hset(`spindle:work:${id}`, "returnvalue", JSON.stringify({ version: 1, success: input }));
    }
    await endAll.exec();
  });
  // At 200 in each half second, this would take 22.
  yield* Effect.timeout(Effect.forEach(futures, (future) => future.await), "10 seconds");
});

scenario("a few bytes of sparse arrays take little of the server's memory", function* (world) {
  const client = yield* world.client(), input = Array.from({ length: 60 }, () => Object.assign([], { 30_000_000: 1 }));
  yield* world.server();
  const before = process.memoryUsage.rss(), back = yield* client.run(tasks.echo(input));
  assertEquals(back.map((it) => it.length), input.map((it) => it.length));
  assert(process.memoryUsage.rss() - before < 200e6);
});

scenario("a pool with no maxSize is refused, and a short queueTimeout warns of nothing", function* (world) {
  const endless = Layer.provide(ThreadPool.layer({ coreSize: 0, maxSize: Infinity }), WorkQueue.synchronous());
  assertStringIncludes((yield* Effect.flip(world.server({}, endless))).message, "'maxSize' must be finite");
  const client = yield* world.client(), warnings = [], note = (warning) => warnings.push(warning);
  process.on("warning", note);
  for (const queueTimeout of [0, 0.1, 1]) {
    assertEquals((yield* Effect.flip(client.run(tasks.echo(), { queueTimeout }))).phase, "queued");
  }
  process.off("warning", note);
  assertEquals(warnings, []);
});

scenario("clients that fill Redis are refused while it can still drain, and it does", function* (world) {
  yield* world.ask((admin) => admin.config("SET", "maxmemory", "20mb"));
  const clients = yield* Effect.forEach([1, 2, 3, 4], () => world.client()), input = new Uint8Array(20_000);
  const submitted = yield* Effect.forEach(
    Array(2000).keys(),
    (n) => Effect.result(clients[n % 4].submit(tasks.echo(input))),
    { concurrency: "unbounded" },
  );
  const futures = submitted.flatMap(({ success }) => success ?? []);
  assert(futures.length > 300 && futures.length < 2000, `${futures.length} were taken`);
  for (const { failure } of submitted.filter(({ failure }) => failure)) {
    assertInstanceOf(failure, RedisUnavailable);
    assertStringIncludes(failure.message, "so that servers can drain the queue");
  }
  // The results fill it to the brim, so that the server depends on removing them.
  yield* world.server({ keepFinished: 2000 });
  for (const future of futures) assertEquals((yield* future.await).length, input.length);
});

scenario("a server removes finished jobs from a Redis that is out of memory", function* (world) {
  yield* world.server({ keepFinished: 1000 });
  const client = yield* world.client(), { admin } = world.redis;
  yield* Effect.flip(client.run(defineTasks(import.meta, { stranger() {} }).stranger()));
  yield* world.ask(() => admin.config("SET", "maxmemory", "1"));
  const left = async () => await admin.zcard("spindle:work:failed") + await admin.xlen("spindle:work:events");
  yield* waitFor("the job and its events have gone", async () => await left() === 0);
});

scenario("a job whose reply is lost on its way to the server runs at once, and spends no attempt", function* (world) {
  const client = yield* world.client(), file = world.file("ran");
  let losses = 3;
  const { connection } = yield* relay(() => world.redis, (reply) => reply.includes("processedOn") && losses-- > 0);
  const futures = yield* Effect.forEach([1, 2, 3, 4], (text) => client.submit(tasks.note({ file, text })));
  yield* world.server({ connection, attempts: 1, lockDuration: "1 hour" });
  for (const future of futures) yield* future.await;
  assertEquals([losses < 0, notes(file).sort()], [true, ["1", "2", "3", "4"]]);
});

scenario("a break leaves alone the jobs that a server is running", function* (world) {
  const client = yield* world.client(), gate = world.file("gate");
  let losses = 0;
  const { connection } = yield* relay(() => world.redis, (reply) => reply.includes("processedOn") && losses-- > 0);
  yield* world.server({ connection, attempts: 1 });
  const running = yield* client.submit(tasks.gate(gate));
  yield* started(gate);
  losses = 1;
  assertEquals([yield* client.run(tasks.echo(1)), losses < 0], [1, true]);
  yield* open(gate);
  assertEquals([`${yield* running.await}`], notes(gate));
});

scenario("a client is sent its own results only, and its inbox empties", function* (world) {
  yield* world.server();
  const traffic = yield* relay(() => world.redis), busy = yield* world.client(), { admin } = world.redis;
  const bystander = yield* world.client({ connection: traffic.connection }), before = traffic.bytes;
  yield* Stream.runDrain(busy.map(Array(200).fill(100_000), tasks.bytes));
  yield* bystander.run(tasks.bytes(100_000));
  assert(traffic.bytes - before < 2 * 100_000, `It was sent ${traffic.bytes - before} bytes`);
  const inboxes = yield* world.ask(() => admin.keys("spindle:work:inbox:*"));
  assertEquals(inboxes.length, 2);
  for (const inbox of inboxes) {
    assert((yield* world.ask(() => admin.pttl(inbox))) > 0);
    yield* waitFor("it is empty", async () => await admin.xlen(inbox) === 0);
  }
});
