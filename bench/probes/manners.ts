/** What a pool costs the rest of the program: CPU when idle and in a trickle, and timers' lateness in a flood. */
import { delay } from "@std/async";
import { open } from "../contenders/spindle.ts";
import { answer, cpuOf, millisOf } from "../measure.ts";
import { percentile } from "../statistics.ts";
import { rowsFor } from "../rows.ts";
import { Effect, ManagedRuntime } from "effect";
import { Executors, ThreadPool } from "@spindle/executor";
import { tasks } from "../contenders/spindle_tasks.ts";

const runtime = ManagedRuntime.make(Executors.fixed(2)), pool = await runtime.runPromise(ThreadPool);
const call = (n: number): Promise<number> => runtime.runPromise(pool.run(tasks.double(n)));
for (let n = 0; n < 20_000; n++) await call(n);
await delay(500);
const idle = await cpuOf(() => delay(2000));
const every10Millis = (tick: () => unknown): Promise<number> =>
  cpuOf(async () => {
    const timer = setInterval(tick, 10);
    await delay(3000);
    clearInterval(timer);
  });
const timerAlone = await every10Millis(() => runtime.runPromise(Effect.void)),
  trickle = await every10Millis(() => call(1));

const flooded = open(), { number } = rowsFor(1), lateness: Array<number> = [];
await flooded.play(number, 500_000);
let flooding = true;
flooded.play(number, 5_000_000).then(() => flooding = false);
while (flooding) lateness.push(await millisOf(() => delay(1)) - 1);
answer({ idle, trickle, timerAlone, timerLateness: percentile(lateness, 0.99) });
