/** The most that this machine gives: threads that share a counter, with no pool and no message per task. */
import { once } from "node:events";
import { isMainThread, parentPort, Worker } from "node:worker_threads";
import { burn } from "../work.ts";
import { check, type Contender, THREADS } from "./contender.ts";

export function open(): Contender {
  const workers = Array.from({ length: THREADS }, () => new Worker(new URL(import.meta.url)));
  const listening = Promise.all(workers.map((worker) => once(worker, "message")));
  return {
    async play(row, count) {
      // Word 0 counts the tasks taken. Each of the others holds an input, and then its result.
      const words = new Int32Array(new SharedArrayBuffer(4 * (count + 1)));
      for (let index = 0; index < count; index++) words[index + 1] = row.input(index) as number;
      await listening;
      await Promise.all(workers.map((worker) => (worker.postMessage(words), once(worker, "message"))));
      for (let index = 0; index < count; index++) check(row, words[index + 1], index);
    },
    close: () => Promise.all(workers.map((worker) => worker.terminate())),
  };
}

if (!isMainThread) {
  parentPort!.on("message", (words: Int32Array) => {
    for (let at; (at = Atomics.add(words, 0, 1) + 1) < words.length;) {
      // Called directly, `burn` is inlined into this loop by a lesser compiler, and runs at half the speed it has in a pool.
      [words[at]] = words.subarray(at, at + 1).map(burn);
    }
    parentPort!.postMessage("done");
  });
  parentPort!.postMessage("listening");
}
