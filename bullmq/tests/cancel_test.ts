// Cancelling reaches a job wherever it is. The servers that run one are in processes of their own.
import { assert, assertEquals } from "@std/assert";
import { Effect, Exit, Fiber, Stream } from "effect";
import { open, scenario, started, waitFor } from "./support/harness.ts";
import { relay } from "./support/relay.ts";
import { notes, tasks } from "./support/tasks.ts";

const endOf = (effect) => Effect.map(Effect.flip(effect), ({ _tag, phase }) => `${_tag} ${phase ?? ""}`.trim());
const count = (world, set, size) =>
  waitFor(`${size} jobs are ${set}`, async () => await world.redis.admin.zcard(`spindle:work:${set}`) === size);

scenario("every way of cancelling interrupts a job on another machine, which is not tried again", function* (world) {
  yield* world.spawn(2, { retryDelay: 0 });
  const client = yield* world.client();
  const interrupting = (effect, file) =>
    Effect.flatMap(Effect.forkChild(effect), (fiber) => Effect.andThen(started(file), Fiber.interrupt(fiber)));
  const ways = {
    *cancel(task, file) {
      const future = yield* client.submit(task);
      yield* started(file);
      assertEquals(yield* Effect.all([future.cancel(), future.cancel()], { concurrency: 2 }), [true, false]);
      assertEquals([yield* endOf(future.await), yield* future.status], ["TaskCancelled", "cancelled"]);
    },
    *signal(task, file) {
      const stop = new AbortController(), future = yield* client.submit(task, { signal: stop.signal });
      yield* started(file);
      stop.abort();
      assertEquals(yield* endOf(future.await), "TaskCancelled");
    },
    *deadline(task) {
      assertEquals(yield* endOf(client.run(task, { deadline: "2 seconds" })), "TaskTimedOut running");
    },
    *run(task, file) {
      yield* interrupting(client.run(task), file);
    },
    *map(task, file) {
      yield* interrupting(Stream.runDrain(client.map([1], () => task)), file);
    },
    *series(task, file) {
      const future = yield* client.scheduleAtFixedRate(task, { name: "tick", period: "1 hour" });
      yield* started(file);
      assert(yield* future.cancel());
    },
  };
  for (const [i, [name, way]] of Object.entries(ways).entries()) {
    const file = world.file(name);
    yield* way(tasks.untilInterrupted(file), file);
    yield* count(world, "failed", i + 1);
    yield* started(file, 2);
    assertEquals([name, notes(file)], [name, ["began", "interrupted"]]);
  }
});

scenario("a loop that never looks is stopped, and its server goes on", function* (world) {
  yield* world.spawn(1);
  const client = yield* world.client(), gate = world.file("gate");
  const futures = yield* Effect.forEach([1, 2], () => client.submit(tasks.gate(gate)));
  yield* started(gate, 2);
  assertEquals(yield* Effect.forEach(futures, (future) => future.cancel()), [true, true]);
  assertEquals(yield* client.run(tasks.echo(1)), 1);
});

scenario("without 'interrupt' a running job goes on, and with 'ifQueued' so does its future", function* (world) {
  yield* world.server();
  const client = yield* world.client(), gate = world.file("gate");
  const [left, kept] = yield* Effect.forEach([1, 2], () => client.submit(tasks.awaitGate(gate)));
  yield* started(gate, 2);
  assertEquals([yield* left.cancel({ interrupt: false }), yield* kept.cancel({ ifQueued: true })], [true, false]);
  yield* open(gate);
  yield* count(world, "completed", 2);
  assertEquals([yield* left.status, yield* kept.status], ["cancelled", "succeeded"]);
});

scenario("a job that waits for another attempt gets none once it is cancelled", function* (world) {
  yield* world.server({ retryDelay: "1 hour" });
  const client = yield* world.client(), file = world.file("ran");
  const future = yield* client.submit(tasks.crashes({ file, times: 1 }));
  yield* count(world, "delayed", 1);
  assert(yield* future.cancel());
  yield* world.ask((admin) => admin.zadd("spindle:work:delayed", 0, future.id));
  yield* count(world, "failed", 1);
  assertEquals(notes(file), ["ran"]);
});

