// A program to be bundled. Its argument is the kind of thread, or "bare" for one with no entry.
import { deepStrictEqual as equal, match, ok } from "node:assert";
import process from "node:process";
import { ThreadFactory } from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";
import { Debt, Left, Odd, Right, tasks, unserved } from "./tasks.ts";

console.log("top level");
const kind = process.argv[2], entry = new URL("./thread.js", import.meta.url);
const factory = kind === "bare" ? undefined : ThreadFactory[kind]({ entry });
const pool = createPool({ coreSize: 2, interruptGrace: 100, factory });
const failure = (task, options?) => pool.run(task, options).then(() => ok(false), (error) => error);

if (kind === "bare") {
  const { _tag, message } = await failure(tasks.echo(1));
  equal(_tag, "StartFailed");
  match(message, /part of a bundle.*serveTasks.*entry/);
} else {
  const [left, right, debt] = await pool.run(tasks.echo([new Left(), new Right(), new Debt(-5)]));
  equal([left instanceof Left, right instanceof Right, debt instanceof Debt, debt.cents], [true, true, true, -5]);
  const odd = await failure(tasks.halve(3));
  equal([odd instanceof Odd, odd.n], [true, 3]);
  equal((await failure(tasks.setting()))._tag, "ConfigError");
  match((await failure(tasks.throws())).stack, /too far\n +at /);
  equal(await pool.run(tasks.count(14)), 2 ** 14);
  for (const task of [unserved.stray(), tasks.strays()]) {
    match((await failure(task)).message, /"stray".*not among the tasks that the entry gives to 'serveTasks'/);
  }
  if (kind !== "web") equal((await failure(tasks.spin(), { timeout: 100 }))._tag, "TaskTimedOut");
}
await pool.close();
console.log(`stopped ${pool.stats().stoppedThreads}`);
