import process from "node:process";
import { Option } from "effect";
import { createPool, ThreadFactory } from "@spindle/executor/promises";
import { share } from "@spindle/executor/task";
import { tasks } from "./tasks.ts";

async function main() {
  for (const factory of [ThreadFactory.stoppable(), ThreadFactory.process()]) {
    const pool = createPool({ coreSize: 1, factory });
    const all = [tasks.square(3), tasks.viaSubtask(4), tasks.sizeOf(share([1, 2, 3])), tasks.zeros()];
    const results = await Promise.all(all.map((task) => pool.run(task)));
    results.push(Option.getOrThrow(await pool.run(tasks.effect(Option.some(6)))));
    console.log(`${parseInt(process.versions.node)}: ${results.join(" ")}`);
    await pool.close();
  }
}
main();
