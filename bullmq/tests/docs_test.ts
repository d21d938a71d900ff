import { assert, assertEquals } from "@std/assert";
import { Effect } from "effect";
import { deno, path, scenario } from "./support/harness.ts";

const read = (relative) => Deno.readTextFileSync(path(`../../${relative}`));

Deno.test("the code in the docs and doc comments type-checks", async () => {
  const sources = ["mod.ts", "lib/client/task_client.ts", "lib/server/task_server.ts", "../lib/remote.ts"];
  const texts = [
    ...["README.md", "../docs/many-machines.md"].map(read),
    ...sources.map((source) => read(source).replace(/^ \* ?/gm, "")),
  ];
  const blocks = texts.flatMap((text) => [...text.matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code));
  assert(blocks.length >= texts.length);
  const dir = await Deno.makeTempDir();
  try {
    blocks.forEach((code, i) => Deno.writeTextFileSync(`${dir}/${/^\/\/ (\w+)\.ts/.exec(code)?.[1] ?? i}.ts`, code));
    const files = [...Deno.readDirSync(dir)].map(({ name }) => `${dir}/${name}`);
    const { success, stderr } = await deno("check", files).output();
    assert(success, new TextDecoder().decode(stderr));
  } finally {
    await Deno.remove(dir, { recursive: true });
  }
});

scenario("the example counts its primes, and its server ends on SIGTERM", function* (world) {
  const options = { env: { REDIS_URL: world.redis.url }, stdout: "piped" }, allow = ["--allow-env", "--allow-net"];
  const server = yield* Effect.acquireRelease(
    Effect.sync(() =>
      deno("run", [...allow, "--allow-read", "example/server.ts"], { ...options, stdout: "null" }).spawn()
    ),
    (server) => Effect.promise(() => server[Symbol.asyncDispose]()),
  );
  const { stdout } = yield* Effect.promise(() => deno("run", [...allow, "example/client.ts"], options).output());
  assertEquals(new TextDecoder().decode(stdout), "148933 primes\n");
  server.kill("SIGTERM");
  assertEquals((yield* Effect.promise(() => server.status)).code, 0);
});

scenario("the guide's client prints what its comment says", function* (world) {
  const blocks = [...read("../docs/many-machines.md").matchAll(/^```ts\n(\/\/ (\w+\.ts).*?)^```/gms)];
  for (const [, code, name] of blocks) Deno.writeTextFileSync(world.file(name), code);
  const run = (name) => deno("run", ["-A", world.file(name)], { env: { REDIS_URL: world.redis.url }, stdout: "piped" });
  yield* Effect.acquireRelease(
    Effect.sync(() => run("server.ts").spawn()),
    (server) => Effect.promise(() => (server.kill(), server.output())),
  );
  const { stdout } = yield* Effect.promise(() => run("client.ts").output());
  const [, stated] = /console\.log\(.*\); \/\/ (.*\n)/.exec(Deno.readTextFileSync(world.file("client.ts")));
  assertEquals(new TextDecoder().decode(stdout), stated);
});
