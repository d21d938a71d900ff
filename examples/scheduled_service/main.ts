// deno run --allow-read main.ts [cron]
// Samples once a second and reports on a cron schedule. On SIGTERM, a run in progress finishes first.
import { Effect } from "effect";
import { Executors, TaskScheduler } from "@spindle/executor";
import { tasks } from "./tasks.ts";

const terminated = Promise.withResolvers<void>();
Deno.addSignalListener("SIGTERM", terminated.resolve);

const service = Effect.gen(function* () {
  const scheduler = yield* TaskScheduler;
  yield* scheduler.scheduleAtFixedRate(tasks.sample(), { period: "1 second", missed: "skip", onFailure: "continue" });
  yield* scheduler.scheduleCron(tasks.report, { cron: Deno.args[0] ?? "0 6 * * MON-FRI", timeZone: "Europe/Paris" });
  yield* Effect.promise(() => terminated.promise);
});

// Leaving the layer's scope cancels both series, and waits for the runs in progress.
await Effect.runPromise(Effect.provide(service, Executors.scheduled(2, { closeTimeout: "20 seconds" })));
console.log("stopped");
