/** Sorts random numbers in shared memory, on every core: deno run --allow-read examples/merge_sort/main.ts [count] */
import { Effect } from "effect";
import { Executors, ThreadPool } from "@spindle/executor";
import { tasks } from "./tasks.ts";

const count = Number(Deno.args[0] ?? 10_000_000);
if (!Number.isInteger(count) || count < 0) {
  console.error(`Cannot sort as the count must be a whole number: current value is ${JSON.stringify(Deno.args[0])}`);
  Deno.exit(2);
}
const [numbers, spare] = [0, 1].map(() => new Float64Array(new SharedArrayBuffer(8 * count)));
for (let i = 0; i < count; i++) numbers[i] = Math.random();
const expected = numbers.slice().sort();

const program = Effect.gen(function* () {
  const pool = yield* ThreadPool;
  yield* pool.run(tasks.sort({ numbers, spare }));
  const { subtasks, steals } = yield* pool.stats, isSorted = numbers.every((number, i) => number === expected[i]);
  console.log(`${count} numbers are ${isSorted ? "sorted" : "NOT sorted"}: ${subtasks} subtasks, ${steals} stolen`);
});
await Effect.runPromise(program.pipe(Effect.provide(Executors.fixed())));
