import { assert, assertEquals, assertInstanceOf } from "@std/assert";
import { Context, Effect, Exit, Fiber, Scope } from "effect";
import { Executors, ThreadCrashed, ThreadPool, WorkQueue } from "@spindle/executor";
import { open, scenario, started, waitFor } from "./support/harness.ts";
import { notes, tasks } from "./support/tasks.ts";

const statuses = (futures) => Effect.forEach(futures, (future) => future.status);
/** BullMQ names the connection on which a worker waits for jobs. */
const isPulling = async (world) => /name=spindle:\S*(?<!:qe) /.test(await world.redis.admin.client("LIST"));

scenario("a server holds as many jobs as it has threads, and finishes just those when it closes", function* (world) {
  const scope = yield* Scope.fork(yield* Effect.scope), gate = world.file("gate"), client = yield* world.client();
  yield* Scope.provide(world.server(), scope);
  const futures = yield* Effect.forEach([1, 2, 3], () => client.submit(tasks.gate(gate)));
  yield* started(gate, 2);
  assertEquals(yield* statuses(futures), ["running", "running", "queued"]);
  assert(yield* Effect.promise(() => isPulling(world)));
  const closing = yield* Effect.forkChild(Scope.close(scope, Exit.void), { startImmediately: true });
  yield* waitFor("it has stopped pulling", async () => !await isPulling(world));
  assertEquals(closing.pollUnsafe(), undefined);
  yield* open(gate);
  yield* Fiber.join(closing);
  assertEquals(yield* statuses(futures), ["succeeded", "succeeded", "queued"]);
  assertEquals(world.logs, []);
});

scenario("with 'concurrency' it holds as many jobs as its pool has slots", function* (world) {
  const gate = world.file("gate"), client = yield* world.client();
  yield* world.server({}, Executors.fixed(2, { concurrency: 3 }));
  const futures = yield* Effect.forEach([1, 2, 3, 4, 5, 6, 7], () => client.submit(tasks.awaitGate(gate)));
  yield* started(gate, 6);
  assertEquals(yield* statuses(futures), [...Array(6).fill("running"), "queued"]);
  yield* open(gate);
  yield* Effect.forEach(futures, (future) => future.await);
});

scenario("after closeTimeout a job in hand goes to another server", function* (world) {
  const client = yield* world.client(), gate = world.file("gate"), future = yield* client.submit(tasks.gate(gate));
  const pool = Executors.single({ interruptGrace: 100 });
  yield* Effect.scoped(Effect.andThen(world.server({ closeTimeout: 50, retryDelay: 0 }, pool), started(gate)));
  assertEquals(yield* future.status, "running");
  yield* open(gate);
  yield* world.server();
  assertEquals([yield* future.await, notes(gate).length], [Deno.pid, 2]);
});

scenario("a crashed thread is retried, up to 'attempts' starts", function* (world) {
  yield* world.server({ retryDelay: 10 });
  const client = yield* world.client(), twice = world.file("twice"), always = world.file("always");
  assertEquals(yield* client.run(tasks.crashes({ file: twice, times: 2 })), "survived");
  assertInstanceOf(yield* Effect.flip(client.run(tasks.crashes({ file: always, times: 99 }))), ThreadCrashed);
  assertEquals([notes(twice).length, notes(always).length], [3, 3]);
});

scenario(
  "a job waits for a pool that is full of local work, and is left alone by one that has shut down",
  function* (world) {
    const context = yield* world.server({ attempts: 1 }, Executors.single({ queue: WorkQueue.synchronous() }));
    const pool = Context.get(context, ThreadPool), client = yield* world.client(), gate = world.file("gate");
    yield* pool.execute(tasks.gate(gate));
    const future = yield* client.submit(tasks.echo(1));
    yield* waitFor("the server has the job", async () => await Effect.runPromise(future.status) !== "queued");
    yield* open(gate);
    assertEquals(yield* future.await, 1);

    yield* pool.shutdown;
    yield* waitFor("it has stopped pulling", async () => !await isPulling(world));
    const later = yield* client.submit(tasks.echo(2));
    yield* world.server();
    assertEquals(yield* later.await, 2);
  },
);

scenario("finished jobs and their results leave Redis after keepFinished, with no further job", function* (world) {
  yield* world.server({ keepFinished: "1 second" });
  const client = yield* world.client(), { admin } = world.redis;
  yield* client.run(tasks.echo("a result"));
  const jobs = () => admin.keys("spindle:work:????????-*");
  const results = async () => (await admin.xrange("spindle:work:events", "-", "+")).flat(2).includes("returnvalue");
  assertEquals([(yield* Effect.promise(jobs)).length, yield* Effect.promise(results)], [1, true]);
  yield* waitFor("they have gone", async () => (await jobs()).length === 0 && !await results());
});

scenario("names are text, and a queue cannot reach into another", function* (world) {
  const queue = "work:wait {a}* ☃\r\n";
  yield* world.server({ queue });
  const plain = yield* (yield* world.client()).submit(tasks.echo());
  assertEquals(yield* (yield* world.client({ queue })).run(tasks["odd:name {x}\n"]()), "odd");
  assertEquals(yield* plain.status, "queued");
  assertEquals(yield* world.ask((admin) => admin.keys("spindle:work:wait?*")), []);
});
