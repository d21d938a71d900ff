/**
 * The speed of trees of subtasks, as a share of a perfect split: half the time that two bare threads take to do
 * all of the work each. <rounds per µs> [<µs per leaf>]
 */
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { ManagedRuntime } from "effect";
import { Executors, type Task, ThreadPool } from "@spindle/executor";
import { type BARE, sortOf } from "../contenders/bare_trees.ts";
import { THREADS } from "../contenders/contender.ts";
import { answer, millisOf } from "../measure.ts";
import { median } from "../statistics.ts";
import { trees } from "../trees.ts";
import { fib } from "../work.ts";

const SORTED = 10_000_000, TREE_MICROS = 600_000;
const leafMicros = Number(Deno.args[1] ?? 50);

const runtime = ManagedRuntime.make(Executors.fixed(THREADS)), pool = await runtime.runPromise(ThreadPool);
const run = (task: Task): Promise<unknown> => runtime.runPromise(pool.run(task));
const workers = Array.from(
  { length: THREADS },
  () => new Worker(new URL("../contenders/bare_trees.ts", import.meta.url)),
);
await Promise.all(workers.map((worker) => once(worker, "message")));

/** `inputOf` gives each bare thread its input, and the pool the first. The first half of the rounds warm up. */
async function shareOf<In>(
  bare: keyof typeof BARE,
  toTask: (input: In) => Task,
  inputOf: (i: number) => In,
  rounds = 7,
) {
  const shares: Array<number> = [];
  for (let round = 0; round < rounds; round++) {
    const inputs = workers.map((_, i) => inputOf(i));
    let expected: unknown, result: unknown;
    const perfect = await millisOf(async () => {
      workers.forEach((worker, i) => worker.postMessage([bare, inputs[i]]));
      [[expected]] = await Promise.all(workers.map((worker) => once(worker, "message")));
    }) / THREADS;
    const task = toTask(inputOf(0));
    shares.push(perfect / await millisOf(async () => result = await run(task)));
    if (result !== expected) throw new Error(`Wrong result for ${task.name}`);
  }
  return median(shares.slice(rounds >> 1));
}

/** The `n` of the first Fibonacci number that takes at least this long. */
let fibMicros = Infinity;
for (let i = 0; i < 10; i++) fibMicros = Math.min(fibMicros, 1000 * await millisOf(() => fib(28)));
const fibFor = (micros: number): number =>
  28 + Math.ceil(Math.log(micros / fibMicros) / Math.log((1 + Math.sqrt(5)) / 2));

const leaves = { count: Math.round(TREE_MICROS / leafMicros), rounds: Math.round(leafMicros * Number(Deno.args[0])) };
const random = Float64Array.from({ length: SORTED }, Math.random);
const buffers = workers.map(() => [0, 1].map(() => new SharedArrayBuffer(8 * SORTED)));
const numbers = buffers.map(([buffer]) => new Float64Array(buffer));

const figures = {
  fib: await shareOf("fib", trees.fib, () => ({ n: fibFor(TREE_MICROS), leaf: fibFor(leafMicros) })),
  lopsided: await shareOf("leaves", trees.lopsided, () => leaves),
  flat: await shareOf("leaves", trees.flat, () => leaves),
  sort: await shareOf("sort", sortOf, (i) => (numbers[i].set(random), buffers[i]), 5),
};
if (!numbers[0].every((number, i) => number === numbers[1][i])) throw new Error("Wrong result for sort");

const nanos: Array<number> = [];
for (let round = 0; round < 5; round++) nanos.push(5 * await millisOf(() => run(trees.oneByOne(200_000))));
answer({ ...figures, nanos: median(nanos) });
