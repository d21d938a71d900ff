import { assert, assertEquals, assertInstanceOf, assertStringIncludes } from "@std/assert";
import { Cause, Effect, Redacted, Stream } from "effect";
import { defineTasks, InvalidConfig } from "@spindle/executor";
import { RedisUnavailable } from "@spindle/bullmq";
import { deno, open, path, scenario, started, waitFor } from "./support/harness.ts";
import { freePort } from "./support/redis.ts";
import { notes, tasks } from "./support/tasks.ts";

const password = "hunter2 @:/#%", connectionTimeout = 500;
const rival = defineTasks(import.meta, { echo: () => 1 });

function assertSafe(error, type, message) {
  assertInstanceOf(error, type);
  assertStringIncludes(error.message, message);
  assert(!Deno.inspect([error, { ...error }, error.cause], { depth: 9, showHidden: true }).includes("hunter2"));
}

scenario("a password works in each form, and no error shows it", function* (world) {
  const { port, url } = world.redis, host = "127.0.0.1";
  yield* world.server({ connection: Redacted.make(`${url}/2`) });
  const client = yield* world.client({ connection: { host, port, db: 2, password: Redacted.make(password) } });
  assertEquals(yield* client.run(tasks.echo(1)), 1);
  for (const make of [world.client, world.server]) {
    for (
      const [connection, type, message] of [
        [`redis://:hunter2@${host}:${port}`, RedisUnavailable, "WRONGPASS"],
        [`redis://${host}:${port}`, RedisUnavailable, "NOAUTH"],
        [`${url}/99`, RedisUnavailable, "out of range"],
        [`redis://:hunter2@${host}:${freePort()}`, RedisUnavailable, "ECONNREFUSED"],
        [`redis://:${password}@${host}:${port}`, InvalidConfig, "percent-encoded"],
        [`http://:hunter2@${host}:${port}`, InvalidConfig, "be a URL such as"],
        [{ host: url, port }, InvalidConfig, "host name"],
        [{ host, port: 0, password }, InvalidConfig, "port"],
        [{ host, cluster: [{ host }], password }, InvalidConfig, "one of 'host', 'sentinels' and 'cluster'"],
        [{ cluster: [], password }, InvalidConfig, "one or more { host, port } as 'cluster'"],
        [{ cluster: [url] }, InvalidConfig, "host name"],
        [{ cluster: [{ host }], db: 1 }, InvalidConfig, "no option 'db'"],
        [{ cluster: [{ host, port }], password }, RedisUnavailable, "cluster support disabled"],
        [{ cluster: [{ host, port: freePort() }], password }, RedisUnavailable, "Cluster 127.0.0.1"],
        [{ sentinels: [{ host }], sentinelPassword: password }, InvalidConfig, "the primary's 'name'"],
        [{ sentinels: [{ host, port: freePort() }], name: "main" }, RedisUnavailable, "sentinels are unreachable"],
        [undefined, InvalidConfig, "be a Redis URL"],
      ]
    ) assertSafe(yield* Effect.flip(Effect.scoped(make({ connection, connectionTimeout }))), type, message);
  }
}, { password });

scenario("when Redis goes, every wait ends in a typed error, and when it returns all works again", function* (world) {
  const client = yield* world.client({ connectionTimeout }), file = world.file("ran");
  const futures = yield* Effect.forEach(Array(1000).keys(), () => client.schedule(tasks.echo(), "1 hour"));
  yield* world.server({ connectionTimeout });
  yield* Effect.promise(world.redis.kill);
  yield* waitFor("reconnecting has failed", () => world.logs.join().includes("ECONNREFUSED"));
  const task = tasks.note({ file, text: "ran" });
  const calls = [
    client.run(task),
    client.submit(task),
    client.execute(task),
    Stream.runDrain(client.map([1], () => task)),
    client.scheduleCron(task, { name: "tick", cron: "* * * * * *" }),
    client.series,
    ...futures.map((future) => future.await),
  ];
  const errors = yield* Effect.forEach(calls, Effect.flip, { concurrency: "unbounded" }).pipe(Effect.timeout(4000));
  for (const error of errors) assertSafe(error, RedisUnavailable, "has not answered for 500 ms");

  yield* Effect.promise(world.redis.start);
  assertEquals(yield* Effect.retry(client.run(tasks.echo(1)), { times: 5 }), 1);
  assertEquals(notes(file), [], "A call that failed was sent later");
  assert(!world.logs.join().includes("hunter2"));
}, { password });

for (const [outage, signal] of [["has gone", "SIGKILL"], ["keeps its sockets open and says nothing", "SIGSTOP"]]) {
  scenario(`waiting and closing end in time when Redis ${outage}`, function* (world) {
    const gate = world.file("gate");
    let since;
    yield* Effect.scoped(Effect.gen(function* () {
      yield* world.server({ connectionTimeout });
      const client = yield* world.client({ connectionTimeout }),
        future = yield* client.submit(tasks.bytesAfterGate(gate));
      yield* started(gate);
      since = performance.now();
      if (signal === "SIGKILL") yield* Effect.promise(world.redis.kill);
      else world.redis.signal(signal);
      yield* open(gate);
      assertEquals([yield* future.cancel(), yield* future.status], [false, "failed"]);
      assertInstanceOf(yield* Effect.flip(future.await), RedisUnavailable);
      assertInstanceOf(yield* Effect.flip(world.client({ connectionTimeout })), RedisUnavailable);
    }));
    assert(performance.now() - since < 8000);
  });
}

