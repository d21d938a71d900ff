/** The time from a scheduled task's due time to its start in a thread, beside a bare `setTimeout`, in turns. */
import { ManagedRuntime } from "effect";
import { defineTasks, Executors, TaskScheduler, ThreadPool } from "@spindle/executor";
import { answer, millisOf } from "../measure.ts";
import { percentile } from "../statistics.ts";

const DELAY_MILLIS = 3;

const now = (): number => performance.timeOrigin + performance.now();
export const tasks = defineTasks(import.meta, { now });

if (import.meta.main) {
  const runtime = ManagedRuntime.make(Executors.scheduled(1)), scheduler = await runtime.runPromise(TaskScheduler);
  const pool = await runtime.runPromise(ThreadPool);
  // The thread's clock is compared with the host's by the quickest round trip.
  let skew = Infinity;
  for (let i = 0; i < 2000; i++) {
    const sent = now();
    skew = Math.min(skew, await runtime.runPromise(pool.run(tasks.now())) - sent);
  }
  const spindle: Array<number> = [], bare: Array<number> = [];
  for (let i = 0; i < 400; i++) {
    const due = now() + DELAY_MILLIS, future = runtime.runSync(scheduler.schedule(tasks.now(), DELAY_MILLIS));
    spindle.push(await runtime.runPromise(future.await) - skew - due);
    bare.push(await millisOf(() => new Promise((resolve) => setTimeout(resolve, DELAY_MILLIS))) - DELAY_MILLIS);
  }
  answer({ spindle: percentile(spindle, 0.99), bare: percentile(bare, 0.99) });
}
