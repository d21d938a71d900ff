import { assert, assertEquals } from "@std/assert";
import { ThreadFactory, WorkQueue } from "@spindle/executor";
import { mixCalls } from "./mixed/mixed.ts";

const POOLS = {
  unbounded: [{}, ThreadFactory.stoppable()],
  bounded: [{ queue: WorkQueue.bounded(64), rejection: "discardOldest" }, ThreadFactory.stoppable()],
  synchronous: [{ queue: WorkQueue.synchronous(), rejection: "wait" }, ThreadFactory.stoppable()],
  priority: [{ queue: WorkQueue.priority() }, ThreadFactory.web()],
  inline: [{}, ThreadFactory.inline()],
} as const;

for (const [seed, [name, [preset, factory]]] of Object.entries(POOLS).entries()) {
  Deno.test(`amid all calls, limits and cancels, timers fire and no task that ran is said not to have (${name})`, async () => {
    const ends = await mixCalls(seed, preset, factory);
    assertEquals(["success", "queued", "TaskCancelled"].filter((end) => !(ends[end] > 0)), []);
  });
}

for (const call of ["run", "submit", "schedule", "stream", "map", "mapOfStream", "invokeAll", "invokeAny", "events"]) {
  Deno.test(`timers fire while hundreds of fibers loop over ${call}`, async () => {
    assert((await mixCalls(0, {}, ThreadFactory.stoppable(), call)).success > 0);
  });
}
