/** `deno task example:server` serves the queue at `REDIS_URL` until Ctrl-C, and then finishes the jobs in hand. */
import { Config, Effect } from "effect";
import { Executors } from "@spindle/executor";
import { TaskServer } from "@spindle/bullmq";
import { tasks } from "./tasks.ts";

const stopSignal = Effect.callback<void>((resume) => {
  for (const signal of ["SIGINT", "SIGTERM"] as const) Deno.addSignalListener(signal, () => resume(Effect.void));
});

const program = Effect.gen(function* () {
  const connection = yield* Config.Redacted("REDIS_URL");
  yield* TaskServer.make({ queue: "primes", connection, tasks: [tasks] });
  yield* Effect.log("Serving");
  yield* stopSignal;
});

await Effect.runPromise(program.pipe(Effect.scoped, Effect.provide(Executors.fixed())));
