// The ways in which Redis is run: with TLS, behind a moving address, with Sentinels, and as a Cluster.
import { assert, assertEquals, assertInstanceOf } from "@std/assert";
import { Effect, Fiber, Redacted, Stream } from "effect";
import { InvalidConfig } from "@spindle/executor";
import { RedisUnavailable } from "@spindle/bullmq";
import { scenario, started, waitFor } from "./support/harness.ts";
import { freePort, startRedis } from "./support/redis.ts";
import { relay } from "./support/relay.ts";
import { tasks } from "./support/tasks.ts";

const host = "127.0.0.1", tlsPort = freePort(), numbers = Array.from({ length: 1000 }, (_, n) => n);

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

const another = (options) =>
  Effect.acquireRelease(Effect.promise(() => startRedis(options)), (it) => Effect.promise(it[Symbol.asyncDispose]));

/** Runs 1,000 tasks, and `upset` once 200 have been answered. The last are submitted after it. */
const answersAll = (client, upset) =>
  Effect.gen(function* () {
    const answers = [], upsets = [], done = Effect.suspend(() => Fiber.join(upsets[0]));
    const inputs = Stream.concat(
      Stream.fromIterable(numbers.slice(0, 900)),
      Stream.unwrap(Effect.as(done, Stream.fromIterable(numbers.slice(900)))),
    );
    yield* Stream.runForEach(client.map(inputs, tasks.where), ({ n }) =>
      Effect.gen(function* () {
        if (answers.push(n) === 200) upsets.push(yield* Effect.forkScoped(upset, { startImmediately: true }));
      }));
    assertEquals(answers, numbers);
  });

/** A running job is interrupted, and a series ticks. */
const cancelsAndRepeats = (world, client) =>
  Effect.gen(function* () {
    const file = world.file("ran"),
      ticks = world.file("ticks"),
      future = yield* client.submit(tasks.untilInterrupted(file));
    yield* started(file);
    assert(yield* future.cancel());
    yield* started(file, 2);
    const series = yield* client.scheduleAtFixedRate(tasks.note({ file: ticks, text: "" }), {
      name: "{a}",
      period: 50,
    });
    yield* started(ticks, 2);
    assertEquals([yield* client.series, yield* series.cancel()], [["{a}"], true]);
  });

scenario("TLS works with a client certificate, and without one is a typed error", function* (world) {
  const [ca, cert, key] = ["ca.crt", "client.crt", "client.key"].map((name) => Deno.readTextFileSync(world.file(name)));
  const over = (tls) => ({ connection: { host, port: tlsPort, tls }, connectionTimeout: 1000 });
  yield* world.server(over({ ca, cert, key }));
  assertEquals(yield* (yield* world.client(over({ ca, cert, key }))).run(tasks.echo(1)), 1);
  for (const make of [world.client, world.server]) {
    for (const tls of [{ ca }, true]) {
      assertInstanceOf(yield* Effect.flip(Effect.scoped(make(over(tls)))), RedisUnavailable);
    }
    const endpoints = [{ host, port: tlsPort }];
    for (
      const connection of [{ cluster: endpoints, tls: { ca } }, {
        sentinels: endpoints,
        name: "main",
        sentinelTLS: { ca },
      }]
    ) {
      assertInstanceOf(
        yield* Effect.flip(Effect.scoped(make({ connection, connectionTimeout: 1000 }))),
        RedisUnavailable,
      );
    }
    assertInstanceOf(yield* Effect.flip(make(over({ ca, cert: "client.crt", key: "client.key" }))), InvalidConfig);
  }
}, { extra: withTls });

scenario("after a failover both sides follow the address, and a job that it lost is added again", function* (world) {
  const next = yield* another();
  let primary = world.redis;
  const { connection } = yield* relay(() => primary), client = yield* world.client({ connection });
  yield* world.server({ connection });
  assertEquals(yield* client.run(tasks.echo(1)), 1);
  const unreplicated = yield* client.schedule(tasks.echo("kept"), 500);
  primary = next;
  yield* world.ask((admin) => admin.replicaof(host, next.port));
  for (const n of [2, 3]) assertEquals(yield* client.run(tasks.echo(n)), n);
  assertEquals(yield* unreplicated.await, "kept");
});

