/** A bare thread that does the work of a tree of subtasks in one piece, and answers with its result. */
import { parentPort } from "node:worker_threads";
import { LEAF, mergeInto } from "../../examples/merge_sort/tasks.ts";
import type { Leaves } from "../trees.ts";
import { burn, fib } from "../work.ts";

function sort(numbers: Float64Array, spare: Float64Array, intoSpare: boolean): void {
  if (numbers.length <= LEAF) return intoSpare ? spare.set(numbers.sort()) : void numbers.sort();
  const middle = numbers.length >> 1, [from, out] = intoSpare ? [numbers, spare] : [spare, numbers];
  sort(numbers.subarray(0, middle), spare.subarray(0, middle), !intoSpare);
  sort(numbers.subarray(middle), spare.subarray(middle), !intoSpare);
  mergeInto(from.subarray(0, middle), from.subarray(middle), out);
}

export const BARE = {
  fib: ({ n }: { n: number }): number => fib(n),
  // Through `map`, as in bare.ts: inlined into a loop, `burn` runs at half the speed.
  leaves: ({ count, rounds }: Leaves): number => Array(count).fill(rounds).map(burn).reduce((a, b) => a + b),
  sort: ({ numbers, spare }: Record<"numbers" | "spare", Float64Array>): void => sort(numbers, spare, false),
};

parentPort?.on("message", ([name, input]: [keyof typeof BARE, never]) => parentPort!.postMessage(BARE[name](input)));
parentPort?.postMessage("listening");
