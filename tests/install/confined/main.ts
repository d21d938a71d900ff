// A program to be bundled, whose child has no permissions.
import { ThreadFactory } from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";
import { tasks } from "./tasks.ts";

const entry = new URL("./thread.js", import.meta.url);
const pool = createPool({ coreSize: 1, factory: ThreadFactory.process({ entry, permissions: "none" }) });
console.log(await pool.run(tasks.read("dist/.env")), await pool.run(tasks.read("dist/secrets.js")));
