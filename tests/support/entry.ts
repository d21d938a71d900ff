// A thread's entry, which does what its URL's query says.
import process from "node:process";
import { defineTasks } from "@spindle/executor/task";
import { serveTasks } from "@spindle/executor/thread";
import { pets, program, twins } from "./entry_tasks.ts";

const does = new URL(import.meta.url).search.slice(1);

if (does === "hushes") {
  process.on("unhandledRejection", () => {}).on("uncaughtException", () => {});
  throw new Error("The setup failed");
}
if (does === "twice") serveTasks(twins, defineTasks(import.meta, { twin() {} }));
else if (does === "handlers") serveTasks({ speak() {} });
else if (does === "pool") (await import("@spindle/executor/promises")).createPool();
else if (does !== "nothing") [pets, program, twins].forEach((set) => serveTasks(set));
