// Plain and async handlers that make Effect's values themselves, in a thread where Spindle has not loaded Effect.
import * as Chunk from "effect/Chunk";
import * as Redacted from "effect/Redacted";
import { defineTasks } from "@spindle/executor/task";

const WRAPPERS = {
  chunk: (cell: { n: number }) => Chunk.of(cell),
  secret: (cell: { n: number }) => [cell, Redacted.make("key")],
};
type Wrapper = keyof typeof WRAPPERS;

const cell = { n: 0 }, scratch = new Uint8Array(4);
const read = ([{ n }, secret]: Iterable<unknown> & Array<never>) => secret ? `${n} ${Redacted.value(secret)}` : `${n}`;

export const reusing = defineTasks(import.meta, {
  read,
  secret: (n: number) => Promise.resolve().then(() => Redacted.make(scratch.fill(n))),
  write: ([wrapper, n]: [Wrapper, number]) => WRAPPERS[wrapper](Object.assign(cell, { n })),
  inputs: (wrapper: Wrapper, { subtask }): Promise<Array<string>> =>
    Promise.all([1, 2, 3].map((n) => subtask(reusing.read(WRAPPERS[wrapper](Object.assign(cell, { n })) as never)))),
  async results(wrapper: Wrapper, { subtask }): Promise<Array<string>> {
    return (await Promise.all([1, 2, 3].map((n) => subtask(reusing.write([wrapper, n]))))).map(read as never);
  },
});
