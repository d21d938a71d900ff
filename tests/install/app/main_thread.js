// A guard that is right for threads, and wrong for processes.
import { setTimeout } from "node:timers/promises";
import { isMainThread } from "node:worker_threads";
import { defineTasks, ThreadFactory } from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";

export const tasks = defineTasks(import.meta, { nap: () => setTimeout(2000) });

async function main() {
  console.log("started");
  await setTimeout(50);
  const pool = createPool({ coreSize: 1, factory: ThreadFactory.process() });
  await pool.run(tasks.nap()).catch(({ message }) => console.log(message.split("\n")[0]));
  await pool.close();
}
if (isMainThread) main();
