// The least that any pool on Effect does: it loads Effect's core, and has a bare thread run the task.
import "effect/Effect";
import "effect/Ref";
import { Worker } from "node:worker_threads";
import { report } from "./report.js";

const worker = new Worker(new URL("./floor_thread.js", import.meta.url));
const result = await new Promise((resolve) => worker.once("message", resolve).postMessage(21));
await worker.terminate();
report(result);
