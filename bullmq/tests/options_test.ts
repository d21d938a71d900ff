import { assert, assertEquals, assertInstanceOf, assertStringIncludes } from "@std/assert";
import { Cause, Effect, Stream } from "effect";
import { InvalidConfig } from "@spindle/executor";
import { deno, scenario } from "./support/harness.ts";
import { tasks } from "./support/tasks.ts";

function* refuses(call, options) {
  for (const [key, value] of Object.entries(options)) {
    const error = Cause.squash((yield* Effect.exit(Effect.scoped(call({ [key]: value })))).cause ?? Cause.die(key));
    assertInstanceOf(error, InvalidConfig);
    assertStringIncludes(error.message, `no option '${key}'`);
    assert(!error.message.includes("hunter2"));
  }
}

scenario("clients, servers and each kind of connection refuse an option that they do not have", function* (world) {
  yield* refuses(world.client, { prefix: "mine", attempts: 1 });
  yield* refuses(world.server, { concurrency: 4, atempts: 1 });
  const node = { host: "127.0.0.1", port: world.redis.port };
  for (const make of [world.client, world.server]) {
    const via = (connection) => (extra) => make({ connection: connection(extra), connectionTimeout: 100 });
    yield* refuses(via((extra) => ({ ...node, ...extra })), { pasword: "hunter2", natMap: {}, sentinelTLS: true });
    yield* refuses(via((extra) => ({ sentinels: [node], name: "main", ...extra })), { port: 1, dnsLookup() {} });
    yield* refuses(via((extra) => ({ cluster: [node], ...extra })), { name: "main", redisOptions: {} });
    yield* refuses(via((extra) => ({ sentinels: [{ ...node, ...extra }], name: "main" })), { password: "hunter2" });
    yield* refuses(via((extra) => ({ cluster: [{ ...node, ...extra }] })), { tls: true });
  }
});

scenario("each call refuses an option that it does not have, or that only a pool has", function* (world) {
  const client = yield* world.client(), task = tasks.echo(), name = "tick";
  const never = { attempts: 5, affinity: "a", waitForRoom: true };
  for (const call of [client.run, client.submit, client.execute, (task, extra) => client.schedule(task, 1, extra)]) {
    yield* refuses((extra) => call(task, extra), { ...never, window: 1, name });
  }
  for (const map of [client.map, client.mapExit]) {
    yield* refuses((extra) => Stream.runDrain(map([1], tasks.echo, extra)), never);
  }
  const inSeries = { ...never, queueTimeout: 1, deadline: 1, signal: new AbortController().signal, afterRun() {} };
  const rate = (extra) => client.scheduleAtFixedRate(task, { name, period: "1 hour", ...extra });
  const cron = (extra) => client.scheduleCron(task, { name, cron: "@daily", ...extra });
  yield* refuses(rate, { ...inSeries, cron: "@daily", timeZone: "UTC" });
  yield* refuses(cron, { ...inSeries, period: 1, initialDelay: 1, timezone: "UTC" });
  assertEquals(yield* world.ask((admin) => admin.keys("*")), ["spindle:work:meta"]);

  for (const future of [yield* client.submit(task), yield* rate({ onFailure: "continue", missed: "runOnce" })]) {
    yield* refuses((extra) => future.cancel(extra), { force: true });
    assertEquals(yield* future.status, "queued");
  }
});

Deno.test("'Runner' and 'Planner' type only what works alike on one machine and on many", async () => {
  const { success, stderr } = await deno("check", ["tests/support/types.ts"]).output();
  assert(success, new TextDecoder().decode(stderr));
});
