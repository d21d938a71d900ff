import { defineTasks } from "@spindle/executor/task";

export const loops = defineTasks(import.meta, {
  bounds: (bounds) => bounds,
  square({ xs, from, to }) {
    for (let i = from; i < to; i++) xs[i] *= xs[i];
  },
  sum: ({ xs, from = 0, to = Infinity }) => (xs.value ?? xs).slice(from, to).reduce((a, b) => a + b, 0),
  failAt({ from, at }) {
    if (from === at) throw new RangeError("here");
  },
});
