// Tasks and program in one file, where a task opens one pool after another.
import { Effect } from "effect";
import { defineTasks, Executors, type Task, ThreadPool } from "@spindle/executor";

const runOnNewPool = <A, E>(task: Task<A, E>) =>
  Effect.provide(ThreadPool.use((pool) => pool.run(task)), Executors.single());

const inner = defineTasks(import.meta, { double: (n: number) => n * 2 });
const outer = defineTasks(import.meta, {
  quadruple: (n: number) => Effect.flatMap(runOnNewPool(inner.double(n)), (twice) => runOnNewPool(inner.double(twice))),
});

if (import.meta.main) console.log(await Effect.runPromise(runOnNewPool(outer.quadruple(3))));
