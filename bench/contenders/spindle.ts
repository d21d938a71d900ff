import { Effect, ManagedRuntime, Stream } from "effect";
import { Executors, ThreadPool } from "@spindle/executor";
import type { Row } from "../rows.ts";
import { callersOf, check, type Contender, THREADS } from "./contender.ts";
import { taskMaker } from "./task_maker.ts";

export function open(threads: number = THREADS): Contender {
  const runtime = ManagedRuntime.make(Executors.fixed(threads));
  return {
    play: (row, count) =>
      runtime.runPromise(ThreadPool.use((pool) => (row.mode === "map" ? viaMap : viaRun)(pool, row, count))),
    close: () => runtime.dispose(),
  };
}

function viaMap(pool: ThreadPool, row: Row, count: number): Effect.Effect<void, unknown> {
  function* inputs(): Iterable<unknown> {
    for (let index = 0; index < count; index++) yield row.input(index);
  }
  let index = 0;
  const checkAll = (results: ReadonlyArray<unknown>) =>
    Effect.sync(() => results.forEach((result) => check(row, result, index++)));
  return Effect.andThen(
    Stream.runForEachArray(pool.map(inputs(), taskMaker(row)), checkAll),
    Effect.suspend(() => index === count ? Effect.void : Effect.die(`Only ${index} of ${count} results came`)),
  );
}

function viaRun(pool: ThreadPool, row: Row, count: number): Effect.Effect<void, unknown> {
  const toTask = taskMaker(row);
  let next = 0;
  const caller = Effect.gen(function* () {
    for (let index; (index = next++) < count;) check(row, yield* pool.run(toTask(row.input(index))), index);
  });
  return Effect.all(Array.from({ length: callersOf(row) }, () => caller), { concurrency: "unbounded", discard: true });
}
