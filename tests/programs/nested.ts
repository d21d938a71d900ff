// Tasks and program in one file, where a task opens one pool after another.
import { Effect } from "effect";
import { defineTasks, Executors, type Task, ThreadPool } from "@spindle/executor";

const runOnNewPool = <A, E>(task: Task<A, E>) =>
  Effect.provide(ThreadPool.use((pool) => pool.run(task)), Executors.single());

/** Work that a task hands to a timer of the top level. */
const batch: Array<() => void> = [];
Deno.unrefTimer(setInterval(() => batch.splice(0).forEach((work) => work()), 1));
const inBatch = <A, E>(effect: Effect.Effect<A, E>) =>
  Effect.promise(() => new Promise<A>((resolve) => batch.push(() => resolve(Effect.runPromise(effect)))));

const inner = defineTasks(import.meta, { double: (n: number) => n * 2 });
const outer = defineTasks(import.meta, {
  quadruple: (n: number) =>
    Effect.flatMap(runOnNewPool(inner.double(n)), (twice) => inBatch(runOnNewPool(inner.double(twice)))),
});

if (import.meta.main) console.log(await Effect.runPromise(runOnNewPool(outer.quadruple(3))));
