// deno task soak [seed]: a million tasks on each kind of queue.
import { QUEUES, soak } from "./soak.ts";

const TASKS = 1_000_000;

const seed = Number(Deno.args[0] ?? 1);
if (!Number.isInteger(seed)) {
  console.error(`Cannot soak as the seed must be an integer: current value is ${JSON.stringify(Deno.args[0])}`);
  Deno.exit(2);
}
for (const queue of Object.keys(QUEUES) as Array<keyof typeof QUEUES>) {
  const started = performance.now(), { state: _, coreSize: _c, maxSize: _m, ...stats } = await soak(queue, seed, TASKS);
  const counts = Object.entries(stats).filter(([, count]) => count > 0).map(([name, count]) => `${name} ${count}`);
  console.log(
    `seed ${seed}, ${queue}: ok in ${((performance.now() - started) / 1000).toFixed(1)} s; ${counts.join(", ")}`,
  );
}
