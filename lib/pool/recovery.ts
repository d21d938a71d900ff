/** What follows when a thread dies, fails to start or outlasts a limit. Call these only within a decision. */
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { StartFailed, ThreadCrashed } from "../errors.ts";
import { now } from "../platform/time/clock.ts";
import { notReady, summary } from "../runner/outcome.ts";
import { noteRun, putBack, takeBackRevoked, vacate } from "./dispatcher.ts";
import type { Job } from "./job.ts";
import { abort, abortAll, settle, timedOut } from "./outcomes.ts";
import type { Parts } from "./parts.ts";
import type { Grace, Slot } from "./slots/slot.ts";
import { rootOf } from "./subtasks/subtasks.ts";
import type { Rung, Worker } from "./worker.ts";

/** After this many failed starts in a row, with no thread working, the tasks that wait fail together. */
const MOST_FAILED_STARTS = 3;

/** How a thread went, or did not. */
export type ThreadExit = "left" | "stopped" | "abandoned";

/** Deals with a worker's death or alarms. Its reports must have been read, or a bystander would be blamed. */
export function check(parts: Parts, worker: Worker): void {
  if (worker.thread?.isOnHold) return;
  if (worker.thread?.death !== undefined && !worker.isLeaving) died(parts, worker);
  for (let rung; (rung = worker.takeAlarm());) alarmRang(parts, worker, rung);
}

/** The thread's jobs go to the threads there are. With none, the first of them fails. Further starts back off. */
export function startFailed(parts: Parts, worker: Worker, why: "dead" | "stalled", how: string, cause?: unknown): void {
  const { workers, backlog, telemetry } = parts;
  const error = new StartFailed({ message: `Thread ${worker.label} failed to start: ${how}`, cause });
  if (workers.starts.failures === 0) {
    telemetry.log(Effect.logWarning(`${error.message}. Further starts will back off.`));
  }
  workers.markStartFailed(worker, why);
  worker.endStart(error);
  unpinAll(parts, worker, error);
  if (workers.areWorking) {
    // The threads there are may be waiting for these very jobs.
    if (!backlog.isEmpty && !workers.hasIdle) workers.addWorker("lost");
  } else if (workers.starts.failures >= MOST_FAILED_STARTS && !isOneSpawned(parts)) failWaiting(parts, error);
  else if (!workers.all.some((other) => other.state === "starting")) {
    const first = backlog.pollFor(worker);
    if (first !== undefined) settle(parts, first, Exit.fail(error), "failed");
  }
}

/** Fails every job that is queued or waits for room. */
export function failWaiting(parts: Parts, error: StartFailed): void {
  const { backlog } = parts;
  fail(parts, [...backlog.jobs(), ...backlog.waiters()], error);
}

/** A decision threw, as a faulty custom queue can make it. The worker's jobs get the defect, and its thread goes. */
export function brokeDown(parts: Parts, worker: Worker, cause: Cause.Cause<never>): void {
  parts.telemetry.log(Effect.logFatal(`The loop of thread ${worker.label} failed`, cause));
  if (!worker.isLeaving) parts.workers.retire(worker, "stalled");
  abortAll(parts, [...worker.slots.jobs(), ...worker.pinned.jobs()], () => Exit.failCause(cause), "failed");
}

/** Accounts for a thread that has gone, or been given up on, and replaces it if it was lost. */
export function processWorkerExit(parts: Parts, worker: Worker, exit: ThreadExit): void {
  const { workers, telemetry } = parts, thread = worker.name;
  worker.endStart();
  parts.actions.later(() => parts.services.threadEnded(thread));
  takeJobs(parts, worker, (slot) => {
    const job = slot.job!, mayHaveBegun = exit === "abandoned" ? !slot.end.interrupt("all") : slot.end.begun;
    const message = `Thread ${worker.label} was stopped while it held task ${job.label}, as ${worker.blame}`;
    return mayHaveBegun || job.payload.isSpent ? new ThreadCrashed({ message }) : undefined;
  });
  worker.detach();

  if (exit === "abandoned") {
    workers.abandon(worker);
    telemetry.emit({ _tag: "ThreadAbandoned", thread });
    telemetry.log(Effect.logError(`Abandoned thread ${worker.label}: it could not be stopped, and may run on`));
  } else if (exit === "stopped" || worker.state === "stalled") telemetry.emit({ _tag: "ThreadStopped", thread });
  else if (worker.state === "retired" && worker.wasReady) telemetry.emit({ _tag: "ThreadRetired", thread });

  if (workers.uncount(worker) && worker.wasReady) workers.replace(worker);
  else if (worker.pinned.size > 0) {
    unpinAll(parts, worker, new StartFailed({ message: `Thread ${worker.label} has gone, and was not replaced` }));
  }
}

function died(parts: Parts, worker: Worker): void {
  const { workers, telemetry } = parts, { message, cause } = worker.thread!.death!;
  const how = message ?? (cause === undefined ? "it exited" : summary(cause));
  if (worker.state === "starting") return startFailed(parts, worker, "dead", how, cause);

  const crashed = `Thread ${worker.label} crashed`, slots = worker.slots.inUse();
  // If only these tasks' modules have run in the thread, another would crash too.
  const isFromLoading = worker.tasksRun === 0 && !slots.some((slot) => slot.end.begun);
  let isSeen = false;
  takeJobs(parts, worker, ({ job, end: { begun: hasBegun } }) => {
    if (!hasBegun && !isFromLoading && !job!.payload.isSpent) return undefined;
    isSeen = true;
    return hasBegun
      ? new ThreadCrashed({ message: `${crashed} while running task ${job!.label}: ${how}`, cause })
      : new StartFailed({ message: `${crashed} while loading task ${job!.label}: ${how}`, cause });
  });
  if (!isSeen) {
    telemetry.log(Effect.logError(`${crashed}: ${how}`, cause === undefined ? Cause.empty : Cause.die(cause)));
  }
  telemetry.emit({ _tag: "ThreadCrashed", thread: worker.name, cause });
  workers.retire(worker, "dead");
  workers.replace(worker);
}

