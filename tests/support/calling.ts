// Tasks that call the host.
import { Effect, Option } from "effect";
import { callback, defineTasks } from "@spindle/executor/task";

export class Point {
  x;
  constructor(x: number) {
    this.x = x;
  }
}

let left;
const outcomeOf = (promise) => promise.then((value) => ({ value }), (error) => ({ error }));

export const calling = defineTasks(import.meta, {
  call: ({ ask, args = [] }) => ask(...args),
  tryCall: ({ ask, args = [] }) => outcomeOf(ask(...args)),
  withFunction: (ask) => outcomeOf(ask({ f() {} })),
  inEffect: (ask) => Effect.map(Effect.promise(() => ask(Option.some(1))), Option.getOrThrow),
  progress({ tell, count, bytes = 0 }) {
    for (let i = 0; i < count; i++) tell(i, new Uint8Array(bytes));
    return count;
  },
  all: ({ ask, count }) => Promise.all(Array.from({ length: count }, (_, i) => ask(i))),
  async awaitsLater({ fail, pause }) {
    const failing = fail();
    await pause();
    return outcomeOf(failing);
  },
  async ignores({ fail, pause }) {
    fail(), fail();
    await pause();
  },
  leave: (ask) => void (left = ask),
  useLeft: () => outcomeOf(left()),
  dropLeft() {
    left();
    (async () => await left())();
    return new Promise((resolve) => setTimeout(resolve));
  },
  async tree({ visit, depth }, { subtask }) {
    if (depth === 0) return await visit();
    const halves = await Promise.all([0, 1].map(() => subtask(calling.tree({ visit, depth: depth - 1 }))));
    return halves[0] + halves[1];
  },
  wait: (millis) => new Promise((resolve) => setTimeout(resolve, millis)),
  async failsBesideSubtask({ tell, count }, { subtask }) {
    subtask(calling.wait(100)).catch(() => {});
    await subtask(calling.wait(1));
    await new Promise((resolve) => setTimeout(resolve, 5));
    for (let i = 0; i < count; i++) tell(i);
    throw new Error("after the calls");
  },
  passesOwn: (_, { subtask }) => subtask(calling.call({ ask: callback(() => 1) })),
  returns: (ask) => ({ ask }),
  async *rows(next) {
    for (let row; (row = await next()) !== undefined;) yield row;
  },
}, { classes: [Point] });
