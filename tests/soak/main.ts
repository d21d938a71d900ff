// deno task soak [seed] [threads|processes]: on each kind of queue, a million tasks, or a quarter of that on processes.
import { soakProcesses } from "./processes.ts";
import { QUEUES, soak } from "./soak.ts";

const TASKS = 1_000_000;

const seed = Number(Deno.args[0] ?? 1);
if (!Number.isInteger(seed)) {
  console.error(`Cannot soak as the seed must be an integer: current value is ${JSON.stringify(Deno.args[0])}`);
  Deno.exit(2);
}
const SOAKS = { threads: [soak, TASKS], processes: [soakProcesses, TASKS / 4] } as const;
if (Deno.args[1] !== undefined && !(Deno.args[1] in SOAKS)) {
  console.error(
    `Cannot soak as the kind must be threads or processes: current value is ${JSON.stringify(Deno.args[1])}`,
  );
  Deno.exit(2);
}
for (const [kind, [run, total]] of Object.entries(SOAKS)) {
  if (Deno.args[1] !== undefined && Deno.args[1] !== kind) continue;
  for (const queue of Object.keys(QUEUES) as Array<keyof typeof QUEUES>) {
    const started = performance.now(),
      { state: _, coreSize: _c, maxSize: _m, ...stats } = await run(queue, seed, total);
    const counts = Object.entries(stats).filter(([, count]) => count > 0).map(([name, count]) => `${name} ${count}`);
    const seconds = ((performance.now() - started) / 1000).toFixed(1);
    console.log(`seed ${seed}, ${kind}, ${queue}: ok in ${seconds} s; ${counts.join(", ")}`);
  }
}
