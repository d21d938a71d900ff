// What production does to a queue: TLS, failovers, changed series, and clients that fall behind.
import { assert, assertEquals, assertInstanceOf, assertStringIncludes } from "@std/assert";
import { connect, createServer } from "node:net";
import process from "node:process";
import { Effect, Layer } from "effect";
import { InvalidConfig, ThreadPool, WorkQueue } from "@spindle/executor";
import { RedisUnavailable } from "@spindle/bullmq";
import { scenario, started, waitFor } from "./support/harness.ts";
import { freePort, startRedis } from "./support/redis.ts";
import { notes, tasks } from "./support/tasks.ts";

const host = "127.0.0.1", tlsPort = freePort();

/** Makes an authority, and with it a certificate for each side. Gives Redis's arguments. */
async function withTls(dir) {
  const make = async (name, ...args) => {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", `${name}.key`];
    const { success, stderr } = await new Deno.Command("openssl", {
      args: ["req", "-x509", ...key, "-subj", `/CN=${name}`, "-out", `${name}.crt`, ...args],
      cwd: dir,
    }).output();
    assert(success, new TextDecoder().decode(stderr));
  };
  const signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"];
  await make("ca");
  await make("server", ...signed, "-addext", `subjectAltName=IP:${host}`);
  await make("client", ...signed);
  const files = { "ca-cert": "ca.crt", cert: "server.crt", key: "server.key" };
  return [
    "--tls-port",
    `${tlsPort}`,
    ...Object.entries(files).flatMap(([it, file]) => [`--tls-${it}-file`, `${dir}/${file}`]),
  ];
}

scenario("TLS works with a client certificate, and without one is a typed error", function* (world) {
  const [ca, cert, key] = ["ca.crt", "client.crt", "client.key"].map((name) => Deno.readTextFileSync(world.file(name)));
  const over = (tls) => ({ connection: { host, port: tlsPort, tls }, connectionTimeout: 1000 });
  yield* world.server(over({ ca, cert, key }));
  assertEquals(yield* (yield* world.client(over({ ca, cert, key }))).run(tasks.echo(1)), 1);
  for (const make of [world.client, world.server]) {
    for (const tls of [{ ca }, true]) {
      assertInstanceOf(yield* Effect.flip(Effect.scoped(make(over(tls)))), RedisUnavailable);
    }
    assertInstanceOf(yield* Effect.flip(make(over({ ca, cert: "client.crt", key: "client.key" }))), InvalidConfig);
  }
}, { extra: withTls });

scenario("after a failover, clients and servers follow the address to the new primary", function* (world) {
  const next = yield* Effect.acquireRelease(
    Effect.promise(() => startRedis()),
    (it) => Effect.promise(it[Symbol.asyncDispose]),
  );
  let primary = world.redis;
  const address = createServer((socket) => {
    const upstream = connect(primary.port, host);
    for (const [from, to] of [[socket, upstream], [upstream, socket]]) {
      from.on("error", () => {}).on("close", () => to.destroy()).pipe(to);
    }
  });
  yield* Effect.acquireRelease(
    Effect.callback((resume) => void address.listen(0, host, () => resume(Effect.void))),
    () => Effect.sync(() => address.close()),
  );
  const connection = { host, port: address.address().port }, client = yield* world.client({ connection });
  yield* world.server({ connection });
  assertEquals(yield* client.run(tasks.echo(1)), 1);
  primary = next;
  yield* world.ask((admin) => admin.replicaof(host, next.port));
  for (const n of [2, 3]) assertEquals(yield* client.run(tasks.echo(n)), n);
});

scenario("a series' new period holds at once, also after a missed tick", function* (world) {
  const client = yield* world.client(), file = world.file("ran"), task = tasks.note({ file, text: "ran" });
  const daily = yield* client.scheduleAtFixedRate(task, { name: "tick", period: "1 day", initialDelay: "1 hour" });
  yield* client.scheduleAtFixedRate(task, { name: "tick", period: 200 });
  const missedAt = Date.now() + 1000;
  yield* waitFor("ticks have been missed", () => Date.now() > missedAt);
  yield* world.server();
  yield* started(file, 4);
  assertEquals(yield* daily.status, "queued");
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
  assertEquals([yield* future.status, yield* future.cancel()], ["running", false]);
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
