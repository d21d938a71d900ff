import { Claim } from "../channel/protocol.ts";
import type { Parts } from "./parts.ts";
import type { Worker } from "./worker.ts";

/** The windows that a thread may claim its next job from, as `Claim` bits. With none, it parks and the host decides. */
export function claimsOf(worker: Worker, { ctl, workers, backlog, stolen, settings }: Parts): number {
  if (worker.isLeaving) return Claim.None;
  const ofSubtasks = stolen.has(worker) ? Claim.Stolen : Claim.None, lane = backlog.lanes.ofWorker(worker)?.line;
  // Above `maxSize`, whichever thread ends its task first must leave.
  if (ctl.state === "STOP" || workers.isAboveMax || worker.isOutdated) return ofSubtasks;
  // These jobs come before any in a window.
  if (worker.pinned.size > 0 || backlog.common.hasAhead || lane?.hasAhead) return ofSubtasks;
  if (lane === undefined) return ofSubtasks | Claim.Common;
  if (lane.hasHadResidents && settings.current.concurrency > 1) {
    return ofSubtasks | (lane.size > 0 ? Claim.None : Claim.Common);
  }
  // While its lane has jobs, only the host can tell which of the two lines comes first.
  return ofSubtasks | Claim.Own | (lane.size > 0 ? Claim.None : Claim.Common);
}
