/** Jobs for which no client waits. */
import { assertEquals, assertStringIncludes } from "@std/assert";
import { Effect } from "effect";
import { Executors } from "@spindle/executor";
import { scenario, started, waitFor } from "./support/harness.ts";
import { notes, tasks } from "./support/tasks.ts";

const logged = (world, count) => waitFor(`${count} lines are logged`, () => world.logs.length >= count);
const briefly = (world, use) => Effect.scoped(Effect.flatMap(world.client(), use));

scenario("a job and a tick that use up their attempts on lost machines are logged", function* (world) {
  const options = { lockDuration: 300, attempts: 1 }, gate = world.file("gate");
  const [victim] = yield* world.spawn(1, { attempts: 1 }), client = yield* world.client();
  yield* client.execute(tasks.gate(gate));
  yield* client.scheduleAtFixedRate(tasks.awaitGate(gate), { name: "tick", period: "1 hour" });
  yield* started(gate, 2);
  victim.kill("SIGKILL");
  // Its locks are long, or a busy machine could lose them before the tasks have begun. Here they expire.
  yield* Effect.promise(() => victim.status);
  yield* world.ask(async (admin) =>
    admin.del("spindle:work:stalled-check", ...await admin.keys("spindle:work:*:lock"))
  );
  yield* world.server(options);
  yield* logged(world, 2);
  assertEquals(world.logs.map((line) => /Task "(\w+)" used all its attempts/.exec(line)?.[1]).sort(), [
    "awaitGate",
    "gate",
  ]);
});

scenario("a job that cannot be read is logged once, and a cancelled one never", function* (world) {
  const client = yield* world.client(), file = world.file("ran");
  for (const field of ["opts", "data"]) {
    yield* client.execute(tasks.echo());
    yield* world.ask(async (admin) =>
      admin.hset(`spindle:work:${await admin.lindex("spindle:work:wait", 0)}`, field, "{")
    );
  }
  yield* world.server({}, Executors.single());
  const future = yield* client.submit(tasks.untilInterrupted(file));
  yield* started(file);
  yield* future.cancel();
  yield* client.run(tasks.echo());
  assertEquals(world.logs.map((line) => line.startsWith("Cannot read the job")), [true, true]);
});

scenario("the server logs the failure of a job whose client has closed", function* (world) {
  yield* briefly(
    world,
    (client) => Effect.all([client.submit(tasks.fails("nail")), client.schedule(tasks.dies(), 50)]),
  );
  yield* world.server({}, Executors.single());
  yield* logged(world, 2);
  assertStringIncludes(world.logs[0], 'Task "fails" failed, and nothing awaited it OutOfStock');
  assertStringIncludes(world.logs[1], 'Task "dies" failed, and nothing awaited it TypeError');
});

scenario("a client that has jobs shows that it is there, by a key that expires unless renewed", function* (world) {
  const client = yield* world.client(), { admin } = world.redis;
  yield* client.submit(tasks.fails("nail"));
  const [key] = yield* world.ask(() => admin.keys("spindle:work:client:*"));
  yield* world.ask(() => admin.del(key));
  yield* waitFor("it is renewed", async () => await admin.pttl(key) > 0);
});

scenario("'queueTimeout' and 'deadline' hold after their client has closed", function* (world) {
  const file = world.file("ran"), note = (text) => tasks.note({ file, text });
  yield* briefly(world, (client) =>
    Effect.all([
      client.execute(note("late"), { queueTimeout: "1 minute" }),
      client.execute(note("late"), { deadline: "1 minute" }),
      client.execute(note("in time"), { queueTimeout: "1 hour", deadline: "1 hour" }),
    ]));
  yield* world.ask(async (admin) => {
    for (const id of await admin.lrange("spindle:work:wait", 0, -1)) {
      await admin.hincrby(`spindle:work:${id}`, "timestamp", -120_000);
    }
  });
  const slow = world.file("slow");
  yield* briefly(world, (client) => client.execute(tasks.untilInterrupted(slow), { deadline: "2 seconds" }));
  yield* world.server({}, Executors.single());
  yield* logged(world, 3);
  assertStringIncludes(world.logs[0], "did not start within 60000 ms");
  assertStringIncludes(world.logs[1], "missed its deadline of 60000 ms");
  assertStringIncludes(world.logs[2], "missed its deadline of 2000 ms");
  yield* started(slow, 2);
  assertEquals([notes(file), notes(slow)], [["in time"], ["began", "interrupted"]]);
});

scenario("the limits of a delayed job count from when it is due", function* (world) {
  const file = world.file("ran"), limits = { queueTimeout: "1 minute", deadline: "1 minute" };
  const { id } = yield* briefly(
    world,
    (client) => client.schedule(tasks.note({ file, text: "ran" }), "1 hour", limits),
  );
  yield* world.ask((admin) =>
    admin.multi().hincrby(`spindle:work:${id}`, "timestamp", -3_600_000).zadd("spindle:work:delayed", 0, id).exec()
  );
  yield* world.server();
  yield* started(file);
});
