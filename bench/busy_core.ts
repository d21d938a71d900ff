/** Keeps one core busy. */
import { once } from "node:events";
import { isMainThread, Worker, workerData } from "node:worker_threads";

/** Does `work` while a thread of this process computes. */
export async function withBusyCore<A>(work: () => Promise<A>): Promise<A> {
  const stop = new SharedArrayBuffer(4), worker = new Worker(new URL(import.meta.url), { workerData: stop });
  await once(worker, "online");
  return await work().finally(() => Atomics.store(new Int32Array(stop), 0, 1));
}

if (!isMainThread) { for (const stop = new Int32Array(workerData); Atomics.load(stop, 0) === 0;); }
