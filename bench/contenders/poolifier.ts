import { FixedThreadPool } from "poolifier-web-worker";
import { type Contender, playWithPromises, THREADS } from "./contender.ts";

/** By default it sends every task ahead to a thread. With `ahead` at 1 it queues them instead. */
export function open(threads: number = THREADS, ahead = 1): Contender {
  const pool = new FixedThreadPool(threads, new URL("./poolifier_worker.ts", import.meta.url), {
    enableTasksQueue: ahead === 1,
  });
  return {
    play: (row, count) =>
      playWithPromises(row, count, (input, moved) => pool.execute(input, row.task, undefined, moved)),
    close: () => pool.destroy(),
  };
}
