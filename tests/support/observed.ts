import { AsyncLocalStorage } from "node:async_hooks";
import { Effect } from "effect";
import { defineTasks } from "@spindle/executor/task";
import { Board } from "./board.ts";
import { MISMATCH } from "./mismatch.ts";

export const request = new AsyncLocalStorage(), user = new AsyncLocalStorage();

export const observed = defineTasks(import.meta, {
  backtrack(id: number, context) {
    Board.of(context).enter(id);
    while (!/^(a+)+$/.test(MISMATCH));
  },
  computeFor(millis: number) {
    for (const end = performance.now() + millis; performance.now() < end;);
  },
  leaf(n: number) {
    if (n === 2) throw new RangeError("two");
  },
  branch: (n: number, { subtask }) => subtask(observed.leaf(n)),
  root: (n: number, { subtask }) => subtask(observed.branch(n)),
  ["__proto__"]: () => 0,
});

const stores = () => [request.getStore(), user.getStore()];

export const inheriting = defineTasks(import.meta, {
  now: stores,
  later: () => new Promise((resolve) => setTimeout(() => resolve(stores()))),
  inEffect: () => Effect.map(Effect.sleep(1), stores),
  *rows() {
    yield stores();
  },
  below: (_, { subtask }) =>
    Promise.all([
      subtask(inheriting.now()),
      user.run("changed", () => subtask(inheriting.now())),
      subtask(ofUser.own()),
    ]),
}, { inherit: [request, user] });

export const ofUser = defineTasks(import.meta, { own: stores }, { inherit: [user] });
