/** A server in a process of its own. It closes when its standard input ends. */
import * as Effect from "effect/Effect";
import { Executors } from "@spindle/executor";
import { TaskServer } from "@spindle/bullmq";
import { note, tasks } from "./tasks.ts";

const [readyFile, options] = Deno.args;

await Effect.runPromise(
  Effect.gen(function* () {
    yield* TaskServer.make({ ...JSON.parse(options), tasks: [tasks] });
    note(readyFile, Deno.pid);
    yield* Effect.promise(() => new Response(Deno.stdin.readable).text());
  }).pipe(Effect.scoped, Effect.provide(Executors.fixed(2))),
);