scenario("a cancellation that races a server's pull always reaches the job", function* (world) {
  yield* world.server();
  const client = yield* world.client(), file = world.file("ran");
  yield* Effect.forEach(Array(200).keys(), () =>
    Effect.gen(function* () {
      assert(yield* (yield* client.submit(tasks.untilInterrupted(file))).cancel());
    }), { concurrency: 4 });
  yield* waitFor("no job is running", async () => await world.redis.admin.llen("spindle:work:active") === 0);
});

scenario("with 'ifQueued' it is true exactly for the jobs that never ran, when it races a server", function* (world) {
  yield* world.server();
  const client = yield* world.client(), file = world.file("ran"), ran = [];
  yield* client.run(tasks.echo());
  yield* Effect.forEach(Array(200).keys(), (n) =>
    Effect.gen(function* () {
      const future = yield* client.submit(tasks.note({ file, text: n }));
      const cancelled = yield* future.cancel({ ifQueued: true });
      assertEquals(Exit.isFailure(yield* Effect.exit(future.await)), cancelled);
      if (!cancelled) ran.push(`${n}`);
    }), { concurrency: 4 });
  assertEquals(notes(file).sort(), ran.sort());
});

scenario(
  "cancelling 50,000 waiting jobs takes no more of Redis than submitting them, from either end",
  function* (world) {
    const client = yield* world.client(), concurrency = 500;
    const work = world.ask(async (admin) => Number(/used_cpu_user:(\S+)/.exec(await admin.info("cpu"))[1]));
    const futures = yield* Effect.forEach(Array(50_000).keys(), (n) => client.submit(tasks.echo(n)), { concurrency });
    const submitting = yield* work, order = [...futures.slice(0, 25_000), ...futures.slice(25_000).reverse()];
    assert((yield* Effect.forEach(order, (future) => future.cancel(), { concurrency })).every(Boolean));
    assertEquals(yield* world.ask((admin) => admin.keys("spindle:work:????????-*")), []);
    assertEquals(yield* world.ask((admin) => admin.llen("spindle:work:wait")), 0);
    // A search through the whole queue for each job takes twenty times as much.
    assert((yield* work) - submitting < 3 * submitting);
  },
);

scenario("a cancelled series does not try its crashed run again", function* (world) {
  yield* world.server();
  const client = yield* world.client(), file = world.file("ran");
  const series = yield* client.scheduleAtFixedRate(tasks.crashes({ file, times: 1 }), { name: "s", period: "1 hour" });
  yield* count(world, "delayed", 2);
  assert(yield* series.cancel());
  yield* count(world, "failed", 1);
  assertEquals(notes(file), ["ran"]);
});

scenario("a running job can be cancelled in a full Redis", function* (world) {
  yield* world.server();
  const file = world.file("ran"), future = yield* (yield* world.client()).submit(tasks.untilInterrupted(file));
  yield* started(file);
  yield* world.ask((admin) => admin.config("SET", "maxmemory", "1"));
  assert(yield* future.cancel());
  yield* started(file, 2);
});

scenario("a server interrupts a job whose lock it has lost, which no cancellation could find", function* (world) {
  yield* world.server({ lockDuration: 500, attempts: 1 });
  const file = world.file("ran"), future = yield* (yield* world.client()).submit(tasks.untilInterrupted(file));
  yield* started(file);
  yield* world.ask((admin) => admin.del(`spindle:work:${future.id}:lock`));
  yield* started(file, 2);
});

scenario("a cancellation outlasts a lost reply, and closing waits for one that an outage holds up", function* (world) {
  let losses = 1, isCut = false, refusals = 0;
  const drops = (reply) => isCut ? ++refusals < 6 : reply.includes("removed") && losses-- > 0;
  const { connection } = yield* relay(() => world.redis, drops);
  yield* Effect.scoped(Effect.gen(function* () {
    const client = yield* world.client({ connection }), stop = new AbortController();
    assertEquals([yield* (yield* client.submit(tasks.echo())).cancel({ ifQueued: true }), losses], [true, -1]);
    const future = yield* client.submit(tasks.echo(), { signal: stop.signal });
    isCut = true;
    yield* waitFor("the connection is down", () => refusals > 1);
    stop.abort();
    assertEquals(yield* endOf(future.await), "TaskCancelled");
  }));
  assertEquals(yield* world.ask((admin) => admin.llen("spindle:work:wait")), 0);
});
