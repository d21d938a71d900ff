import { defineTasks, type TaskContext } from "@spindle/executor/task";
import { checkAlone, type Spell } from "./feeding.ts";

export const BEHAVIOURS = [
  "quick",
  "async",
  "sleeps",
  "large",
  "throws",
  "waits",
  "spins",
  "exits",
  "crashes",
] as const;
export type Behaviour = typeof BEHAVIOURS[number];

/** A tree has this many nodes at most. */
export const TREE_NODES = 63;

export type Records = {
  /** By task, and for a tree by node. */
  runs: Uint8Array;
  nodeRuns: Uint8Array;
  /** By task, how many had begun with it. Then that count. */
  places: Int32Array;
  /** By tree: its nodes that have begun and not ended. */
  alive: Int32Array;
  /** By value of `affinity`: the place in line of the last task that began. Then how many began out of turn. */
  turns: Int32Array;
};

type Act = { id: number; behaviour: Behaviour; turn?: { value: number; place: number }; tree?: number; spell?: Spell };
type Node = { tree: number; node: number; leaf: Behaviour };

/** It spares the host under `callerRuns`. */
function behave(id: number, behaviour: Behaviour, { threadName, signal }: TaskContext) {
  if (behaviour === "throws") throw new Error(`task ${id}`);
  if (behaviour === "async") return Promise.resolve(id);
  if (behaviour === "sleeps") return new Promise<number>((resolve) => setTimeout(resolve, id % 3, id));
  if (behaviour === "large") return String(id).padEnd(id % 2 ? 40_000 : 260_000);
  if (behaviour === "quick" || threadName === "caller") return id;
  if (behaviour === "spins") { for (;;); }
  if (behaviour === "exits") Deno.exit(1);
  if (behaviour === "crashes") Promise.reject(new Error(`task ${id}`));
  return new Promise<number>((resolve) => signal.aborted ? resolve(id) : signal.onabort = () => resolve(id));
}

export const tasks = defineTasks(import.meta, {
  /** Counts its run, then behaves as asked: itself, or in one leaf of a tree of subtasks. */
  act({ id, behaviour, turn, tree, spell }: Act, context): number | string | Promise<number | string> {
    const { runs, turns, places } = context.threadData as Records;
    Atomics.add(runs, id, 1);
    places[id] = Atomics.add(places, places.length - 1, 1) + 1;
    checkAlone(spell, context);
    if (turn && context.threadName !== "caller" && Atomics.exchange(turns, turn.value, turn.place) > turn.place) {
      Atomics.add(turns, turns.length - 1, 1);
    }
    if (tree === undefined) return behave(id, behaviour, context);
    return context.subtask(tasks.node({ tree, node: 0, leaf: behaviour })).then(() => id);
  },
  async node({ tree, node, leaf }: Node & { ballast?: Uint8Array }, context): Promise<unknown> {
    const { nodeRuns, alive } = context.threadData as Records, kind = (tree + node) % 16;
    Atomics.add(nodeRuns, tree * TREE_NODES + node, 1);
    Atomics.add(alive, tree, 1);
    try {
      if (node === TREE_NODES - 1) return await behave(node, leaf, context);
      if (2 * node + 1 >= TREE_NODES) {
        return await behave(node, kind === 0 ? "sleeps" : kind === 1 ? "large" : "quick", context);
      }
      const ballast = kind === 2 ? new Uint8Array(260_000) : kind === 3 ? alive : undefined;
      const children = [1, 2].map((i) =>
        context.subtask(tasks.node({ tree, node: 2 * node + i, leaf, ballast } as Node))
      );
      // Some parents end with a child still going.
      return await (kind === 4 ? children[1] : Promise.all(children));
    } finally {
      Atomics.sub(alive, tree, 1);
    }
  },
});
