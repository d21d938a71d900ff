import { createPool } from "@spindle/executor/promises";
import { report } from "./report.js";
import { tasks } from "./tasks.js";

const pool = createPool({ coreSize: 1 });
const result = await pool.run(tasks.double(21));
await pool.close();
report(result);
