import { Effect, Option } from "effect";
import { defineTasks, transfer } from "@spindle/executor";

enum Power {
  Square = 2,
}

export const tasks = defineTasks(import.meta, {
  square: (n: number) => n ** Power.Square,
  viaSubtask: (n: number, { subtask }) => subtask(tasks.square(n)),
  sizeOf: (shared) => shared.value.length,
  zeros: (bytes = new Uint8Array(1)) => transfer(bytes, [bytes.buffer]),
  effect: (option) => Effect.succeed(Option.map(option, (n) => n + 1)),
});
