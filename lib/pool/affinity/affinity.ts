/** Chooses the thread for each bucket of `affinity` values. Call these only within a decision. */
import * as Exit from "effect/Exit";
import type { Job } from "../job.ts";
import type { Lane } from "./lanes.ts";
import { abortWaiting } from "../outcomes.ts";
import type { Parts } from "../parts.ts";
import type { Worker } from "../worker.ts";

/** The lane of a job's bucket. One that is new goes to the thread that has the fewest, which may be started for it. */
export function laneOf(parts: Parts, { submission: { bucket, resident } }: Job): Lane {
  const { lanes } = parts.backlog, lane = lanes.ofBucket(bucket!) ?? lanes.bind(bucket!, choose(parts));
  if (resident !== undefined) lane.line.markResident();
  return lane;
}

/** Queues a job in its lane, or gives the thread that is free for it. Undefined if there is no room. */
export function findRoomInLane(parts: Parts, job: Job, hasPlace: boolean): Worker | "queued" | undefined {
  const { backlog, workers } = parts, { line, worker } = laneOf(parts, job);
  if (worker !== undefined && line.size === 0) {
    const isNew = worker.state === "starting" && worker.pinned.size === 0;
    if (isNew || worker.state === "idle" || worker.isOnlyInHooks) return worker;
  }
  const hasSlot = (): boolean => worker !== undefined && line.size < workers.freeSlotsOf(worker) && workers.hasFreeSlot;
  if (backlog.room <= 0 && !hasPlace && !hasSlot()) return undefined;
  line.offer(job);
  return "queued";
}

/** Finds threads for the lanes that have lost theirs. */
export function rehome(parts: Parts): void {
  const { backlog: { lanes }, workers } = parts;
  if (lanes.all.length === 0) return;
  if (!parts.residents.isEmpty) loseResidents(parts);
  const isLost = ({ worker }: Lane): boolean => worker === undefined || !workers.usable.has(worker);
  if (!lanes.all.some(isLost)) return;
  for (const lane of lanes.all.filter(isLost)) {
    const worker = lane.line.isEmpty ? undefined : workers.addWorker("affinity");
    if (worker !== undefined) lanes.handOver(lane, worker);
    else if (lane.line.isEmpty || workers.usable.size > 0) move(parts, lane, () => lanes.dissolve(lane));
  }
}

/** After `coreSize` has grown, takes buckets from the threads that have more than their share. */
export function spread(parts: Parts): void {
  const { backlog: { lanes }, settings } = parts;
  const share = Math.ceil(lanes.all.reduce((sum, { buckets }) => sum + buckets.size, 0) / settings.current.coreSize);
  for (const lane of lanes.all.filter(({ buckets }) => buckets.size > share)) {
    move(parts, lane, () => {
      // A bucket that has a job under way stays, or its next could start first, or run beside it.
      const { worker, line } = lane, underWay = [worker?.slots.jobs() ?? [], worker?.pinned.jobs() ?? [], line.jobs()];
      const staying = new Set(underWay.flat().map((job) => job.submission.bucket));
      for (const bucket of parts.residents.bucketsOf(worker!)) staying.add(bucket);
      for (const bucket of [...lane.buckets].reverse()) {
        if (lane.buckets.size > share && !staying.has(bucket)) lanes.unbind(bucket);
      }
    });
  }
}

/** Fails a job that no thread has, if it is the first since its resident was lost. */
export function failIfLost(parts: Parts, job: Job): boolean {
  const error = parts.residents.takeLoss(job);
  return error !== undefined && abortWaiting(parts, job, () => Exit.fail(error), "failed");
}

/** The numbers of a thread's residents that a job waits for, or runs on. */
export function wantedResidents({ backlog, residents }: Parts, thread: string): Array<number> {
  const worker = residents.workers().find(({ name }) => name === thread);
  if (worker === undefined) return [];
  const line = backlog.lanes.ofWorker(worker)?.line;
  const jobs = [...worker.slots.jobs(), ...worker.pinned.jobs(), ...line?.jobs() ?? [], ...line?.waiters() ?? []];
  return residents.wantedBy(worker, jobs);
}

/** For the threads that have gone. Jobs that have not been accepted meet the loss when they are. */
function loseResidents(parts: Parts): void {
  const { residents, workers, backlog, ctl } = parts;
  for (const worker of residents.workers()) {
    if (workers.usable.has(worker)) continue;
    const lines = [...workers.all.map(({ pinned }) => pinned), ...backlog.lanes.all.map(({ line }) => line)];
    const jobs = lines.flatMap((line) => line.jobs()).sort((a, b) => a.order - b.order);
    residents.lose(worker, ctl.state === "RUNNING" || jobs.length > 0);
    for (const job of jobs) if (!job.isSettled) failIfLost(parts, job);
  }
}

/** Takes a lane's jobs out, lets `unbind` change where their buckets lead, and lines them up again in order. */
function move(parts: Parts, { line }: Lane, unbind: () => void): void {
  const { backlog } = parts, jobs = backlog.takeBackAll([...line.jobs(), ...line.waiters()]);
  unbind();
  for (const job of jobs) lineUp(parts, job);
}

function lineUp(parts: Parts, job: Job): void {
  const { line, worker } = laneOf(parts, job);
  if (job.state === "waiting") line.waitForRoom(job);
  else line.offer(job);
  // It may be older than those that the thread could claim.
  worker?.recall();
}

function choose(parts: Parts): Worker | undefined {
  const { backlog: { lanes }, workers } = parts;
  const load = (worker: Worker): number =>
    (lanes.ofWorker(worker)?.buckets.size ?? 0) + (worker.state === "idle" ? 0 : 0.5);
  let best: Worker | undefined;
  for (const worker of workers.reliable()) if (best === undefined || load(worker) < load(best)) best = worker;
  return best !== undefined && load(best) === 0 ? best : workers.addWorker("affinity") ?? best;
}
