import { assert, assertEquals } from "@std/assert";
import { Effect } from "effect";
import { Executors } from "@spindle/executor";
import { nextTick } from "../lib/cron.ts";
import { open, path, scenario, started, waitFor } from "./support/harness.ts";
import { notes, tasks } from "./support/tasks.ts";

const name = "tick";

/** Waits until servers have taken jobs this many more times. */
function* pulls(world, count) {
  const { admin } = world.redis, [[since]] = yield* world.ask(() => admin.xrevrange("spindle:work:events", "+", "-"));
  const events = async () =>
    (await admin.xrange("spindle:work:events", `(${since}`, "+")).map(([, [, event]]) => event);
  yield* waitFor("ticks have come due", async () => (await events()).filter((it) => it === "active").length >= count);
}

scenario("a wildcard hour runs through both repeated hours, unless it was stored otherwise", function* (world) {
  const client = yield* world.client(), lastOfSummer = Date.parse("2026-10-25T00:59:59Z");
  const gap = Effect.map(
    world.ask((admin) => admin.hgetall("spindle:work:repeat:cron")),
    (stored) => (nextTick(lastOfSummer, stored) - lastOfSummer) / 1000,
  );
  for (const command of JSON.parse(Deno.readTextFileSync(path("../fixtures/queue.v1.json")))) {
    yield* world.ask((admin) => admin.call(...command));
  }
  assertEquals(yield* gap, 3601);
  yield* client.scheduleCron(tasks.echo("cron"), { name: "cron", cron: "* * * * * *", timeZone: "Europe/Paris" });
  assertEquals(yield* gap, 1);
});

for (const [method, timing] of [["scheduleAtFixedRate", { period: 20 }], ["scheduleCron", { cron: "* * * * * *" }]]) {
  scenario(`the runs of ${method} do not overlap, and one run serves the ticks that pass`, function* (world) {
    for (const _ of [1, 2]) yield* world.server({ attempts: 1 });
    const client = yield* world.client(), gate = world.file("gate"), { admin } = world.redis;
    const series = yield* client[method](tasks.awaitGate(gate), { name, ...timing });
    yield* started(gate);
    yield* pulls(world, 3);
    assertEquals([notes(gate).length, yield* series.status], [1, "running"]);
    assertEquals((yield* world.ask(() => admin.keys("spindle:work:repeat:tick:*[0-9]"))).length, 2);
    assertEquals(yield* client.run(tasks.echo("others run")), "others run");
    const waiting = yield* world.ask(() => admin.zscore("spindle:work:repeat", name));
    yield* open(gate);
    yield* waitFor("the tick has run", () => admin.zscore("spindle:work:completed", `repeat:tick:${waiting}`));
    yield* started(gate, 3);
    assertEquals(world.logs, []);
  });
}

scenario("a run that has timed out holds back the next until it has stopped", function* (world) {
  yield* world.server({}, Executors.fixed(2, { interruptGrace: "1 hour" }));
  const client = yield* world.client(), gate = world.file("gate");
  yield* client.scheduleAtFixedRate(tasks.gate(gate), { name, period: 20, timeout: 20 });
  yield* Effect.ensuring(
    Effect.gen(function* () {
      yield* started(gate);
      yield* pulls(world, 3);
      assertEquals(notes(gate).length, 1);
    }),
    open(gate),
  );
  yield* started(gate, 2);
});

scenario("'ifQueued' leaves a running series alone, and a tick that waits goes with its series", function* (world) {
  yield* world.server();
  const client = yield* world.client(), gate = world.file("gate"), { admin } = world.redis;
  const series = yield* client.scheduleAtFixedRate(tasks.awaitGate(gate), { name, period: 20 });
  yield* started(gate);
  yield* pulls(world, 1);
  assertEquals([yield* series.cancel({ ifQueued: true }), yield* client.series], [false, [name]]);
  assert(yield* client.unschedule(name));
  yield* open(gate);
  const left = () => admin.exists(["active", "delayed", "wait"].map((list) => `spindle:work:${list}`));
  yield* waitFor("no job is left", async () => await left() === 0);
  assertEquals([notes(gate).length, world.logs], [1, []]);
});

scenario("a series tells its coming times, and refuses a pause and special days", function* (world) {
  const client = yield* world.client(), timing = { name, timeZone: "UTC" };
  const yearly = yield* client.scheduleCron(tasks.echo(1), { ...timing, cron: "@yearly" });
  const year = new Date().getUTCFullYear();
  assertEquals((yield* yearly.upcoming(2)).map(Number), [Date.UTC(year + 1), Date.UTC(year + 2)]);
  const hourly = yield* client.scheduleAtFixedRate(tasks.echo(1), {
    name: "b",
    period: "1 hour",
    initialDelay: "1 hour",
  });
  const [first, second] = yield* hourly.upcoming(2);
  assertEquals(second - first, 3_600_000);
  assertEquals((yield* (yield* client.schedule(tasks.echo(1), "1 hour")).upcoming(3)).length, 1);
  assert(String(yield* Effect.exit(hourly.pause)).includes("Cannot pause"));
  const refusal = yield* Effect.flip(client.scheduleCron(tasks.echo(1), { ...timing, cron: "0 0 L * *" }));
  assert(refusal.message.includes("no 'L' or '#'"));
  assertEquals((yield* yearly.upcoming(1)).map(Number), [Date.UTC(year + 1)]);
});
