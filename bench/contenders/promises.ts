import { createPool } from "@spindle/executor/promises";
import { type Contender, playWithPromises, THREADS } from "./contender.ts";
import { taskMaker } from "./spindle.ts";

export function open(threads: number = THREADS): Contender {
  const pool = createPool({ coreSize: threads });
  return {
    play(row, count) {
      const toTask = taskMaker(row);
      return playWithPromises(row, count, (input) => pool.run(toTask(input)));
    },
    close: pool.close,
  };
}