/** Empties the slots of a thread that is lost. A job fails with its `errorOf`, or with none goes to the replacement. */
function takeJobs(parts: Parts, worker: Worker, errorOf: (slot: Slot) => unknown): void {
  const { backlog, stolen } = parts;
  for (let job; (job = backlog.claimedBy(worker) ?? stolen.lineOf(worker)?.claimedBy(worker.id));) {
    if (job.isSettled || !worker.thread?.sendAhead?.mayHaveBegun(job)) putBack(parts, job);
    else {
      const message = `Thread ${worker.label} was lost with a batch, in which task ${job.label} may have run`;
      settle(parts, job, Exit.fail(new ThreadCrashed({ message })), "failed");
    }
  }
  for (const slot of worker.slots.inUse()) {
    const job = slot.job!, error = job.isSettled ? undefined : errorOf(slot);
    if (error !== undefined) settle(parts, job, Exit.fail(error), "failed");
    if (!job.isSettled) worker.pinned.putBack(worker.slots.drop(slot));
    else {
      const { began, runningMillis } = slot.runOf(job, now());
      if (slot.end.begun) noteRun(parts, slot, { began, took: runningMillis });
      vacate(parts, worker, slot);
    }
  }
}

function alarmRang(parts: Parts, worker: Worker, { alarm, slot }: Rung): void {
  switch (alarm) {
    case "startTimeout":
      if (slot !== undefined) return loadingTimedOut(parts, worker, slot);
      return startFailed(parts, worker, "stalled", notReady(parts.settings.startTimeout));
    case "keepAlive":
      return parts.workers.checkKeepAlive(worker);
    case "pickUp": {
      const revoked = worker.checkPickUp();
      return revoked && takeBackRevoked(parts, worker, revoked);
    }
    case "timeout":
      return void abort(parts, slot.job!, timedOut("timeout"), "failed");
    case "silence":
      return slot.end.isSilent ? parts.workers.retire(worker, "condemned", "it had stopped answering") : undefined;
    default:
      return gracePassed(parts, worker, slot, alarm);
  }
}

function loadingTimedOut(parts: Parts, worker: Worker, slot: Slot): void {
  if (!slot.markLoadingTooLong()) return;
  const job = slot.job!;
  const message = `Task ${job.label} failed to load ${job.definition.url}: ${notReady(parts.settings.startTimeout)}`;
  if (worker.slots.condemn(slot, "loading")) {
    parts.workers.retire(worker, "stalled", `task ${job.label} did not finish loading`);
  }
  // A thread loads its part of Effect only when a handler has returned an Effect, and so has run.
  const exit = Exit.fail(slot.end.begun ? new ThreadCrashed({ message }) : new StartFailed({ message }));
  abort(parts, job, () => exit, "failed");
}

function gracePassed(parts: Parts, worker: Worker, slot: Slot, grace: Grace): void {
  const { ctl, backlog, settings, workers } = parts;
  if (ctl.state !== "STOP") {
    if (slot.job && rootOf(slot.job).isSpared && !slot.hasLoadedTooLong) return slot.checkLater(grace);
    // What blocks it between tasks may be the release of a resident.
    if (!slot.job && worker.isKept && grace === "interruptGrace") return slot.allowCleanup();
  }
  const isFull = worker.slots.jobCount >= settings.current.concurrency || workers.isOnItsWayOut(worker);
  const holdsUpOwn = slot.job !== undefined && backlog.behind(worker, slot.job).length > 0;
  const isWanted = holdsUpOwn || isFull && (!backlog.isEmpty || worker.isWanted || worker.pinned.size > 0);
  const phase = slot.checkGrace(grace, ctl.state !== "RUNNING" ? "shutdown" : isWanted ? "task" : "none");
  if (phase === undefined) return worker.slots.markUnstuck(slot);
  if (!worker.slots.condemn(slot, phase)) return;
  const what = slot.job ? `task ${slot.job.label} was still running` : "what a task left behind still blocked it";
  const blame = `${what} after its ${grace} of ${settings[grace]} ms`;
  workers.retire(worker, phase === "loading" ? "stalled" : "condemned", blame);
}

/** True if a thread is on its way that may yet work. */
function isOneSpawned(parts: Parts): boolean {
  return parts.workers.all.some((worker) => worker.state === "starting" && worker.thread !== undefined);
}

/** Gives a worker's pinned jobs to the pool. Those that only this worker could run fail. */
function unpinAll(parts: Parts, worker: Worker, error: StartFailed): void {
  fail(parts, worker.pinned.jobs().filter((job) => job.submission.call === "broadcast"), error);
  for (let job; (job = worker.pinned.poll());) putBack(parts, job);
}

function fail(parts: Parts, jobs: ReadonlyArray<Job>, error: unknown): void {
  const exit = Exit.fail(error);
  abortAll(parts, jobs, () => exit, "failed");
}
