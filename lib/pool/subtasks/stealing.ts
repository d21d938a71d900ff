/** Takes subtasks from the threads that have some to spare, for those that have none. Call these only within a decision. */
import { Claim } from "../../channel/protocol.ts";
import { runTask, watch } from "../dispatcher.ts";
import type { Job } from "../job.ts";
import type { Parts } from "../parts.ts";
import { adopt } from "./adoption.ts";
import { rootOf } from "./subtasks.ts";
import type { Worker } from "../worker.ts";

/** Finds a subtask for each thread that could run one, and watches for more on behalf of those that are left. */
export function balance(parts: Parts): void {
  const { workers, subtasks, stolen } = parts;
  if (!subtasks.hasSources && stolen.isEmpty) return;
  for (const source of subtasks.sources()) if (source.isLeaving) subtasks.removeSource(source);
  let thieves = handOut(parts);
  if (closeBatches(parts)) thieves = handOut(parts);
  stockBatches(parts);

  const isBelowCore = workers.mayGrow("subtask");
  if (isBelowCore) startThreads(parts);
  for (const source of subtasks.sources()) {
    if (isBelowCore || workers.hasIdle || thieves.some((thief) => thief !== source)) {
      if (source.thread!.subtasks!.watch(spareIn(parts, source) > 0)) subtasks.removeSource(source);
    }
  }
}

/** Gives a subtask to each thread that wants one. Returns those that are not idle and have got none. */
function handOut(parts: Parts): Array<Worker> {
  const { workers, subtasks } = parts, parked = workers.withSlotParked().filter((it) => wantsSubtask(parts, it));
  for (const worker of parked) run(parts, worker, subtasks.takeOwn(worker));
  for (let job; workers.hasIdle && (job = steal(parts, undefined, () => true));) run(parts, workers.takeIdle()!, job);
  return parked.filter((worker) =>
    worker.isParked && !worker.slots.hasStuck && !workers.isOnItsWayOut(worker) &&
    !run(parts, worker, steal(parts, worker, filterFor(worker)))
  );
}

/** Ends the batches of the thieves that have moved on. True if that has left subtasks over. */
function closeBatches(parts: Parts): boolean {
  const { stolen, subtasks } = parts;
  const left = stolen.all().flatMap(([thief, { root, size }]) => {
    const isAtIt = thief.slots.jobs().some((job) => job.isSubtask && rootOf(job).order === root);
    const willGoOn = isAtIt && !thief.isLeaving && !thief.slots.hasStuck && !isHungry(thief);
    return willGoOn && size > 0 ? [] : stolen.close(thief);
  });
  for (const job of left) subtasks.offer(job);
  return left.length > 0;
}

/** Steals ahead for the thieves whose subtasks are short: up to half of what there is. */
function stockBatches(parts: Parts): void {
  const { stolen, subtasks } = parts;
  for (const [thief, batch] of stolen.all()) {
    const { line, size, root } = batch, isOfRoot = (job: Job): boolean => rootOf(job).order === root;
    thief.connect(Claim.Stolen, line);
    if (line.size > size / 2) continue;
    const spare = subtasks.sources().reduce((sum, source) => sum + (source === thief ? 0 : spareIn(parts, source)), 0);
    let wanted = Math.min(size, (spare + line.size) >> 1) - line.size;
    // A thread that has said that it is hungry would not say so again when it found its own subtasks gone.
    const spares = (source: Worker): boolean => source === thief || isHungry(source);
    for (let job; wanted-- > 0 && (job = stealFromThreads(parts, spares, isOfRoot));) line.offer(job);
    line.mirror();
    watch(parts, thief);
  }
}

/** One that has room and only awaits takes a first subtask. After that, it says when it wants more. */
function wantsSubtask(parts: Parts, worker: Worker): boolean {
  const { slots } = worker;
  return isHungry(worker) ||
    (slots.jobCount < slots.limit && spareIn(parts, worker) === 0 && !slots.jobs().some((job) => job.isSubtask));
}

/** A full thread helps only with the tasks that it has a part in, so that no other's fate is tied to theirs. */
function filterFor({ slots }: Worker): (job: Job) => boolean {
  if (slots.jobCount < slots.limit) return () => true;
  const roots = new Set(slots.jobs().map(rootOf));
  return (job) => roots.has(rootOf(job));
}

function run(parts: Parts, worker: Worker, job: Job | undefined): boolean {
  if (job !== undefined) runTask(parts, worker, job);
  return job !== undefined;
}

function steal(parts: Parts, thief: Worker | undefined, accepts: (job: Job) => boolean): Job | undefined {
  let job = stealFromThreads(parts, (source) => source === thief, accepts);
  for (const [, { line }] of parts.stolen.all()) {
    job ??= line.head && accepts(line.head) ? line.poll() : undefined;
  }
  return job;
}

function stealFromThreads(
  parts: Parts,
  spares: (source: Worker) => boolean,
  accepts: (job: Job) => boolean,
): Job | undefined {
  const { subtasks } = parts;
  for (const source of subtasks.sources()) {
    if (spares(source)) continue;
    const waiting = subtasks.takeOldest(source, accepts);
    if (waiting !== undefined) return waiting;
    const subtask = source.thread!.subtasks!.steal((slot) => {
      const parent = source.slots.all[slot]?.job;
      return parent !== undefined && !parent.isInterrupted && accepts(parent);
    });
    if (subtask !== undefined) return adopt(parts, source, subtask);
  }
  return undefined;
}

function startThreads(parts: Parts): void {
  const { workers, subtasks } = parts;
  let wanted = -workers.all.filter((worker) => worker.state === "starting").length;
  for (const source of subtasks.sources()) wanted += spareIn(parts, source);
  while (wanted-- > 0 && workers.addWorker("subtask"));
}

function isHungry({ thread }: Worker): boolean {
  return thread?.subtasks?.isHungry === true;
}

function spareIn(parts: Parts, worker: Worker): number {
  return (worker.thread?.subtasks?.size ?? 0) + parts.subtasks.countOf(worker);
}
