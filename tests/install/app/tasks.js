import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import { subtask } from "@spindle/executor/subtask";
import { defineTasks } from "@spindle/executor/task";

export class Odd extends Data.TaggedError("Odd") {}

export const tasks = defineTasks(import.meta, {
  double: (n) => n * 2,
  halve: (n) => n % 2 === 0 ? Effect.succeed(n / 2) : Effect.fail(new Odd({ n })),
  quarter: (n) => Effect.flatMap(subtask(tasks.halve(n)), (half) => subtask(tasks.halve(half))),
  async count(depth, { subtask }) {
    if (depth === 0) return 1;
    const [a, b] = await Promise.all([subtask(tasks.count(depth - 1)), subtask(tasks.count(depth - 1))]);
    return a + b;
  },
  print(stream) {
    for (let i = 0; i < 5000; i++) console[stream === "stdout" ? "log" : "error"](`${i} ${"é".repeat(50)}`);
  },
  spin: () => {
    for (;;);
  },
}, { classes: [Odd] });
