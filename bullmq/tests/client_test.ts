import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { Cron, Duration, Effect, Fiber, Stream } from "effect";
import { Executors } from "@spindle/executor";
import { open, scenario, started, waitFor } from "./support/harness.ts";
import { notes, tasks } from "./support/tasks.ts";

const waiting = (world, count) =>
  waitFor(`${count} jobs wait`, async () => await world.redis.admin.llen("spindle:work:wait") === count);

scenario("cancelling removes a job that has not started, and with 'ifQueued' leaves one that has", function* (world) {
  yield* world.server({}, Executors.single());
  const client = yield* world.client(), gate = world.file("gate"), file = world.file("ran");
  const running = yield* client.submit(tasks.gate(gate));
  yield* started(gate);
  const task = tasks.note({ file, text: "ran" });
  const queued = yield* client.submit(task), delayed = yield* client.schedule(task, "1 hour");
  assertEquals([yield* running.status, yield* queued.status, yield* delayed.status], ["running", "queued", "queued"]);
  assertEquals(yield* Effect.all([queued.cancel(), queued.cancel()], { concurrency: 2 }), [true, false]);
  assertEquals([yield* delayed.cancel(), yield* running.cancel({ ifQueued: true })], [true, false]);
  assertEquals([(yield* Effect.flip(queued.await))._tag, yield* delayed.status], ["TaskCancelled", "cancelled"]);

  const fiber = yield* Effect.forkChild(client.run(task));
  yield* waiting(world, 1);
  yield* Fiber.interrupt(fiber);
  yield* waiting(world, 0);

  yield* open(gate);
  assertEquals([yield* running.await, yield* running.status, yield* running.cancel()], [Deno.pid, "succeeded", false]);
  yield* client.run(tasks.echo());
  assertEquals(notes(file), []);
});

scenario("priority, timeout and queueTimeout work as in a pool", function* (world) {
  const client = yield* world.client(), file = world.file("order");
  const late = yield* Effect.flip(client.run(tasks.note({ file, text: "late" }), { queueTimeout: 20 }));
  assertEquals([late._tag, late.phase], ["TaskTimedOut", "queued"]);
  yield* client.execute(tasks.note({ file, text: "late" }), { queueTimeout: 20 });
  yield* waitFor("the expiry is logged", () => world.logs.some((line) => line.includes("did not start within 20 ms")));
  for (const priority of [2, 0, 1]) yield* client.execute(tasks.note({ file, text: priority }), { priority });
  yield* world.server({}, Executors.single({ interruptGrace: 100 }));
  const slow = yield* Effect.flip(client.run(tasks.gate(world.file("gate")), { timeout: 50, priority: 3 }));
  assertEquals([slow._tag, slow.phase], ["TaskTimedOut", "running"]);
  assertEquals(notes(file), ["0", "1", "2"]);
});

scenario("deadline and signal remove a job that has not started, and settle one that has", function* (world) {
  const client = yield* world.client(), file = world.file("ran"), task = tasks.note({ file, text: "ran" });
  const endOf = (effect) => Effect.map(Effect.flip(effect), ({ _tag, phase }) => [_tag, phase]);
  const stop = new AbortController(), waiter = yield* client.submit(task, { signal: stop.signal });
  stop.abort();
  assertEquals(yield* endOf(waiter.await), ["TaskCancelled", undefined]);
  assertEquals(yield* endOf(client.run(task, { signal: stop.signal })), ["TaskCancelled", undefined]);
  assertEquals(yield* endOf(client.run(task, { deadline: 0 })), ["TaskTimedOut", "queued"]);
  assertEquals((yield* endOf(client.run(task, { deadline: 20 })))[0], "TaskTimedOut");
  yield* waiting(world, 0);

  yield* world.server();
  const gate = world.file("gate"), later = new AbortController();
  const running = yield* client.submit(tasks.gate(gate), { signal: later.signal });
  yield* started(gate);
  later.abort();
  assertEquals(yield* endOf(running.await), ["TaskCancelled", undefined]);
  assertEquals(yield* endOf(client.run(tasks.gate(gate), { deadline: "2 seconds" })), ["TaskTimedOut", "running"]);
  yield* open(gate);
  assertEquals(notes(file), []);
});

