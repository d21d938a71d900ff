// The same user's program on processes.
import { ThreadFactory } from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";
import { Odd, tasks } from "./tasks.js";

const pool = createPool({ coreSize: 2, interruptGrace: 100, factory: ThreadFactory.process({ memoryLimit: 500 }) });
const error = await pool.run(tasks.halve(3)).catch((error) => error);
const { _tag } = await pool.run(tasks.spin(), { timeout: 100 }).catch((error) => error);
const count = await pool.run(tasks.count(16));
await pool.close();
console.log(error instanceof Odd, _tag, count, pool.stats().stoppedThreads);
