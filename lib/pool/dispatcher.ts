import * as Effect from "effect/Effect";
import { Claim, endsRun, type Fault, hasClaimed, Kind, Next, type Report } from "../channel/protocol.ts";
import { decode } from "../codec/decode.ts";
import { NO_CLASSES } from "../definition.ts";
import { guardHook } from "../lifecycle/hook.ts";
import { BackOff } from "../platform/time/back_off.ts";
import { claimsOf } from "./claims.ts";
import type { Job } from "./job.ts";
import { type Outcomes, timedOut } from "./outcomes.ts";
import type { Parts } from "./parts.ts";
import type { Slot } from "./slots/slot.ts";
import type { Adoption } from "./subtasks/adoption.ts";
import type { Worker } from "./worker.ts";

/** Each new try at a module costs a thread, with the state that other modules had in it. */
const LONGEST_LOAD_BACK_OFF_MILLIS = 30_000;

/** Takes accepted jobs to threads, and their results back. Call it only within a decision. */
export class Dispatcher {
  readonly #parts: Parts;
  readonly #outcomes: Outcomes;
  readonly #adoption: Adoption;
  /** By URL, the modules that have failed to load. */
  readonly #failedLoads = new Map<string, BackOff>();

  /** While a batch is being admitted: the workers that have yet to be sent their jobs. */
  #unsent: Array<Worker> | undefined;

  constructor(parts: Parts, outcomes: Outcomes, adoption: Adoption) {
    this.#parts = parts;
    this.#outcomes = outcomes;
    this.#adoption = adoption;
  }

  /** Decides what a thread with a parked slot does next: run a task, leave, or idle. */
  getTask(worker: Worker): void {
    const { settings, workers, backlog } = this.#parts;
    // The next task's hook would wait behind these, so the task is better off with another thread.
    if (settings.beforeExecute !== undefined && !worker.hooks.areDone) return worker.awaitHooks();
    if (worker.slots.jobCount > 0) return workers.markSharing(worker);
    if (worker.pinned.length > 0) return this.runTask(worker, worker.takePinned()!);
    if (workers.isAboveMax) return workers.retire(worker, "retired");
    if (worker.tasksRun >= settings.maxTasksPerThread) return workers.recycle(worker);
    const job = backlog.pollFor(worker);
    if (job === undefined) workers.letIdle(worker);
    else this.runTask(worker, job);
  }

  /** Gives waiting jobs to the threads that can take them: first the idle ones, then those with room. */
  fillThreads(): void {
    const { workers, backlog } = this.#parts;
    for (const { line, worker } of backlog.lanes.all) {
      if (line.size > 0 && worker?.state === "idle" && workers.takeIfIdle(worker)) this.getTask(worker);
    }
    for (let job; workers.hasIdle && (job = backlog.shared.poll());) this.runTask(workers.takeIdle()!, job);
    if (!workers.areSharing) return;
    for (const worker of workers.sharing()) {
      if (worker.slots.jobCount >= worker.slots.limit) continue;
      const job = worker.takePinned() ?? (workers.isOnItsWayOut(worker) ? undefined : backlog.pollFor(worker));
      if (job !== undefined) this.runTask(worker, job);
    }
  }

  /** Gives a job to a thread's parked slot. */
  runTask(worker: Worker, job: Job): void {
    const { beforeExecute } = this.#parts.settings;
    worker.reserve(job);
    if (beforeExecute === undefined || job.isSubtask) return this.#handOff(worker);
    worker.awaitHooks(
      this.#guard("beforeExecute", () => job.isSettled ? Effect.void : beforeExecute(job.task, worker.name)),
    );
  }

  /** Sends no job until `admit` has filled the window, or each thread would wake for one task and park again. */
  inOneBatch(admit: () => void): void {
    const unsent: Array<Worker> = this.#unsent = [];
    try {
      admit();
      this.fillWindows();
    } finally {
      this.#unsent = undefined;
      for (const worker of unsent) this.#handOff(worker);
    }
  }

