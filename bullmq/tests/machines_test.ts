/** Servers in processes of their own. */
import { assert, assertEquals } from "@std/assert";
import { Effect, Fiber, Stream } from "effect";
import { open, scenario, started, waitFor } from "./support/harness.ts";
import { notes, tasks } from "./support/tasks.ts";

const numbers = Array.from({ length: 1000 }, (_, n) => n);

scenario("1,000 tasks are all answered, by both servers, which then exit by themselves", function* (world) {
  const servers = yield* world.spawn(2), client = yield* world.client();
  const answers = yield* Stream.runCollect(client.map(numbers, tasks.where));
  assertEquals(answers.map(({ n }) => n), numbers);
  for (const server of servers) {
    const share = answers.filter(({ pid }) => pid === server.pid).length;
    assert(share >= 100, `One server ran only ${share} tasks`);
    yield* Effect.promise(() => server.stdin.close());
    assertEquals((yield* Effect.promise(() => server.status)).code, 0);
  }
});

scenario("a server that is killed mid-task loses nothing", function* (world) {
  const [victim, survivor] = yield* world.spawn(2, { lockDuration: 1000 }), client = yield* world.client();
  const gate = world.file("gate");
  const futures = yield* Effect.forEach(numbers.slice(0, 10), () => client.submit(tasks.gate(gate)));
  yield* started(gate, 4);
  assertEquals(notes(gate).filter((pid) => pid === `${victim.pid}`).length, 2);
  victim.kill("SIGKILL");
  yield* Effect.promise(() => victim.status);
  yield* open(gate);
  assertEquals(yield* Effect.forEach(futures, (future) => future.await), Array(10).fill(survivor.pid));
  assertEquals(notes(gate).length, 12);
});

scenario("a job whose last attempt was on a lost machine fails as exhausted", function* (world) {
  const options = { lockDuration: 300, attempts: 1 }, gate = world.file("gate");
  const [victim] = yield* world.spawn(1, options), client = yield* world.client();
  const future = yield* client.submit(tasks.gate(gate));
  yield* started(gate);
  victim.kill("SIGKILL");
  yield* world.server(options);
  const error = yield* Effect.flip(future.await);
  assertEquals([error._tag, error.reason, notes(gate).length], ["JobFailed", "exhausted", 1]);
});

scenario("Redis, with its append-only file, is killed and restarted mid-run and nothing is lost", function* (world) {
  yield* world.spawn(2, { lockDuration: 2000 });
  const client = yield* world.client(), gate = world.file("gate"), answers = [];
  const held = yield* client.submit(tasks.gate(gate));
  yield* started(gate);
  const restart = Effect.promise(() => world.redis.kill().then(world.redis.start)), restarts = [];
  yield* Stream.runForEach(client.map(numbers, tasks.where), ({ n }) =>
    Effect.gen(function* () {
      if (answers.push(n) === 200) restarts.push(yield* Effect.forkScoped(restart, { startImmediately: true }));
    }));
  yield* Fiber.join(restarts[0]);
  yield* open(gate);
  assertEquals(answers, numbers);
  assert(notes(gate).includes(`${yield* held.await}`));
}, { durable: true });

scenario("each tick runs once, though two clients schedule it and two servers serve it", function* (world) {
  yield* world.spawn(2);
  const clients = [yield* world.client(), yield* world.client()], cron = world.file("cron"), rate = world.file("rate");
  for (const client of clients) {
    yield* client.scheduleCron(tasks.note({ file: cron, text: "tick" }), { name: "cron", cron: "* * * * * *" });
    yield* client.scheduleAtFixedRate(tasks.note({ file: rate, text: "tick" }), { name: "rate", period: 500 });
  }
  yield* started(cron, 3);
  for (const [name, file, period] of [["cron", cron, 1000], ["rate", rate, 500]]) {
    assert(yield* clients[0].unschedule(name));
    const { admin } = world.redis;
    const isIdle = async () =>
      (await admin.multi().llen("spindle:work:wait").llen("spindle:work:active").exec()).every(([, size]) =>
        size === 0
      );
    yield* waitFor("the last run has ended", isIdle);
    const finished = yield* world.ask((admin) => admin.zrange("spindle:work:completed", 0, -1));
    const ticks = finished.filter((id) => id.startsWith(`repeat:${name}:`)).map((id) => Number(id.split(":")[2]));
    assertEquals(notes(file).length, ticks.length);
    assertEquals(new Set(ticks.map((tick) => tick % period)).size, 1);
    assertEquals(new Set(ticks).size, ticks.length);
  }
});

scenario("a task that blocks its thread for three times the lock runs once", function* (world) {
  yield* world.spawn(2, { lockDuration: 1000 });
  const client = yield* world.client(), gate = world.file("gate");
  const future = yield* client.submit(tasks.gate(gate));
  yield* started(gate);
  yield* Effect.sleep("3 seconds"); // The passing of time is what is tested.
  yield* open(gate);
  assertEquals([`${yield* future.await}`], notes(gate));
});
