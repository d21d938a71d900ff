// A new user's program. It is JavaScript so that Node can run it too.
import { Effect, Logger } from "effect";
import { Executors, TaskScheduler, ThreadPool } from "@spindle/executor";
import { promisesOf } from "@spindle/executor/promises";
import { TaskCodec } from "@spindle/executor/remote";
import { Odd, tasks } from "./tasks.js";

const program = Effect.gen(function* () {
  const pool = yield* ThreadPool, scheduler = yield* TaskScheduler;
  const codec = TaskCodec.of(tasks.double());
  const doubled = yield* Effect.promise(() => promisesOf(pool).run(codec.loadTask(codec.storeInput(21, 100))));
  const error = yield* Effect.flip(pool.run(tasks.halve(3)));
  yield* Effect.flip(pool.run(tasks.spin(), { timeout: 100 }));
  const later = yield* (yield* scheduler.schedule(tasks.halve(8), "10 millis")).await;
  yield* pool.reconfigure({ coreSize: 2, maxSize: 2, concurrency: 2 });
  const split = yield* Effect.all([pool.run(tasks.quarter(8), { affinity: "a" }), pool.run(tasks.count(16))]);
  console.log(split.join(), doubled, error instanceof Odd, error.n, later, (yield* pool.stats).stoppedThreads);
});
await Effect.runPromise(
  program.pipe(Effect.provide(Executors.scheduled(1, { interruptGrace: 100 })), Effect.provide(Logger.layer([]))),
);
