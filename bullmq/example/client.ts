/** `deno task example:client` counts the primes below two million on the servers of the queue at `REDIS_URL`. */
import { Config, Effect, Stream } from "effect";
import { type Runner, TaskClient } from "@spindle/bullmq";
import { tasks } from "./tasks.ts";

const STEP = 50_000;
const ranges = Array.from({ length: 40 }, (_, i) => ({ from: i * STEP, to: (i + 1) * STEP }));

/** A `ThreadPool` is a `Runner` too, so this works unchanged on one machine. */
const countPrimes = (runner: Runner) => Stream.runSum(runner.map(ranges, tasks.countPrimes));

const program = Effect.gen(function* () {
  const connection = yield* Config.Redacted("REDIS_URL");
  return yield* countPrimes(yield* TaskClient.make({ queue: "primes", connection }));
});

console.log(`${await Effect.runPromise(Effect.scoped(program))} primes`);
