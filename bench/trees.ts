/** Work that splits itself. */
import { defineTasks } from "@spindle/executor/task";
import { burn, fib } from "./work.ts";

const sum = (numbers: Array<number>): number => numbers.reduce((a, b) => a + b, 0);

/** So many leaves, of so many rounds of arithmetic each. */
export interface Leaves {
  readonly count: number;
  readonly rounds: number;
}

export const trees = defineTasks(import.meta, {
  async fib({ n, leaf }: { n: number; leaf: number }, { subtask }): Promise<number> {
    if (n <= leaf) return fib(n);
    return sum(await Promise.all([subtask(trees.fib({ n: n - 1, leaf })), subtask(trees.fib({ n: n - 2, leaf }))]));
  },
  /** One side of each node has a twentieth of its leaves. */
  async lopsided({ count, rounds }: Leaves, { subtask }): Promise<number> {
    if (count === 1) return burn(rounds);
    const few = Math.ceil(count / 20);
    return sum(await Promise.all([few, count - few].map((count) => subtask(trees.lopsided({ count, rounds })))));
  },
  async flat({ count, rounds }: Leaves, { subtask }): Promise<number> {
    return sum(await Promise.all(Array.from({ length: count }, () => subtask(trees.burn(rounds)))));
  },
  async oneByOne(count: number, { subtask }): Promise<number> {
    let total = 0;
    for (let i = 0; i < count; i++) total += await subtask(trees.burn(0));
    return total;
  },
  burn,
});
