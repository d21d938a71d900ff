import { defineTasks } from "@spindle/executor/task";

export type Input = { id: number; waits: boolean; ballast?: Uint8Array };

function note({ id }: Input, threadData: unknown) {
  Atomics.add(threadData as Uint8Array, id, 1);
  return id;
}

export const tasks = defineTasks(import.meta, {
  /** Counts its run in the shared tally. One that `waits` ends when it is interrupted, or soon. */
  act(input: Input, { threadData, signal }) {
    const id = note(input, threadData);
    if (!input.waits) return id;
    return new Promise<number>((resolve) => {
      const timer = setTimeout(resolve, 2, id);
      signal.onabort = () => (clearTimeout(timer), resolve(id));
    });
  },
  *count(input: Input, { threadData }) {
    for (let left = 40, id = note(input, threadData); left > 0; left--) yield id;
  },
});
