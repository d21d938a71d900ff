import { assert, assertEquals, assertInstanceOf, assertStringIncludes } from "@std/assert";
import { Buffer } from "node:buffer";
import { Cause, Chunk, Effect, Exit, Option, Redacted, Stream } from "effect";
import { NotCloneable, share } from "@spindle/executor";
import { scenario, waitFor } from "./support/harness.ts";
import { Point, tasks, Vault } from "./support/tasks.ts";

const SECRET = "hunter2hunter2", secret = Redacted.make(SECRET);

/** True if a job or a result holds the secret. */
const isInRedis = (world) =>
  world.ask(async (admin) => {
    const texts = [];
    for (const key of await admin.keys("*")) {
      const type = await admin.type(key);
      if (type === "hash") texts.push(...await admin.hvals(key));
      if (type === "string") texts.push(await admin.get(key));
    }
    const decoded = texts.join().match(/[\w+/]+/g)?.map((word) => Buffer.from(word, "base64").toString()) ?? [];
    return [...texts, ...decoded].join().includes(SECRET);
  });

function assertRefused(error, place) {
  assertInstanceOf(error, NotCloneable);
  assertStringIncludes(error.message, `${place} is Redacted`);
  assertStringIncludes(error.message, "'storeRedacted'");
}

scenario("a client refuses a Redacted, wherever it is in an input and however that is sent", function* (world) {
  const client = yield* world.client(), task = tasks.echo({ token: secret });
  for (
    const call of [
      client.run(task),
      client.submit(task),
      client.execute(task),
      client.schedule(task, 1),
      Stream.runDrain(client.map([1], () => task)),
      client.scheduleAtFixedRate(task, { name: "a", period: 1 }),
      client.scheduleCron(task, { name: "a", cron: "@daily" }),
    ]
  ) assertRefused(yield* Effect.flip(call), "input.token");
  for (
    const input of [
      secret,
      share([secret]),
      new Point(secret, 0),
      new Vault(secret),
      new Map([[secret, 1]]),
      Option.some(secret),
      Chunk.of(secret),
      Exit.die(secret),
      new Error("failed", { cause: secret }),
    ]
  ) assertRefused(yield* Effect.flip(client.submit(tasks.echo(input))), "");
  assert(!(yield* isInRedis(world)));
});

scenario("a server refuses a Redacted in a result or a failure, and blanks one that was thrown", function* (world) {
  yield* world.server();
  const client = yield* world.client({ storeRedacted: true }), run = (how) => client.run(tasks.secret(how));
  assertRefused(yield* Effect.flip(run("return")), "result.token");
  assertRefused(yield* Effect.flip(run("long")), "result.token");
  assertRefused(yield* Effect.flip(run("fail")), "error.token");
  const { cause: thrown } = yield* Effect.flip(run("throw")),
    died = Cause.squash((yield* Effect.exit(run("die"))).cause);
  for (const { message, token } of [thrown, died]) assertEquals([message, token], ["denied", "<redacted>"]);
  yield* client.execute(tasks.secret("fail"));
  yield* waitFor("the task's own error is logged", () => world.logs.join().includes("awaited it OutOfStock"));
  yield* client.execute(tasks.secret("return"));
  yield* waitFor("the refusal is logged", () => world.logs.join().includes("result.token is Redacted"));
  assert(!(yield* isInRedis(world)));
});

scenario("'storeRedacted' lets each side write one, and neither needs it to read one", function* (world) {
  const willing = yield* world.client({ storeRedacted: true }), plain = yield* world.client();
  yield* Effect.scoped(Effect.gen(function* () {
    yield* world.server({ storeRedacted: true });
    for (const how of ["return", "long"]) {
      assertEquals(Redacted.value((yield* plain.run(tasks.secret(how))).token), SECRET);
    }
    assertEquals(Redacted.value((yield* Effect.flip(plain.run(tasks.secret("fail")))).token), SECRET);
  }));
  assert(yield* isInRedis(world));
  yield* world.server();
  assertEquals(yield* willing.run(tasks.lengthOf(secret)), SECRET.length);
});
