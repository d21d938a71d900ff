/** The cost of each task when a great many are queued at once: <count> */
import { Duration, Effect } from "effect";
import { Executors, ThreadPool } from "@spindle/executor";
import { tasks } from "../contenders/spindle_tasks.ts";
import { answer, liveBytes } from "../measure.ts";
import { rowsFor } from "../rows.ts";
import type { Item } from "../work.ts";
import { gates } from "./gates.ts";

const { object } = rowsFor(1), gate = new Int32Array(new SharedArrayBuffer(4));

const round = Effect.fnUntraced(function* (count: number) {
  const pool = yield* ThreadPool;
  Atomics.store(gate, 0, 0);
  for (let thread = 0; thread < 2; thread++) yield* pool.execute(gates.hold());
  const before = yield* Effect.promise(liveBytes);
  const [filling] = yield* Effect.timed(Effect.gen(function* () {
    for (let i = 0; i < count; i++) yield* pool.execute(tasks.price(object.input(i) as Item));
  }));
  const bytes = ((yield* Effect.promise(liveBytes)) - before) / count;
  Atomics.store(gate, 0, 1);
  Atomics.notify(gate, 0);
  const [draining] = yield* Effect.timed(pool.run(tasks.double(1)));
  return { bytes, nanos: Number(Duration.toNanosUnsafe(Duration.sum(filling, draining))) / count };
});

const program = Effect.andThen(round(50_000), round(Number(Deno.args[0])));
answer(await Effect.runPromise(Effect.provide(program, Executors.fixed(2, { threadData: gate }))));
