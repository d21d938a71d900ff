// The ways in which Redis is run: with TLS, behind a moving address, with Sentinels, and as a Cluster.
import { assert, assertEquals, assertInstanceOf } from "@std/assert";
import { Effect, Fiber, Redacted, Stream } from "effect";
import { InvalidConfig } from "@spindle/executor";
import { RedisUnavailable } from "@spindle/bullmq";
import { open, scenario, started, waitFor } from "./support/harness.ts";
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

const quickSync = ["--repl-diskless-sync-delay", "0"];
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
  assertEquals(yield* unreplicated.await, "kept");
  for (const n of [2, 3]) assertEquals(yield* client.run(tasks.echo(n)), n);
}, { extra: () => quickSync });

scenario("a running job that a failover loses is never said not to have run", function* (world) {
  const next = yield* another(), gate = world.file("gate");
  let primary = world.redis;
  const client = yield* world.client({ connection: (yield* relay(() => primary)).connection });
  yield* world.server();
  const future = yield* client.submit(tasks.awaitGate(gate));
  yield* started(gate);
  primary = next;
  yield* world.ask((admin) => admin.client("KILL", "TYPE", "normal"));
  const during = yield* future.cancel({ ifQueued: true });
  yield* waitFor("it is added again", () => next.admin.llen("spindle:work:wait"));
  const after = [yield* future.status, yield* future.cancel({ ifQueued: true })];
  yield* open(gate);
  assertEquals([during, ...after], [false, "running", false]);
});

for (const lost of ["its job", "only its bytes"]) {
  scenario(`a long result comes, though a failover loses ${lost} as the client reads it`, function* (world) {
    let fails = true;
    const { admin } = world.redis,
      { connection } = yield* relay(() => world.redis, (reply) => {
        if (!fails || reply.length < 20_000) return false;
        fails = false;
        admin.eval(
          "return redis.call('DEL', unpack(redis.call('KEYS', ARGV[1])))",
          0,
          lost === "its job" ? "spindle:work:[^i]*" : "*:result",
        );
        return true;
      });
    yield* world.server();
    assertEquals([(yield* (yield* world.client({ connection })).run(tasks.bytes(100_000))).length, fails], [
      100_000,
      false,
    ]);
  });
}

const password = "primary's", sentinelPassword = "sentinel's";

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

/** Three primaries. The test's own Redis is a replica of `home`, the one that has the queue. */
function* cluster(world) {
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
  return { connection, home, replaced: says(spare, ["INFO", "replication"], "role:master") };
}

scenario("1,000 tasks are answered by a Cluster of three, while the queue's node is replaced", function* (world) {
  const { connection, home, replaced } = yield* cluster(world);
  yield* world.spawn(2, { connection, lockDuration: 2000 });
  const client = yield* world.client({ connection });
  yield* answersAll(
    client,
    Effect.andThen(Effect.promise(home.kill), replaced),
  );
  yield* cancelsAndRepeats(world, client);
  const keys = yield* world.ask((admin) => admin.keys("*"));
  assert(keys.length > 0 && keys.every((key) => key.startsWith("spindle:{work}:")));
}, { extra: inCluster });

for (const signal of ["SIGKILL", "SIGSTOP"]) {
  scenario(`an idle server and a waiting client outlast ${signal} to their Cluster's node`, function* (world) {
    const { connection, home, replaced } = yield* cluster(world), options = { connection, connectionTimeout: 15_000 };
    yield* world.server(options);
    const client = yield* world.client(options);
    yield* client.run(tasks.echo());
    const future = yield* client.schedule(tasks.echo(1), "3 seconds");
    home.signal(signal);
    yield* replaced;
    assertEquals([yield* future.await, yield* client.run(tasks.echo(2))], [1, 2]);
  }, { extra: inCluster });
}
