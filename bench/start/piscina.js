import { Piscina } from "piscina";
import { report } from "./report.js";

const pool = new Piscina({ filename: import.meta.resolve("./double.js"), minThreads: 1, maxThreads: 1 });
const result = await pool.run(21);
await pool.close();
report(result);
