// Tasks and program in one file, where a task opens one pool after another, from wherever its work goes on.
import { Effect } from "effect";
import { defineTasks, Executors, type Task, ThreadPool } from "@spindle/executor";

const runOnNewPool = <A, E>(task: Task<A, E>) =>
  Effect.runPromise(Effect.provide(ThreadPool.use((pool) => pool.run(task)), Executors.single()));

const tasks = defineTasks(import.meta, {
  double: (n: number) => n * 2,
  doubleElsewhere: (n: number): Promise<number> => runOnNewPool(tasks.double(n)),
  async octuple(n: number, { subtask }): Promise<number> {
    const twice = await runOnNewPool(tasks.double(n));
    const fourTimes = await new Promise<number>((resolve) =>
      setTimeout(() => resolve(runOnNewPool(tasks.double(twice))))
    );
    return await subtask(tasks.doubleElsewhere(fourTimes));
  },
});

if (import.meta.main) console.log(await runOnNewPool(tasks.octuple(3)));
