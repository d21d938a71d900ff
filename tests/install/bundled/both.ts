// One file that is the program and the threads' entry.
import { serveTasks } from "@spindle/executor/thread";
import { ThreadFactory } from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";
import { tasks } from "./tasks.ts";

serveTasks(tasks);

if (import.meta.main) {
  const pool = createPool({ coreSize: 2, factory: ThreadFactory.stoppable({ entry: import.meta.url }) });
  console.log(`counted ${await pool.run(tasks.count(4))}`);
  await pool.close();
}
