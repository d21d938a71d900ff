/** Scheduling, then cancelling, a great many entries: <spindle, setTimeout or fibers> <count> */
import { assertEquals } from "@std/assert";
import { Effect, Fiber, ManagedRuntime } from "effect";
import { Executors, TaskScheduler } from "@spindle/executor";
import { tasks } from "../contenders/spindle_tasks.ts";
import { answer, liveBytes, millisOf } from "../measure.ts";

const runtime = ManagedRuntime.make(Executors.scheduled(2)), scheduler = await runtime.runPromise(TaskScheduler);

/** Between one and two hours, in no order. */
const delayOf = (index: number): number => 3_600_000 + (Math.imul(index, 2654435761) >>> 0) % 3_600_000;

/** Each schedules the entries, and gives the way to cancel them. */
const ways: Record<string, (indices: Array<number>) => Promise<() => unknown>> = {
  async spindle(indices) {
    const futures = await runtime.runPromise(
      Effect.forEach(indices, (i) => scheduler.schedule(tasks.double(i), delayOf(i))),
    );
    return async () => {
      await runtime.runPromise(Effect.forEach(futures, (future) => future.cancel(), { discard: true }));
      assertEquals(runtime.runSync(scheduler.size), 0);
    };
  },
  async fibers(indices) {
    const sleeper = (i: number) =>
      Effect.forkDetach(Effect.as(Effect.sleep(delayOf(i)), i), { startImmediately: true });
    const fibers = await runtime.runPromise(Effect.forEach(indices, sleeper));
    return () => runtime.runPromise(Effect.forEach(fibers, Fiber.interrupt, { discard: true }));
  },
  setTimeout(indices) {
    const timers = indices.map((i) => setTimeout(() => i, delayOf(i)));
    return Promise.resolve(() => timers.forEach((timer) => clearTimeout(timer)));
  },
};

async function round(count: number): Promise<Record<string, number>> {
  const indices = Array.from({ length: count }, (_, i) => i), before = await liveBytes();
  let cancel: () => unknown;
  const scheduling = await millisOf(async () => cancel = await ways[Deno.args[0]](indices));
  const bytes = (await liveBytes() - before) / count;
  return { bytes, nanos: (scheduling + await millisOf(cancel!)) / count * 1e6 };
}

await round(20_000);
answer(await round(Number(Deno.args[1])));
