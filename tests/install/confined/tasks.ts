import * as Effect from "effect/Effect";
import { defineTasks } from "@spindle/executor/task";

// An Effect, since a split bundle loads the code that runs one only then.
export const tasks = defineTasks(import.meta, {
  read: (path: string) => Effect.promise(() => Deno.readFile(path).then(() => "read", (error) => error.name)),
});
