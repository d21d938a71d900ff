import { defineTasks } from "@spindle/executor/task";

/** Below this many numbers, splitting costs more than it gains. */
const LEAF = 16_384;

/** Both are views of shared memory, so a subtask's input is small however long they are. */
type Sort = { numbers: Float64Array; spare: Float64Array; intoSpare?: boolean };
type Merge = { left: Float64Array; right: Float64Array; out: Float64Array };

export const tasks = defineTasks(import.meta, {
  async sort({ numbers, spare, intoSpare = false }: Sort, { subtask }): Promise<void> {
    if (numbers.length <= LEAF) return intoSpare ? spare.set(numbers.sort()) : void numbers.sort();
    const middle = numbers.length >> 1, [from, out] = intoSpare ? [numbers, spare] : [spare, numbers];
    const half = (start: number, end?: number) =>
      subtask(
        tasks.sort({ numbers: numbers.subarray(start, end), spare: spare.subarray(start, end), intoSpare: !intoSpare }),
      );
    await Promise.all([half(0, middle), half(middle)]);
    await subtask(tasks.merge({ left: from.subarray(0, middle), right: from.subarray(middle), out }));
  },

  /** Splits the longer side in the middle, and the other at the same value. */
  async merge({ left, right, out }: Merge, { subtask }): Promise<void> {
    if (out.length <= LEAF) return mergeInto(left, right, out);
    if (left.length < right.length) [left, right] = [right, left];
    const i = left.length >> 1, j = countBelow(right, left[i]);
    await Promise.all([
      subtask(tasks.merge({ left: left.subarray(0, i), right: right.subarray(0, j), out: out.subarray(0, i + j) })),
      subtask(tasks.merge({ left: left.subarray(i), right: right.subarray(j), out: out.subarray(i + j) })),
    ]);
  },
});

function mergeInto(left: Float64Array, right: Float64Array, out: Float64Array): void {
  let i = 0, j = 0;
  while (i < left.length && j < right.length) out[i + j] = left[i] <= right[j] ? left[i++] : right[j++];
  out.set(i < left.length ? left.subarray(i) : right.subarray(j), i + j);
}

function countBelow(sorted: Float64Array, value: number): number {
  let low = 0;
  for (let high = sorted.length, middle; low < high;) {
    if (sorted[middle = (low + high) >> 1] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}
