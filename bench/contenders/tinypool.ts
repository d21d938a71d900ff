import { Tinypool } from "tinypool";
import { type Contender, playWithPromises, THREADS } from "./contender.ts";

/** `ahead` is how many tasks each thread is sent at once. */
export function open(
  threads: number = THREADS,
  ahead = 1,
  runtime: "worker_threads" | "child_process" = "worker_threads",
): Contender {
  // `fork` does not pass on the import map, so a process cannot import tinypool.
  const filename = import.meta.resolve(runtime === "child_process" ? "../work.ts" : "./tinypool_worker.ts");
  const pool = new Tinypool({
    filename,
    runtime,
    minThreads: threads,
    maxThreads: threads,
    concurrentTasksPerWorker: ahead,
  });
  return {
    play: (row, count) =>
      playWithPromises(row, count, (input, moved) => pool.run(input, { name: row.task, transferList: moved as never })),
    close: () => pool.destroy(),
  };
}
