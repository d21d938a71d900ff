/** Takes accepted jobs to threads, and their results back. Call these only within a decision. */
import * as Effect from "effect/Effect";
import { Claim, endsRun, hasClaimed, Kind, type Message, Next, type Report } from "../channel/protocol.ts";
import { loneNumber } from "../codec/decode.ts";
import { retain } from "../codec/encode.ts";
import { now } from "../platform/time/clock.ts";
import { claimsOf } from "./claims.ts";
import type { Sender } from "./context/questions.ts";
import type { Job } from "./job.ts";
import { conclude, concludeEarly, release, settle, timedOut } from "./outcomes.ts";
import type { Parts } from "./parts.ts";
import type { Slot } from "./slots/slot.ts";
import { hearOfStealing, hearOfSubtasks, noteSubtaskEnd } from "./subtasks/adoption.ts";
import { rootOf } from "./subtasks/subtasks.ts";
import type { Worker } from "./worker.ts";

/** Decides what a thread with a parked slot does next: run a task, leave, or idle. */
export function getTask(parts: Parts, worker: Worker): void {
  const { settings, workers, backlog } = parts;
  // The next task's hook would wait behind these, so the task is better off with another thread.
  if (settings.beforeExecute !== undefined && !worker.hooks.areDone) return worker.awaitHooks();
  // Beside other jobs, it gets one only from `fillThreads`, after the idle threads.
  if (worker.slots.jobCount > 0) return;
  if (worker.isOutdated) return workers.recycle(worker);
  if (worker.pinned.size > 0) return runTask(parts, worker, worker.pinned.poll()!);
  if (workers.isAboveMax && !worker.isKept) return workers.retire(worker, "retired");
  if (worker.tasksLeft <= 0) return workers.recycle(worker);
  const job = backlog.pollFor(worker);
  if (job === undefined) workers.letIdle(worker);
  else runTask(parts, worker, job);
}

/** Gives waiting jobs to the threads that can take them: first the idle ones, then those with room. */
export function fillThreads(parts: Parts): void {
  const { workers, backlog } = parts;
  for (const { line, worker } of backlog.lanes.all) {
    if (line.size > 0 && worker?.state === "idle" && workers.takeIfIdle(worker)) getTask(parts, worker);
  }
  for (let job; workers.hasIdle && (job = backlog.common.poll());) runTask(parts, workers.takeIdle()!, job);
  if (!workers.haveSlotParked) return;
  for (const worker of workers.withSlotParked()) {
    if (worker.slots.jobCount >= worker.slots.limit || worker.isOutdated) continue;
    const job = worker.pinned.poll() ?? (workers.isOnItsWayOut(worker) ? undefined : backlog.pollFor(worker));
    if (job !== undefined) runTask(parts, worker, job);
  }
}

/** Gives a job to a thread's parked slot. It is sent at the end of the decision, or after `beforeExecute`. */
export function runTask(parts: Parts, worker: Worker, job: Job): void {
  const { beforeExecute } = parts.settings;
  worker.reserve(job);
  if (beforeExecute === undefined || job.isSubtask) return parts.workers.markUnsent(worker);
  worker.awaitHooks(() => job.isSettled ? Effect.void : beforeExecute(job.task, worker.name));
}

/** After a worker's last hook, the task that `beforeExecute` held back goes ahead, or the thread gets another. */
export function afterHooks(parts: Parts, worker: Worker): void {
  worker.endHooks();
  now(); // The hand-off goes by the last reading of the clock, and hooks take their time.
  if (worker.slots.reserved === undefined) getTask(parts, worker);
  else parts.workers.markUnsent(worker);
}

/**
 * Sends the jobs that threads have been given. The windows must be full by now, or each thread would wake for one task
 * and park again. False if it stopped at a job that has settled meanwhile, whose thread needs another.
 */
export function handOff(parts: Parts): boolean {
  const { workers, backlog: { common, lanes } } = parts;
  for (let worker; (worker = workers.takeUnsent()) !== undefined;) {
    const { reserved } = worker.slots;
    if (reserved === undefined || worker.isLeaving) continue;
    if (reserved.job!.isSettled) {
      vacate(parts, worker, reserved);
      getTask(parts, worker);
      return false;
    }
    worker.connect(Claim.Own, lanes.ofWorker(worker)?.line);
    worker.handOff(common, claimsOf(worker, parts));
    watch(parts, worker);
  }
  return true;
}