  /** After a worker's last hook, the task that `beforeExecute` held back goes ahead, or the thread gets another. */
  afterHooks(worker: Worker): void {
    const { reserved } = worker.slots;
    if (reserved?.job?.state === "running") return this.#handOff(worker);
    worker.endHooks();
    if (reserved !== undefined) this.vacate(worker, reserved);
    this.getTask(worker);
  }

  /** Tells each thread what it may claim now. */
  updateClaims(): void {
    const { all } = this.#parts.workers;
    for (let i = 0; i < all.length; i++) all[i].setClaims(claimsOf(all[i], this.#parts));
  }

  /** The claims come first, or a thread could claim a job that has only just become the wrong one. */
  fillWindows(): void {
    this.updateClaims();
    if (!this.#parts.backlog.isEmpty) this.#parts.backlog.mirror();
  }

  /** Asks a thread for its next reports. */
  watch(worker: Worker): void {
    const { backlog, batches, ctl } = this.#parts;
    const own = (!batches.isEmpty && batches.lineOf(worker)?.size) || backlog.lanes.ofWorker(worker)?.line.window?.size;
    // Half of the thread's share of the windows, so that the host is back before they run dry.
    worker.watch((own || (backlog.shared.window?.size ?? 0) / ctl.workers) / 2);
  }

  /** Brings the pool up to date with one thread. */
  readReports(worker: Worker): void {
    for (let report; (report = worker.nextReport()) !== undefined;) {
      if (report.kind === Kind.Value && report.next === Next.ClaimedShared && this.#passesOn(worker, report)) continue;
      if (endsRun(report.kind)) this.#runEnded(worker, report);
      else this.#noteProgress(worker, report);
    }
    worker.watchPickUp();
  }

  /** Brings the pool up to date with all of them, as it must be before it refuses a task or answers a question. */
  readAllReports(): void {
    for (const worker of this.#parts.workers.all) this.readReports(worker);
  }

  /** Takes its job from a slot that is done with it. The job must have settled. */
  vacate(worker: Worker, slot: Slot): void {
    const job = worker.slots.drop(slot), { afterExecute } = this.#parts.settings;
    this.#outcomes.release(job);
    if (afterExecute === undefined || job.isSubtask) return;
    worker.addHook(this.#guard("afterExecute", () => afterExecute(job.task, job.exit!)));
  }

  /** Puts a job that lost its thread before it began back in its line. */
  putBack(job: Job): void {
    if (job.isSettled) return this.#outcomes.release(job);
    if (job.isSubtask) return this.#parts.subtasks.offer(job);
    if (job.limits?.waitIsOver) return this.#outcomes.settle(job, timedOut("queueTimeout")(job, false), "failed");
    this.#parts.backlog.lineOf(job).putBack(job);
    this.updateClaims();
  }

  /** Takes its job from a slot whose run has been revoked. */
  takeBackRevoked(worker: Worker, slot: Slot): void {
    const { workers, backlog } = this.#parts, job = slot.job!;
    if (job.submission.call === "broadcast" && job.state === "running" && !job.limits?.waitIsOver) {
      worker.pinAgain(slot);
    } else {
      this.putBack(worker.slots.drop(slot));
      const isBlocked = worker.slots.jobCount === 0;
      if (isBlocked && job.isQueued && backlog.lineOf(job) === backlog.shared && !workers.hasIdle) {
        workers.addWorker("lost");
      }
    }
  }

  #handOff(worker: Worker): void {
    if (this.#unsent !== undefined) return void this.#unsent.push(worker);
    const { shared, lanes } = this.#parts.backlog;
    worker.connect(Claim.Own, lanes.ofWorker(worker)?.line.window);
    worker.handOff(shared, claimsOf(worker, this.#parts));
    this.watch(worker);
  }

  #guard(name: string, hook: () => Effect.Effect<void>): Effect.Effect<void> {
    return guardHook(name, hook, this.#parts.telemetry.annotations);
  }

  /** The commonest report by far, "this value; next I run n", where the slot only changes one job for another. */
  #passesOn(worker: Worker, report: Report): boolean {
    const { settings, subtasks, backlog, telemetry } = this.#parts, slot = worker.slot(report.slot), job = slot.job!;
    if (!slot.isRoutine || settings.afterExecute !== undefined || subtasks.hasChildren(job)) return false;
    worker.countTask();
    telemetry.time(report.began - job.submittedAt, report.took);
    this.#outcomes.concludeRoutine(job, report);
    const next = backlog.shared.claimed(report.claimed);
    worker.slots.replace(slot, next);
    if (next.isInterrupted) worker.interrupt(slot);
    return true;
  }

  #runEnded(worker: Worker, report: Report): void {
    const slot = worker.slot(report.slot), { job } = slot;
    if (job === undefined || report.kind === Kind.Revoked) {
      // A child process revokes a run some time after it was asked to.
      if (job !== undefined) this.takeBackRevoked(worker, slot);
      worker.slots.markUnstuck(slot);
      slot.markComeRound();
    } else {
      if (report.kind !== Kind.Value && this.#triesNewThread(worker, slot, report)) return;
      if (job.isSubtask) this.#adoption.noteEnd(worker, job, report.took);
      else {
        worker.countTask();
        this.#parts.telemetry.time(report.began - job.submittedAt, report.took);
      }
      this.#outcomes.conclude(job, report);
      this.vacate(worker, slot);
    }
    this.#goOn(worker, slot, report);
  }

  /** Follows what a slot that has no job says it does next. */
  #goOn(worker: Worker, slot: Slot, { next, claimed }: Report): void {
    if (hasClaimed(next)) {
      const { backlog: { shared, lanes }, batches } = this.#parts;
      const own = next === Next.ClaimedStolen ? batches.lineOf(worker) : lanes.ofWorker(worker)?.line;
      const job = (next === Next.ClaimedShared ? shared : own!).claimed(claimed);
      worker.slots.take(slot, job);
      if (job.isInterrupted) worker.interrupt(slot);
      return;
    }
    if (next === Next.Parked) worker.slots.park(slot);
    if (worker.isParked) this.getTask(worker);
  }

  /** A thread remembers a failed import for good, so the next try at that module takes a new one. */
  #triesNewThread(worker: Worker, slot: Slot, { kind, next }: Report): boolean {
    if (kind !== Kind.LoadFailed && kind !== Kind.StillNotLoaded) return false;
    const job = slot.job!, { url } = job.definition;
    const backOff = this.#failedLoads.get(url) ?? new BackOff(LONGEST_LOAD_BACK_OFF_MILLIS);
    this.#failedLoads.set(url, backOff);
    if (kind === Kind.LoadFailed) backOff.fail();
    const wouldIdle = worker.slots.jobCount === 1 && (next === Next.Parked || (next === Next.Freed && worker.isParked));
    if (backOff.remaining > 0 || job.isSettled || job.payload.isSpent || worker.isLeaving || !wouldIdle) return false;
    worker.pinAgain(slot);
    this.#parts.workers.retire(worker, "retired");
    this.#parts.workers.replace(worker);
    return true;
  }

  /** Handles a report that ends no run. */
  #noteProgress(worker: Worker, report: Report): void {
    const { kind } = report, slot = worker.slot(report.slot), { workers, telemetry } = this.#parts;
    if (kind === Kind.Hungry) this.#adoption.hear(worker, report);
    if (kind === Kind.Room || kind === Kind.Hungry) return this.#goOn(worker, slot, report);
    if (this.#outcomes.hear(slot.job, worker, report) || worker.isLeaving) return;
    switch (kind) {
      case Kind.Ready:
        workers.markReady(worker);
        telemetry.emit({ _tag: "ThreadStarted", thread: worker.name });
        return this.#goOn(worker, slot, report);
      case Kind.Loading:
        return slot.markLoading();
      case Kind.Started:
        return slot.markStarted();
      case Kind.Returned:
        return this.putBack(this.#parts.backlog.shared.claimed(report.claimed));
      case Kind.NeedsShared:
        return slot.supply();
      case Kind.Crashed:
        worker.markCrashed(decode(report.payload, NO_CLASSES) as Fault);
        return worker.wake();
      default:
        return this.#adoption.hear(worker, report);
    }
  }
}
