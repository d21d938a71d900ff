// Tasks and program in one file, with the guard forgotten.
import { defineTasks } from "@spindle/executor/task";
import { createPool } from "@spindle/executor/promises";

export const tasks = defineTasks(import.meta, { double: (n: number) => n * 2 });

console.log("loaded");
setTimeout(() => createPool().run(tasks.double(1)));