/** Tells each thread what it may claim now. One that idles is told with its next job. */
export function updateClaims(parts: Parts): void {
  const { all } = parts.workers;
  for (let i = 0; i < all.length; i++) if (all[i].state !== "idle") all[i].setClaims(claimsOf(all[i], parts));
}

/** The claims come first, or a thread could claim a job that has only just become the wrong one. */
export function fillWindows(parts: Parts): void {
  updateClaims(parts);
  if (!parts.backlog.isEmpty) parts.backlog.mirror();
}

/** Asks a thread for its next reports. */
export function watch(parts: Parts, worker: Worker): void {
  const { backlog, stolen, ctl } = parts;
  const own = (!stolen.isEmpty && stolen.lineOf(worker)?.size) || backlog.lanes.ofWorker(worker)?.line.window?.size;
  // Half of the thread's share of the windows, so that the host is back before they run dry.
  worker.watch((own || (backlog.common.window?.size ?? 0) / ctl.workers) / 2);
}

/** Brings the pool up to date with one thread. */
export function readReports(parts: Parts, worker: Worker): void {
  for (let report; (report = worker.thread?.nextReport()) !== undefined;) {
    if (endsRun(report.kind)) runEnded(parts, worker, report);
    else noteProgress(parts, worker, report);
  }
  worker.watchPickUp();
}

/** Brings the pool up to date with all of them, as it must be before it refuses a task or answers a question. */
export function readAllReports(parts: Parts): void {
  for (const worker of parts.workers.all) readReports(parts, worker);
}

/** Takes its job from a slot that is done with it. The job must have settled. */
export function vacate(parts: Parts, worker: Worker, slot: Slot): void {
  const job = worker.slots.drop(slot), { afterExecute } = parts.settings;
  release(parts, job);
  if (afterExecute === undefined || job.isSubtask) return;
  worker.addHook("afterExecute", () => afterExecute(job.task, job.exit!));
}

/** Puts a job that lost its thread before it began back in its line. */
export function putBack(parts: Parts, job: Job): void {
  if (job.isSettled) return release(parts, job);
  if (job.isSubtask) return parts.subtasks.offer(job);
  if (job.limits?.waitIsOver) return settle(parts, job, timedOut("queueTimeout")(job, false), "failed");
  parts.backlog.lineOf(job).putBack(job);
  updateClaims(parts);
}

/** Takes its job from a slot whose run has been revoked. */
export function takeBackRevoked(parts: Parts, worker: Worker, slot: Slot): void {
  const { workers, backlog } = parts, job = slot.job!;
  if (job.submission.call === "broadcast" && job.state === "running" && !job.limits?.waitIsOver) {
    worker.pinned.putBack(worker.slots.drop(slot));
  } else {
    putBack(parts, worker.slots.drop(slot));
    const isBlocked = worker.slots.jobCount === 0;
    if (isBlocked && job.isQueued && backlog.lineOf(job) === backlog.common && !workers.hasIdle) {
      workers.addWorker("lost");
    }
  }
}

/** Acts on a message from a job's run that does not end it. False if it is not about the job's outcome or output. */
export function hear(parts: Parts, job: Job | undefined, sender: Sender, message: Message): boolean {
  const { kind, payload } = message;
  if (kind >= Kind.Early) concludeEarly(parts, job!, { kind: (kind - Kind.Early) as Kind, payload });
  else if (kind === Kind.Element) {
    const action = job!.isSettled ? undefined : job!.owner.element!(retain(payload));
    if (action !== undefined) parts.actions.later(action);
  } else if (kind === Kind.Ask) parts.questions.hear(job && rootOf(job), sender, payload);
  else return parts.services.hear(job?.submission.context, sender, message) || hearOfSubtasks(parts, job!, message);
  return true;
}