const password = "primary's", sentinelPassword = "sentinel's", quickSync = ["--repl-diskless-sync-delay", "0"];

for (const upset of ["is killed", "is told to hand over"]) {
  scenario(`1,000 tasks are answered when a primary that Sentinel watches ${upset}`, function* (world) {
    const replica = yield* another({
      password,
      extra: () => ["--replicaof", host, `${world.redis.port}`, "--masterauth", password],
    });
    yield* waitFor("it replicates", async () => (await replica.admin.info("replication")).includes("link_status:up"));
    const watch = [
      `monitor main ${host} ${world.redis.port} 1`,
      `auth-pass main "${password}"`,
      "down-after-milliseconds main 1000",
    ];
    const sentinel = yield* another({ password: sentinelPassword, sentinel: watch });
    yield* waitFor(
      "it is known",
      async () => (await sentinel.admin.sentinel("REPLICAS", "main")).flat().includes("ok"),
    );
    const sentinels = [{ host, port: freePort() }, { host, port: sentinel.port }];
    const connection = { sentinels, name: "main", password, sentinelPassword };
    yield* world.spawn(2, { connection, lockDuration: 2000 });
    const client = yield* world.client({
      connection: { ...connection, sentinelPassword: Redacted.make(sentinelPassword) },
    });
    yield* answersAll(
      client,
      Effect.andThen(
        Effect.promise(() => upset === "is killed" ? world.redis.kill() : sentinel.admin.sentinel("FAILOVER", "main")),
        waitFor(
          "the replica is the primary",
          async () => (await sentinel.admin.sentinel("MASTER", "main")).includes(`${replica.port}`),
        ),
      ),
    );
    yield* cancelsAndRepeats(world, client);
    assert(yield* Effect.promise(() => replica.admin.exists("spindle:work:completed")));
  }, { password, extra: () => [...quickSync, "--masterauth", password] });
}

const inCluster =
  () => ["--cluster-enabled", "yes", "--cluster-port", `${freePort()}`, "--cluster-node-timeout", "1000", ...quickSync];

scenario("1,000 tasks are answered by a Cluster of three, while the queue's node is replaced", function* (world) {
  const spare = world.redis, nodes = yield* Effect.forEach([1, 2, 3], () => another({ extra: inCluster }));
  const ask = (node, ...command) => Effect.promise(() => node.admin.cluster(...command));
  const says = (node, command, text) => waitFor(text, async () => (await node.admin.call(...command)).includes(text));
  for (const [i, node] of nodes.entries()) {
    yield* ask(node, "ADDSLOTSRANGE", i * 5462, Math.min(i * 5462 + 5461, 16383));
    yield* ask(node, "SET-CONFIG-EPOCH", i + 1);
  }
  for (const node of nodes) {
    const [, bus] = yield* Effect.promise(() => node.admin.config("GET", "cluster-port"));
    yield* ask(spare, "MEET", host, node.port, bus);
  }
  for (const node of [spare, ...nodes]) yield* says(node, ["CLUSTER", "INFO"], "cluster_state:ok");
  const home = nodes[Math.floor((yield* ask(spare, "KEYSLOT", "work")) / 5462)], homeId = yield* ask(home, "MYID");
  yield* ask(spare, "REPLICATE", homeId);
  yield* says(spare, ["INFO", "replication"], "link_status:up");
  for (const node of nodes) yield* says(node, ["CLUSTER", "NODES"], `slave ${homeId}`);

  const connection = { cluster: nodes.filter((node) => node !== home).map(({ port }) => ({ host, port })) };
  yield* world.spawn(2, { connection, lockDuration: 2000 });
  const client = yield* world.client({ connection });
  yield* answersAll(
    client,
    Effect.andThen(Effect.promise(home.kill), says(spare, ["INFO", "replication"], "role:master")),
  );
  yield* cancelsAndRepeats(world, client);
  const keys = yield* world.ask((admin) => admin.keys("*"));
  assert(keys.length > 0 && keys.every((key) => key.startsWith("spindle:{work}:")));
}, { extra: inCluster });
