import { fileURLToPath } from "node:url";
import workerpool from "workerpool";
import { type Contender, playWithPromises } from "./contender.ts";

/** It cannot send tasks ahead. */
export function open(processes: number): Contender {
  const script = fileURLToPath(import.meta.resolve("./workerpool_worker.ts"));
  // `fork` does not pass on the import map, so the worker is told where its library is.
  const forkArgs = [import.meta.resolve("workerpool")];
  const pool = workerpool.pool(script, {
    workerType: "process",
    minWorkers: processes,
    maxWorkers: processes,
    forkArgs,
  });
  return {
    play: (row, count) => playWithPromises(row, count, (input) => Promise.resolve(pool.exec(row.task, [input]))),
    close: () => Promise.resolve(pool.terminate(true)),
  };
}
