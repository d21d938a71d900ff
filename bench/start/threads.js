// What one more thread costs a program that has a pool already: <spindle | piscina>
import process from "node:process";
import { setTimeout as delay } from "node:timers/promises";

const THREADS = 7;

const makers = {
  async spindle() {
    const { createPool } = await import("@spindle/executor/promises"), { tasks } = await import("./tasks.js");
    return () => createPool({ coreSize: 1 }).run(tasks.double(21));
  },
  async piscina() {
    const { Piscina } = await import("piscina"), filename = import.meta.resolve("./double.js");
    return () => new Piscina({ filename, minThreads: 1, maxThreads: 1 }).run(21);
  },
};
const runOnNewThread = await makers[process.argv[2]]();
const megabytes = () => delay(200).then(() => process.memoryUsage.rss() / 2 ** 20);

await runOnNewThread();
const before = await megabytes(), times = [];
for (let i = 0; i < THREADS; i++) {
  const started = performance.now();
  if (await runOnNewThread() !== 42) throw new Error("Wrong result");
  times.push(performance.now() - started);
}
const millis = times.sort((a, b) => a - b)[THREADS >> 1];
console.log(JSON.stringify({ millis, megabytes: (await megabytes() - before) / THREADS }));
process.exit();
