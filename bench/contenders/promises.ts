import type { Layer } from "effect";
import type { InvalidConfig } from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";
import { type Contender, playWithPromises, THREADS } from "./contender.ts";
import { taskMaker } from "./task_maker.ts";

export function open(threads: number = THREADS, _ahead = 1, factory?: Layer.Layer<never, InvalidConfig>): Contender {
  const pool = createPool({ coreSize: threads, factory });
  return {
    play(row, count) {
      const toTask = taskMaker(row);
      return playWithPromises(row, count, (input) => pool.run(toTask(input)));
    },
    close: pool.close,
  };
}
