// Loads on the host alone.
import { isMainThread } from "node:worker_threads";
import { defineActor, defineTasks } from "@spindle/executor/task";

if (!isMainThread) await new Promise(() => {});

export const tasks = defineTasks(import.meta, { double: (n: number) => 2 * n });
export const Stuck = defineActor(import.meta, "Stuck", () => ({ double: (n: number) => 2 * n }));