function runEnded(parts: Parts, worker: Worker, report: Report): void {
  const slot = worker.slot(report.slot), { job } = slot;
  if (job === undefined || report.kind === Kind.Revoked) {
    // A child process revokes a run some time after it was asked to.
    if (job !== undefined) takeBackRevoked(parts, worker, slot);
    worker.slots.markUnstuck(slot);
    slot.markComeRound();
  } else {
    if (report.kind !== Kind.Value && triesNewThread(parts, worker, slot, report)) return;
    if (job.isSubtask) noteSubtaskEnd(parts, worker, job, report.took);
    else worker.countTask();
    noteRun(parts, slot, report);
    conclude(parts, job, report);
    vacate(parts, worker, slot);
  }
  goOn(parts, worker, slot, report);
}

/** Records the times of a slot's run, which is over. */
export function noteRun({ telemetry }: Parts, slot: Slot, { began, took }: Pick<Report, "began" | "took">): void {
  const job = slot.job!, { runListeners } = telemetry;
  if (!job.isSubtask) {
    const record = telemetry.recordOf(job.definition);
    record.waitTime.observe(began - job.submittedAt);
    record.runTime.observe(took);
  }
  for (let i = 0; i < runListeners.length; i++) runListeners[i](slot.runOf(job, began + took, began));
}

/** Follows what a slot that has no job says it does next. */
function goOn(parts: Parts, worker: Worker, slot: Slot, { kind, next, claimed, began, took }: Report): void {
  if (hasClaimed(next)) {
    const { backlog: { common, lanes }, stolen } = parts;
    const own = next === Next.ClaimedStolen ? stolen.lineOf(worker) : lanes.ofWorker(worker)?.line;
    const job = (next === Next.ClaimedCommon ? common : own!).claimed(claimed);
    worker.slots.take(slot, job, endsRun(kind) ? began + took : began);
    if (job.isInterrupted) worker.interrupt(slot);
    return;
  }
  if (next === Next.Parked) worker.slots.park(slot);
  if (worker.isParked) getTask(parts, worker);
}

/** A thread remembers a failed import for good, so the next try at that module takes a new one. */
function triesNewThread(parts: Parts, worker: Worker, slot: Slot, { kind, next }: Report): boolean {
  if (kind !== Kind.LoadFailed && kind !== Kind.StillNotLoaded) return false;
  const job = slot.job!, backOff = parts.workers.loadsOf(job.definition.url);
  if (kind === Kind.LoadFailed) backOff.fail();
  const wouldIdle = worker.slots.jobCount === 1 && (next === Next.Parked || (next === Next.Freed && worker.isParked));
  if (
    backOff.remaining > 0 || job.isSettled || job.payload.isSpent || worker.isLeaving || worker.isKept || !wouldIdle
  ) return false;
  worker.pinned.putBack(worker.slots.drop(slot));
  parts.workers.retire(worker, "retired");
  parts.workers.replace(worker);
  return true;
}

/** A thread that has lost its last resident may have stayed only for that. */
function noteResident(parts: Parts, worker: Worker, slot: Slot, number: number): void {
  if (number > 0) return slot.job && parts.residents.add(worker, number, slot.job);
  if (worker.isLeaving) return; // It lets go of them all, and nobody has asked for that.
  parts.residents.remove(worker, -number);
  if (!worker.isKept && parts.workers.takeIfIdle(worker)) getTask(parts, worker);
}

/** Handles a report that ends no run. */
function noteProgress(parts: Parts, worker: Worker, report: Report): void {
  const { kind } = report, slot = worker.slot(report.slot), { workers, telemetry } = parts;
  if (kind === Kind.Hungry) hearOfStealing(parts, worker, report);
  if (kind === Kind.Room || kind === Kind.Hungry) return goOn(parts, worker, slot, report);
  if (kind === Kind.Resident) return noteResident(parts, worker, slot, loneNumber(report.payload)!);
  if (hear(parts, slot.job, worker, report) || worker.isLeaving) return;
  switch (kind) {
    case Kind.Ready:
      workers.markReady(worker);
      telemetry.emit({ _tag: "ThreadStarted", thread: worker.name });
      return goOn(parts, worker, slot, report);
    case Kind.Loading:
      return slot.markLoading();
    case Kind.Loaded:
    case Kind.Started:
      return slot.markLoaded();
    case Kind.Returned: {
      const { common } = parts.backlog;
      return common.unclaim(report.claimed) ? undefined : putBack(parts, common.claimed(report.claimed));
    }
    case Kind.NeedsInput:
      return slot.end.supply!(slot.job!);
    default:
      return hearOfStealing(parts, worker, report);
  }
}
