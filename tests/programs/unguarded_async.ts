// The same mistake, in a program that opens its pool only after its module has loaded.
import { Effect, Option, Stream } from "effect";
import { delay } from "@std/async";
import { defineTasks, Executors, ThreadPool } from "@spindle/executor";

const { promise: taskRan, resolve } = Promise.withResolvers<void>();
export const tasks = defineTasks(import.meta, { ping: () => void delay(0).then(resolve) });

const program = Effect.gen(function* () {
  const pool = yield* ThreadPool, stayUp = setInterval(() => {}, 60_000);
  const crash = Stream.runHead(Stream.filter(pool.events, (event) => event._tag === "ThreadCrashed"));
  const [event] = yield* Effect.all([crash, pool.run(tasks.ping())], { concurrency: 2 });
  console.error(String(Option.getOrThrow(event).cause));
  clearInterval(stayUp);
});

(import.meta.main ? Promise.resolve() : taskRan).then(() =>
  Effect.runPromise(Effect.provide(program, Executors.single()))
);