scenario("map keeps to its window and keys, and cancels the rest when it ends", function* (world) {
  const client = yield* world.client();
  let pulled = 0;
  const endless = Array(1e6).keys().map(() => pulled++);
  const fiber = yield* Effect.forkChild(
    Stream.runDrain(client.map(endless, tasks.echo, { window: 5, key: (n) => n % 2 })),
  );
  yield* waiting(world, 2);
  assertEquals(pulled, 5);
  yield* Fiber.interrupt(fiber);
  yield* waiting(world, 0);

  yield* world.server();
  const file = world.file("order"), inputs = [...Array(20).keys()], gate = world.file("gate");
  yield* Stream.runDrain(
    client.map(Stream.fromIterable(inputs), (text) => tasks.note({ file, text }), { key: () => 1 }),
  );
  assertEquals(notes(file).map(Number), inputs);

  const unordered = client.map([tasks.gate(gate), tasks.echo("quick")], (task) => task, { ordered: false });
  assertEquals(yield* Stream.runCollect(Stream.tap(unordered, () => open(gate))), ["quick", Deno.pid]);

  const mixed = [tasks.echo(1), tasks.fails("nail"), tasks.echo(Symbol())];
  const exits = yield* Stream.runCollect(client.mapExit(mixed, (task) => task));
  assertEquals(exits.map(([, exit]) => exit.value ?? exit.cause.reasons[0].error._tag), [
    1,
    "OutOfStock",
    "NotCloneable",
  ]);
  assertEquals((yield* Effect.flip(Stream.runDrain(client.map(mixed.slice(0, 2), (task) => task))))._tag, "OutOfStock");
});

scenario("a delayed task does not run early, and outlives its client", function* (world) {
  const file = world.file("ran"), due = Date.now() + 300;
  const [client, future] = yield* Effect.scoped(Effect.gen(function* () {
    const client = yield* world.client(), far = yield* client.schedule(tasks.echo(), "1 hour");
    assertEquals(Math.round(Duration.toMinutes(yield* far.delay)), 60);
    yield* client.schedule(tasks.note({ file, text: "ran" }), 300);
    return [client, far];
  }));
  assertStringIncludes((yield* Effect.flip(future.await)).message, "has closed; its job stays in Redis");
  assertEquals((yield* Effect.flip(client.run(tasks.echo()))).reason, "shutdown");
  yield* world.server();
  yield* started(file);
  assert(Date.now() >= due);
});

scenario("a series is one per name, is replaced by new settings, and ends from any client", function* (world) {
  const one = yield* world.client(), other = yield* world.client(), name = "a:b:1:c: */ ☃", task = tasks.echo();
  const future = yield* one.scheduleAtFixedRate(task, { name, period: "1 day", initialDelay: "1 hour" });
  assertEquals(Math.round(Duration.toMinutes(yield* future.delay)), 60);

  const timing = { cron: "0 3 1 January *", timeZone: "Asia/Kolkata" };
  yield* other.scheduleCron(task, { name, ...timing });
  const due = Date.now() + Duration.toMillis(yield* future.delay);
  assert(Math.abs(due - Cron.next(Cron.parseUnsafe("0 3 1 1 *", timing.timeZone)).getTime()) < 1000);
  assertEquals([yield* one.series, yield* future.status], [[name], "queued"]);

  assertEquals([yield* other.unschedule(name), yield* other.unschedule(name)], [true, false]);
  assertEquals((yield* Effect.flip(future.await))._tag, "TaskCancelled");
  assert(yield* (yield* one.scheduleCron(task, { name, cron: "@daily" })).cancel());
  assertEquals(yield* one.series, []);
});

scenario("scheduling a series again keeps a tick that is due, and a failed run does not end it", function* (world) {
  const client = yield* world.client(), file = world.file("ran");
  const schedule = client.scheduleCron(tasks.throws(file), { name: "tick", cron: "* * * * * *" });
  const next = world.ask((admin) => admin.zscore("spindle:work:repeat", "tick"));
  yield* schedule;
  const due = yield* next;
  yield* waitFor("the tick is due", () => Date.now() > Number(due));
  yield* schedule;
  assertEquals(yield* next, due);
  yield* world.server();
  yield* started(file, 2);
  assertStringIncludes(world.logs[0], 'Task "throws" failed');
});

scenario("a result that no server told of is still found, and a job that vanished is lost", function* (world) {
  const client = yield* world.client();
  const futures = [yield* client.submit(tasks.echo(1)), yield* client.submit(tasks.echo(2))];
  const [vanished, finished] = yield* world.ask((admin) => admin.lrange("spindle:work:wait", 0, -1));
  const { input } = JSON.parse(yield* world.ask((admin) => admin.hget(`spindle:work:${finished}`, "data")));
  yield* world.ask((admin) =>
    admin.multi().del("spindle:work:wait", `spindle:work:${vanished}`).zadd("spindle:work:completed", 1, finished)
      .hset(`spindle:work:${finished}`, "returnvalue", JSON.stringify({ version: 1, success: input })).exec()
  );
  assertEquals([yield* futures[0].await, (yield* Effect.flip(futures[1].await)).reason], [1, "lost"]);
});
