import { deadline } from "@std/async";
import { Cause, Effect, Layer, Logger } from "effect";
import { Executors } from "@spindle/executor";
import { TaskClient, TaskServer } from "@spindle/bullmq";
import { startRedis, until } from "./redis.ts";
import { note, notes, tasks } from "./tasks.ts";

export const path = (relative) => new URL(relative, import.meta.url).pathname;

/** Runs Deno on this package's imports. */
export function deno(command, args, options = {}) {
  const flags = ["--quiet", "--frozen", "--import-map", path("../offline/imports.json")];
  return new Deno.Command(Deno.execPath(), { args: [command, ...flags, ...args], cwd: path("../.."), ...options });
}

export const waitFor = (what, holds) => Effect.promise(() => until(what, holds));
export const started = (file, count = 1) => waitFor(`${file} has ${count} lines`, () => notes(file).length >= count);
export const open = (file) => Effect.sync(() => note(`${file}.open`, "open"));

/** A test with a Redis of its own. `body` is an Effect generator, run in a scope. */
export function scenario(name, body, redisOptions = {}) {
  Deno.test(name, async () => {
    await using redis = await startRedis(redisOptions);
    const logs = [], children = [];
    const shared = { queue: "work", connection: redis.url };
    const world = {
      redis,
      logs,
      file: (name) => `${redis.dir}/${name}`,
      ask: (command) => Effect.promise(() => command(redis.admin)),
      client: (options = {}) => TaskClient.make({ ...shared, ...options }),
      /** A server in this process. */
      server: (options = {}, pool = Executors.fixed(2)) =>
        Layer.build(Layer.provideMerge(TaskServer.layer({ ...shared, tasks: [tasks], ...options }), pool)),
      /** Servers in processes of their own. */
      spawn: (count, options = {}) =>
        Effect.promise(async () => {
          const ready = world.file("ready"), args = [ready, JSON.stringify({ ...shared, ...options })];
          const allow = ["--allow-env", "--allow-net", "--allow-read", "--allow-write"];
          const command = deno("run", [...allow, path("server_main.ts"), ...args], { stdin: "piped", stdout: "null" });
          children.push(...Array.from({ length: count }, () => command.spawn()));
          await until("the servers are ready", () => notes(ready).length === children.length);
          return children.slice(-count);
        }),
    };
    const logger = Logger.make(({ message, cause }) => logs.push(`${message} ${Cause.pretty(cause)}`));
    const program = Effect.gen(() => body(world)).pipe(Effect.scoped, Effect.provide(Logger.layer([logger])));
    try {
      await deadline(Effect.runPromise(program), 60_000);
    } finally {
      for (const child of children) {
        await Promise.try(() => child.kill("SIGKILL")).catch(() => {}); // It may have ended already.
        await child.stdin.close().catch(() => {});
        await child.status;
      }
    }
  });
}
