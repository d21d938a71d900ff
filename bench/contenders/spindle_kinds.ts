import * as Effect from "effect/Effect";
import { defineTasks } from "@spindle/executor/task";
import { double } from "../work.ts";

export const tasks = defineTasks(import.meta, {
  // deno-lint-ignore require-await
  promised: async (n: number) => double(n),
  effectful: (n: number) => Effect.sync(() => double(n)),
  *doubles(count: number) {
    for (let n = 0; n < count; n++) yield double(n);
  },
});