scenario("a Redis that is out of memory refuses with a typed error", function* (world) {
  const client = yield* world.client();
  yield* world.ask((admin) => admin.config("SET", "maxmemory", "1"));
  assertSafe(yield* Effect.flip(client.submit(tasks.echo())), RedisUnavailable, "'maxmemory' of 1,");
  assertSafe(
    yield* Effect.flip(client.scheduleCron(tasks.echo(), { name: "a", cron: "@daily" })),
    RedisUnavailable,
    "OOM",
  );
});

scenario("handlers that are given in place of tasks are refused, and not called", function* (world) {
  let calls = 0;
  const error = yield* Effect.flip(world.server({ tasks: [{ bare: () => calls++ }] }));
  assertStringIncludes(error.message, "from 'defineTasks'");
  assertEquals(calls, 0);
});

scenario("bad settings are InvalidConfig, naming the setting and the rule", function* (world) {
  const client = yield* world.client(), task = tasks.echo(), name = "n";
  for (
    const [effect, message] of [
      [world.server({ tasks: [tasks, rival] }), "'tasks' must have distinct names"],
      [world.server({ tasks }), "'tasks' must be an array"],
      [world.server({ tasks: [] }), "'tasks' must be an array of one or more"],
      [world.server({ attempts: 0 }), "'attempts' must be an integer >= 1"],
      [world.server({ lockDuration: Infinity }), "'lockDuration' must be from 100 milliseconds"],
      [world.client({ queue: "" }), "'queue' must be text"],
      [world.client({ maxBytes: 2 ** 30 }), "'maxBytes' must be at most"],
      [world.client({ storeRedacted: "yes" }), "'storeRedacted' must be one of true, false"],
      [client.scheduleCron(task, { name, cron: "@daily", onFailure: "stop" }), `'onFailure' must be one of "continue"`],
      [client.schedule(task, NaN), "'delay' must be a duration"],
      [client.schedule(task, 0, { priority: -1 }), "'priority' must be an integer >= 0"],
      [client.scheduleAtFixedRate(task, { name, period: 0 }), "'period' must be positive"],
      [client.scheduleAtFixedRate(task, { name, period: 1, missed: "skip" }), `'missed' must be one of "runOnce"`],
      [client.scheduleCron(task, { cron: "@daily" }), "'name' must be text"],
      [client.scheduleCron(task, { name, cron: "* *" }), "'cron' must have five fields"],
      [client.scheduleCron(task, { name, cron: "@daily", timeZone: "Mars" }), "'timeZone' must be an IANA name"],
    ]
  ) assertSafe(yield* Effect.flip(effect), InvalidConfig, message);
  const { cause } = yield* Effect.exit(client.run(task, { priority: 0.5 }));
  assert(Cause.hasDies(cause));
  assertSafe(Cause.squash(cause), InvalidConfig, "'priority'");
});

scenario("without network permission a client names the flag, and does not blame Redis", function* (world) {
  const child = deno("run", ["--allow-env", "example/client.ts"], { env: { REDIS_URL: world.redis.url } });
  const stderr = new TextDecoder().decode((yield* Effect.promise(() => child.output())).stderr);
  assertStringIncludes(stderr, "is out of bounds");
  assertStringIncludes(stderr, "--allow-net");
});

scenario("the guide's ACL user can do everything, and one that lacks a command is told which", function* (world) {
  const guide = Deno.readTextFileSync(path("../../../docs/many-machines.md"));
  const rules = /^ACL SETUSER spindle (.*)$/m.exec(guide)[1].split(" "), file = world.file("ran");
  const user = (...more) =>
    world.ask((admin) => admin.acl("SETUSER", "spindle", "reset", ...rules, ">secret", ...more));
  const connection = { host: "127.0.0.1", port: world.redis.port, username: "spindle", password: "secret", db: 1 };
  for (const command of ["info", "xread", "xtrim"]) {
    yield* user(`-${command}`);
    for (const make of [world.client, world.server]) {
      assertSafe(yield* Effect.flip(Effect.scoped(make({ connection }))), RedisUnavailable, `'${command}' command`);
    }
  }
  yield* user("-client");
  yield* world.ask((admin) => admin.acl("LOG", "RESET"));
  yield* world.server({ connection, keepFinished: 1000, lockDuration: 500, retryDelay: 1 });
  const client = yield* world.client({ connection });
  assertEquals(yield* client.run(tasks.crashes({ file: world.file("crashed"), times: 1 })), "survived");
  assertEquals((yield* client.run(tasks.bytes(10_000), { priority: 1 })).length, 10_000);
  assert(yield* (yield* client.schedule(tasks.echo(), "1 hour")).cancel());
  const series = yield* client.scheduleAtFixedRate(tasks.untilInterrupted(file), { name: "tick", period: "1 hour" });
  yield* started(file);
  assertEquals([yield* client.series, yield* series.cancel()], [["tick"], true]);
  yield* started(file, 2);
  yield* world.ask((admin) => admin.select(1));
  yield* waitFor("all is cleaned", async () => (await world.redis.admin.keys("spindle:work:????????-*")).length === 0);
  const refused = (yield* world.ask((admin) => admin.acl("LOG"))).map((entry) => entry[entry.indexOf("object") + 1]);
  assertEquals(refused.filter((command) => !command.startsWith("client")), []);
});
