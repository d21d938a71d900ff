// A task prints more than a pipe holds, and the program ends as soon as it has the result.
import { writeSync } from "node:fs";
import process from "node:process";
import { ThreadFactory } from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";
import { tasks } from "./tasks.js";

const [kind, stream] = process.argv.slice(2);
await createPool({ coreSize: 1, factory: ThreadFactory[kind]() }).run(tasks.print(stream));
for (;;) {
  try {
    writeSync(process[stream].fd, "done\n");
    process.exit();
  } catch { /* The pipe is full. */ }
}
