// Every thread and child that the runtime starts preloads this again.
import process from "node:process";
import { ThreadFactory } from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";
import { probes } from "./probes.js";

const pool = createPool({ coreSize: 1, factory: ThreadFactory[process.env.KIND]() });
console.log(await pool.run(probes.reads([])).catch(({ message }) => message));
await pool.close();
