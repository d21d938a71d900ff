import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import { defineTasks } from "@spindle/executor/task";

export class Odd extends Data.TaggedError("Odd") {}

export const tasks = defineTasks(import.meta, {
  double: (n) => n * 2,
  halve: (n) => n % 2 === 0 ? Effect.succeed(n / 2) : Effect.fail(new Odd({ n })),
  spin: () => {
    for (;;);
  },
}, { classes: [Odd] });
