import { defineTasks, type TaskContext } from "@spindle/executor/task";
import { checkAlone, type Spell } from "./feeding.ts";

export type Behaviour = "quick" | "sleeps" | "large" | "spins" | "exits" | "forks";

let log: Deno.FsFile | undefined;

/** Appends to the file that `threadData` names, where a kill cannot lose it. */
function record(id: number, { threadData }: TaskContext) {
  (log ??= Deno.openSync(threadData as string, { append: true })).writeSync(new Uint8Array(Int32Array.of(id).buffer));
}

export const tasks = defineTasks(import.meta, {
  /** A subtask's id is its place in the tree of its root, as a negative number. */
  act({ id, behaviour, spell }: { id: number; behaviour: Behaviour; spell?: Spell }, context): unknown {
    record(id, context);
    checkAlone(spell, context);
    const answer = { id, pid: Deno.pid };
    if (behaviour === "spins") { for (;;); }
    if (behaviour === "exits") Deno.exit(1);
    if (behaviour === "sleeps") return new Promise((resolve) => setTimeout(resolve, Math.abs(id) % 3, answer));
    if (behaviour !== "forks") return behaviour === "large" ? { ...answer, ballast: new Uint8Array(300_000) } : answer;
    const children = [1, 2, 3, 4, 5, 6].map((n) => tasks.act({ id: -8 * id - n, behaviour: "sleeps" }));
    return Promise.all(children.map(context.subtask)).then(() => answer);
  },
});
