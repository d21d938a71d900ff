import { defineTasks } from "@spindle/executor/task";

export const BEHAVIOURS = ["quick", "async", "large", "throws", "waits", "spins", "exits", "crashes"] as const;

export const tasks = defineTasks(import.meta, {
  /** Counts its run in the shared tally, then behaves as asked. It spares the host under `callerRuns`. */
  act({ id, behaviour }: { id: number; behaviour: typeof BEHAVIOURS[number] }, { threadData, threadName, signal }) {
    Atomics.add(threadData as Uint8Array, id, 1);
    if (behaviour === "throws") throw new Error(`task ${id}`);
    if (behaviour === "async") return Promise.resolve(id);
    if (behaviour === "large") return String(id).padEnd(40_000);
    if (behaviour === "quick" || threadName === "caller") return id;
    if (behaviour === "spins") { for (;;); }
    if (behaviour === "exits") Deno.exit(1);
    if (behaviour === "crashes") Promise.reject(new Error(`task ${id}`));
    return new Promise<number>((resolve) => signal.aborted ? resolve(id) : signal.onabort = () => resolve(id));
  },
});
