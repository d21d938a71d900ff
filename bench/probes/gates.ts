import { defineTasks } from "@spindle/executor/task";

export const gates = defineTasks(import.meta, {
  /** Holds its thread while the word in `threadData` is 0. */
  hold: (_: void, { threadData }) => Atomics.wait(threadData as Int32Array, 0, 0),
});
