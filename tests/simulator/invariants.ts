// What must hold within a pool at the end of each decision.
import type { Job } from "../../lib/pool/job.ts";
import type { Line } from "../../lib/pool/line.ts";
import type { Parts } from "../../lib/pool/parts.ts";
import { world } from "./world.ts";

/** See the layout in `window.ts`. */
const SLOT_MASK = 4095, READY = 1;

/** The jobs of a line that no thread has claimed, in the order that the line would give them. */
function unclaimed(line: Line): Array<Job> {
  if (line.size === 0) return [];
  const words = line.window && new Int32Array(line.window.accessFor(0)!.buffer);
  return line.jobs().filter(({ sequence }) =>
    sequence === undefined || (words![sequence & SLOT_MASK] & SLOT_MASK) === READY
  );
}

function checkOrder(jobs: Array<Job>, isRanked: boolean) {
  for (let i = 1; i < jobs.length; i++) {
    const [a, b] = [jobs[i - 1], jobs[i]];
    if (isRanked) world.check(a.priority <= b.priority, `a job of priority ${a.priority} is ahead of ${b.priority}`);
    if (a.sequence === undefined || b.sequence === undefined) continue;
    world.check((b.sequence - a.sequence | 0) > 0, "the window is in another order than its queue");
  }
}

export function checkInvariants({ backlog, workers, ctl }: Parts, isRanked: boolean) {
  const queued = unclaimed(backlog.common);
  world.check(queued.length === 0 || !workers.hasIdle, "a job is queued while a thread idles");
  world.check(backlog.isEmpty || workers.usable.size > 0, "a queue has no thread");
  world.check(backlog.common.waiterCount === 0 || backlog.room <= 0, "a job waits for room that there is");
  world.check(queued.every((job) => !job.isSettled), "a job that has settled is queued");
  checkOrder(queued, isRanked);
  for (const { line, worker } of backlog.lanes.all) {
    const inLane = unclaimed(line);
    world.check(inLane.length === 0 || worker?.state !== "idle", "a job is in the lane of a thread that idles");
    // Those that were set aside are listed by their submission, which a custom policy can part from their arrival.
    if (inLane.every((job) => job.holder === line)) checkOrder(inLane, false);
  }
  world.check(ctl.workers >= workers.usable.size, "the ctl has lost count of a thread");
  for (const { state, slots, pinned, thread } of workers.all) {
    world.check(state !== "idle" || slots.jobCount + pinned.size === 0, "a thread idles with a job");
    const unwatched = slots.inUse().filter((slot) => slot !== slots.latest && slot !== slots.reserved);
    // Without shared memory, the host is not told when a thread takes a job up.
    world.check(
      state !== "busy" || !thread?.memory || !unwatched.some((slot) => slot.end.phase === "pending"),
      "a job could wait unwatched",
    );
    world.check(slots.jobCount === slots.jobs().length, "a thread has lost count of its jobs");
  }
}
