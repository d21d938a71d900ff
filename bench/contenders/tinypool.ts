import { Tinypool } from "tinypool";
import { type Contender, playWithPromises, THREADS } from "./contender.ts";

/** `ahead` is how many tasks each thread is sent at once. */
export function open(threads: number = THREADS, ahead = 1): Contender {
  const filename = import.meta.resolve("./tinypool_worker.ts");
  const pool = new Tinypool({ filename, minThreads: threads, maxThreads: threads, concurrentTasksPerWorker: ahead });
  return {
    play: (row, count) =>
      playWithPromises(row, count, (input, moved) => pool.run(input, { name: row.task, transferList: moved as never })),
    close: () => pool.destroy(),
  };
}
