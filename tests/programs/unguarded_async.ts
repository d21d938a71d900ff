// The same mistake, in a program whose thread opens its pool only while a task is running there.
import { defineTasks } from "@spindle/executor/task";
import { createPool } from "@spindle/executor/promises";

const { promise: taskBegan, resolve } = Promise.withResolvers<void>();
export const tasks = defineTasks(import.meta, { stay: () => new Promise(() => resolve()) });

if (!import.meta.main) taskBegan.then(main);
else await main();

async function main() {
  console.log("started");
  await using pool = createPool({ coreSize: 1 });
  await pool.run(tasks.stay());
}
