/** A bare thread that does the work of a tree of subtasks in one piece, and answers with its result. */
import { parentPort } from "node:worker_threads";
import { tasks as sorting } from "../../examples/merge_sort/tasks.ts";
import { Call } from "../../lib/definition.ts";
import type { Task } from "../../lib/task.ts";
import type { Leaves } from "../trees.ts";
import { burn, fib } from "../work.ts";

/** Messages carry no views, since Deno would walk their elements. */
type Buffers = ReadonlyArray<SharedArrayBuffer>;

export function sortOf([numbers, spare]: Buffers): Task {
  return sorting.sort({ numbers: new Float64Array(numbers), spare: new Float64Array(spare) });
}

/** Calls the handler of a task, and of each of its subtasks, on the spot. */
function subtask(task: Task): unknown {
  return Call.definitionOf(task).handler(task.input, { subtask });
}

export const BARE = {
  fib: ({ n }: { n: number }): number => fib(n),
  // Through `map`, as in bare.ts: inlined into a loop, `burn` runs at half the speed.
  leaves: ({ count, rounds }: Leaves): number => Array(count).fill(rounds).map(burn).reduce((a, b) => a + b),
  sort: (buffers: Buffers): unknown => subtask(sortOf(buffers)),
};

parentPort?.on(
  "message",
  async ([name, input]: [keyof typeof BARE, never]) => parentPort!.postMessage(await BARE[name](input)),
);
parentPort?.postMessage("listening");
