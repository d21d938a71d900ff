/** Finds room for jobs. Call these only within a decision. */
import * as Exit from "effect/Exit";
import { ownInput } from "../lifecycle/input.ts";
import { failIfLost, findRoomInLane, laneOf } from "./affinity/affinity.ts";
import { putBack, readAllReports, runTask } from "./dispatcher.ts";
import type { Job } from "./job.ts";
import { refuse, reject } from "./outcomes.ts";
import type { Parts } from "./parts.ts";
import type { Worker } from "./worker.ts";

/**
 * Where a job can go. The first two are a new thread. `queued` has taken it already. A worker that is idle runs it,
 * and any other has it pinned.
 */
type Room = "beforeQueue" | "afterQueue" | "idleThread" | "queued" | Worker;

/** False if there is no room for a newcomer, which never overtakes a job that waits for the same room. */
export function tryAdmit(parts: Parts, job: Job): boolean {
  const { backlog, workers } = parts, { bucket } = job.submission;
  const line = bucket === undefined ? backlog.common : laneOf(parts, job).line;
  // Only with a queue that is neither empty nor full can an unread report make no difference.
  const isInDoubt = line.size === 0 || backlog.room <= 0 || line.waiterCount > 0;
  if (isInDoubt && (bucket !== undefined || !workers.hasIdle)) readAllReports(parts);
  if (isInDoubt || bucket !== undefined) { while (admitWaiter(parts)); }
  return line.waiterCount === 0 && admit(parts, job);
}

/** Admits the job that has waited longest of those that there is room for. */
export function admitWaiter(parts: Parts): boolean {
  const { backlog } = parts, waiter = backlog.common.firstWaiter;
  if (backlog.lanes.all.length === 0 || !backlog.lanes.all.some(({ line }) => line.waiterCount > 0)) {
    return waiter !== undefined && admit(parts, waiter);
  }
  return backlog.firstWaiters().some((job) => admit(parts, job));
}

/** Admits a job in place of the one that `discardOldest` drops. False if there is none. */
export function admitByEvicting(parts: Parts, job: Job): boolean {
  const { backlog, workers } = parts;
  // In a queue that was made smaller, the freed place would belong to nobody.
  const victim = backlog.capacity > 0 && backlog.room + workers.freeSlots >= 0 ? backlog.evict(job) : undefined;
  if (victim === undefined) return backlog.room > 0 && tryAdmit(parts, job);
  reject(parts, victim, "evicted");
  return admit(parts, job, true);
}

/** Moves what the submitter marked with `transfer`. If that fails, so does the job. */
export function takeInput(parts: Parts, job: Job): boolean {
  const { payload } = job, refusal = payload.isLent ? ownInput(job.definition.name, payload) : undefined;
  if (refusal !== undefined) refuse(parts, job, Exit.fail(refusal), "failed");
  return refusal === undefined;
}

/** Java's rule: a new thread below core, else the queue, else a new thread up to max. A free slot is room too. */
function findRoom(parts: Parts, job: Job, hasPlace: boolean): Room | undefined {
  const { workers, backlog } = parts;
  if (workers.mayGrow("beforeQueue")) return "beforeQueue";
  // A thread idles only while the queue is empty, so the job would come straight out again.
  if (workers.hasIdle) return "idleThread";
  if (backlog.offer(job)) return "queued";
  // A user's queue that refuses while it has room has a rule of its own, which gives way only to a slot for this job.
  if (backlog.room > 0 ? backlog.size < workers.freeSlots : hasPlace || workers.hasFreeSlot) {
    backlog.common.overfill(job);
    return "queued";
  }
  const free = backlog.common.size === 0 ? workers.all.find((worker) => worker.isOnlyInHooks) : undefined;
  return free ?? (workers.mayGrow("afterQueue") ? "afterQueue" : undefined);
}

/** Gives a job its place. False if there is no room. With `hasPlace`, another has just been dropped for it. */
function admit(parts: Parts, job: Job, hasPlace = false): boolean {
  const { backlog, workers, actions } = parts, { bucket } = job.submission, wasWaiting = job.state === "waiting";
  if (bucket !== undefined && failIfLost(parts, job)) return true;
  const room = bucket === undefined ? findRoom(parts, job, hasPlace) : findRoomInLane(parts, job, hasPlace);
  if (room === undefined) return false;
  if (wasWaiting && !backlog.lineOf(job).admitFirstWaiter()) return true;
  if (!takeInput(parts, job)) return room !== "queued" || backlog.lineOf(job).takeBack(job);
  if (job.owner.accepted !== undefined) actions.later(() => job.owner.accepted!(job));
  if (room === "idleThread") runTask(parts, workers.takeIdle()!, job);
  else if (room === "beforeQueue" || room === "afterQueue") {
    const worker = workers.addWorker(room)!;
    if (workers.isReliable(worker)) worker.pinned.offer(job);
    else putBack(parts, job);
  } else if (room !== "queued") {
    if (workers.takeIfIdle(room)) runTask(parts, room, job);
    else room.pinned.offer(job);
  }
  return true;
}
