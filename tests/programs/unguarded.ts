// Tasks and program in one file, with the `import.meta.main` guard forgotten.
import { Effect } from "effect";
import { defineTasks, Executors, ThreadPool } from "@spindle/executor";

export const tasks = defineTasks(import.meta, { double: (n: number) => n * 2 });

console.log("loaded");
await Effect.runPromise(Effect.provide(ThreadPool.use((pool) => pool.run(tasks.double(1))), Executors.single()));
