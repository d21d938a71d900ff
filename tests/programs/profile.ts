// Prints the threads that a profile has. Its argument is the kind of thread.
import { createPool, ThreadFactory } from "@spindle/executor/promises";

await using pool = createPool({ coreSize: 1, factory: ThreadFactory[Deno.args[0] ?? "stoppable"]() });
await pool.prestartCoreThread();
console.log(...Object.keys((await pool.profile(10)).threads));
