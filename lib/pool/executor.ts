import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type { Definition } from "../definition.ts";
import { type StartFailed, TaskCancelled } from "../errors.ts";
import { cancelled, type CancelOptions, type TaskExit } from "../lifecycle/future.ts";
import type { ReadTask } from "../lifecycle/input.ts";
import { now } from "../platform/time/clock.ts";
import type { Task } from "../task.ts";
import type { Thread } from "../thread/thread.ts";
import { failIfLost, spread, wantedResidents } from "./affinity/affinity.ts";
import type { Answerer } from "./context/questions.ts";
import { advance, afterReports, decide } from "./decisions.ts";
import { fillWindows, getTask, readAllReports, readReports, updateClaims } from "./dispatcher.ts";
import { execute, queueAfter } from "./intake.ts";
import type { Job } from "./job.ts";
import type { Line } from "./line.ts";
import { abort, abortAll, abortWaiting, reject, settle } from "./outcomes.ts";
import { type Parts, statsOf } from "./parts.ts";
import { Slot } from "./slots/slot.ts";
import type { RunRecord, Tally } from "./telemetry.ts";
import type { PoolChanges, PoolStats } from "./types.ts";
import type { Worker } from "./worker.ts";

const SUBMISSIONS_PER_READ = 128, SMALL_BATCH = 16;

/** What the calls can do to a pool. Each method is one decision. */
export class Executor {
  /** What a call may read of the pool. */
  readonly parts: Pick<
    Parts,
    "settings" | "threads" | "context" | "ctl" | "terminated" | "timers" | "telemetry" | "unseen"
  >;
  /** True if a hook or a custom queue will ask for the tasks of jobs. */
  readonly showsTasks: boolean;
  /** The queue's `aging`, if it has any. */
  readonly aging: number | undefined;
  readonly #parts: Parts;
  /** How many jobs have been submitted, and how many when a submitter last read the reports. */
  #submissions = 0;
  #submissionsAtRead = 0;
  /** The job that was queued last, while no decision has been made since, and none is needed for another like it. */
  #justQueued: Job | undefined;

  constructor(parts: Parts) {
    const { settings, backlog } = this.parts = this.#parts = parts;
    this.showsTasks = (settings.beforeExecute ?? settings.afterExecute) !== undefined || backlog.common.readsTasks;
    this.aging = backlog.common.aging < Infinity ? backlog.common.aging : undefined;
    this.#warnIfMaxIsUnreachable();
    this.afterEachDecision(() => this.#justQueued = undefined);
  }

  // Submitting

  /** Submits the jobs of one submission, in order. Their limits count from `elapsed` milliseconds ago. */
  submit(jobs: ReadonlyArray<Job>, elapsed = 0): void {
    if (jobs.length === 1 && this.#queueAtOnce(jobs[0])) return;
    decide(this.#parts, () => {
      execute(this.#parts, jobs, this.#orderFor(jobs), elapsed);
      if (jobs.length < SMALL_BATCH && this.#submissions - this.#submissionsAtRead < SUBMISSIONS_PER_READ) return;
      // A submitter that never yields must not leave threads parked, for want of reading that they are.
      this.#submissionsAtRead = this.#submissions;
      fillWindows(this.#parts);
      readAllReports(this.#parts);
    });
    const job = jobs[0], { ctl, workers } = this.#parts;
    if (!job.isQueued || job.order + 1 !== this.#submissions || job.limits) return;
    if (ctl.state === "RUNNING" && !workers.mayGrow("beforeQueue")) this.#justQueued = job;
  }

  /** Fast path: one more job behind those that wait can break no invariant, once it is in the window. */
  #queueAtOnce(job: Job): boolean {
    const last = this.#justQueued, { backlog } = this.#parts;
    if (last === undefined || this.#submissions - this.#submissionsAtRead >= SUBMISSIONS_PER_READ) return false;
    if (!queueAfter(this.#parts, last, job, now())) return false;
    this.#submissions++;
    this.#justQueued = job;
    backlog.saveMemory(job);
    backlog.mirror();
    job.owner.accepted?.(job);
    return true;
  }

  /** Starts the core threads, and at least one, and pins a job from `makeJob` to every thread. */
  submitToEach(definition: Definition, makeJob: () => Job): void {
    const { workers, ctl } = this.#parts;
    afterReports(this.#parts, () => {
      workers.introduce(definition); // That may replace the threads.
      while (ctl.state === "RUNNING" && workers.addWorker("broadcast"));
      // Submitted as any other, this one fails with the reason.
      if (ctl.state !== "RUNNING" || workers.usable.size === 0) return this.submit([makeJob()]);
      const targets = [...workers.usable];
      execute(this.#parts, targets.map(makeJob), this.#orderFor(targets), 0, targets);
      for (const worker of workers.takeAllIdle()) getTask(this.#parts, worker);
    });
  }

  /** The result of a tiny task can be had on the spot for less than it costs to suspend a fiber. */
  awaitBriefly(job: Job): void {
    const { holder } = job, worker = holder instanceof Slot && !job.isSettled ? holder.worker as Worker : undefined;
    if (worker?.awaitBriefly()) decide(this.#parts, () => readReports(this.#parts, worker));
  }

  /** Takes back the jobs that no thread has, and returns them. Their limits start anew when they are submitted again. */
  holdBack(jobs: ReadonlyArray<Job>): Array<Job> {
    const { ctl, backlog } = this.#parts;
    return decide(this.#parts, () => ctl.state === "RUNNING" ? backlog.holdBack(jobs) : []);
  }

  /** False if the job had settled, or `ifQueued` spared it. */
  cancel(job: Job, { interrupt = true, ifQueued = false }: CancelOptions): boolean {
    return afterReports(
      this.#parts,
      () =>
        ifQueued
          ? job.isWaiting && abortWaiting(this.#parts, job, cancelled, "cancelled")
          : abort(this.#parts, job, cancelled, "cancelled", interrupt),
    );
  }

  /** Ends those of the jobs that have not ended, with interruption. */
  abortAll(jobs: ReadonlyArray<Job>, exit: TaskExit = cancelled(), tally: Tally = "cancelled"): void {
    afterReports(this.#parts, () => abortAll(this.#parts, jobs, () => exit, tally));
  }

  /** For jobs whose exits the submitter's caller will never see. What one of them had to tell is told again. */
  markUnseen(jobs: ReadonlyArray<Job>): void {
    for (const job of jobs) this.#parts.residents.restoreLoss(job);
  }

  /** Fails those of the jobs that no thread has. */
  rejectAll(jobs: ReadonlyArray<Job>, exit: TaskExit): void {
    decide(this.#parts, () => jobs.forEach((job) => abortWaiting(this.#parts, job, () => exit, "rejected")));
  }

  // Asking and changing

  /** Has handlers' questions on further topics answered. Returns the way to end that. */
  answerWith(answerer: Answerer): () => void {
    return this.#parts.questions.add(answerer);
  }

  /** Adds a last step to every decision. It must neither move a job nor run users' code. */
  afterEachDecision(review: () => void): void {
    this.#parts.actions.addReview(review);
  }

  /**
   * Supposes that the running jobs of which `isIdle` is true never end. Gives the jobs that could then never start, and
   * the idle ones that hold the threads which those wait for.
   */
  heldUpBy(isIdle: (job: Job) => boolean): { readonly idle: Array<Job>; waiting(): Array<Job> } {
    const { workers, backlog } = this.#parts, { common, lanes } = backlog, reliable = workers.reliable();
    const held = reliable.filter((worker) => {
      const jobs = worker.slots.jobs(), isFull = jobs.length >= worker.slots.limit || workers.isOnItsWayOut(worker);
      // One that has settled and runs on is stopped only once the others have ended.
      return isFull && jobs.some(isIdle) && jobs.every((job) => isIdle(job) || job.isSettled);
    });
    const linesOf = (worker: Worker): Array<Line> =>
      [held.length === reliable.length ? common : [], lanes.ofWorker(worker)?.line ?? []].flat();
    const wanted = held.filter((worker) =>
      worker.slots.hasStuck || worker.pinned.size > 0 || linesOf(worker).some((line) => !line.isEmpty)
    );
    // With `concurrency`, a job can also hold up those of its own resident.
    const behind = (worker: Worker, job: Job): Array<Job> => isIdle(job) ? backlog.behind(worker, job) : [];
    const others = reliable.filter((worker) => !wanted.includes(worker));
    return {
      idle: [
        ...wanted.flatMap((worker) => worker.slots.jobs().filter(isIdle)),
        ...others.flatMap((worker) => worker.slots.jobs().filter((job) => behind(worker, job).length > 0)),
      ],
      waiting: () => [
        ...others.flatMap((worker) => worker.slots.jobs().flatMap((job) => behind(worker, job))),
        ...wanted.flatMap((worker) => worker.pinned.jobs()),
        ...[...new Set(wanted.flatMap(linesOf))].flatMap((line) => [...line.jobs(), ...line.waiters()]),
      ],
    };
  }

  /** Reads every pending report. */
  refresh(): void {
    afterReports(this.#parts, () => {});
  }

  /** How many tasks could run at once, on one more thread than there are, or the pool would see no reason to grow. */
  get parallelism(): number {
    const { coreSize, maxSize, concurrency } = this.#parts.settings.current;
    return concurrency * Math.min(maxSize, Math.max(coreSize, this.#parts.ctl.workers + 1));
  }

  stats(): PoolStats {
    this.refresh();
    return statsOf(this.#parts);
  }

  /** The runs that the threads have now. */
  running(): Array<RunRecord> {
    return afterReports(this.#parts, () => {
      const time = now();
      return this.#parts.workers.all.flatMap(({ slots }) => slots.inUse()).map((slot) => slot.runOf(slot.job!, time));
    });
  }

  /** The numbers of a thread's residents that a job waits for, or runs on. */
  wantedResidents(thread: string): Array<number> {
    return afterReports(this.#parts, () => wantedResidents(this.#parts, thread));
  }

  /** The threads that are ready for tasks, by name. */
  threads(): Map<string, Pick<Thread, "stack" | "signal">> {
    const ready = this.#parts.workers.all.filter((worker) => worker.wasReady && !worker.isLeaving);
    return new Map(ready.map(({ name, thread }) => [name, thread!]));
  }

  /** The tasks in the queue, in the order they will start. */
  queued(): Array<Task> {
    return afterReports(this.#parts, () => this.#parts.backlog.jobs().map((job) => job.copy())).map(toPlain);
  }

  /** Applies all of the changes, or throws `InvalidConfig` and applies none. */
  reconfigure(changes: PoolChanges): void {
    const { settings, backlog, workers } = this.#parts, before = settings.current;
    afterReports(this.#parts, () => {
      settings.change(changes, backlog);
      if (changes.capacity !== undefined) backlog.common.resize(changes.capacity);
      this.#warnIfMaxIsUnreachable();
      updateClaims(this.#parts); // A thread must know what it may claim before it hears of more slots.
      workers.resize(before, changes.coreSize !== undefined);
      if (settings.current.coreSize > before.coreSize) spread(this.#parts);
    });
  }

  /** Starts up to `most` core threads, and succeeds with their number once they are ready. */
  prestart(most: number): Effect.Effect<number, StartFailed> {
    const { workers } = this.#parts, added: Array<Worker> = [];
    decide(this.#parts, () => {
      for (let worker; added.length < most && (worker = workers.addWorker("core"));) {
        added.push(worker);
      }
    });
    return Effect.as(Effect.forEach(added, (worker) => worker.started, { concurrency: "unbounded" }), added.length);
  }

  // Ending

  retireIdle(): void {
    const { workers } = this.#parts;
    decide(this.#parts, () => workers.takeAllIdle().forEach((worker) => workers.retire(worker, "retired")));
  }

  /** Accepts nothing more. Jobs that wait for room were never accepted, so they are rejected. */
  shutdown(event: "shutdown" | "stop" = "shutdown"): void {
    const { backlog, workers } = this.#parts;
    decide(this.#parts, () => {
      advance(this.#parts, event);
      for (const job of backlog.takeHeld()) if (!failIfLost(this.#parts, job)) backlog.lineOf(job).overfill(job);
      for (const job of backlog.takeBackAll(backlog.waiters())) reject(this.#parts, job, "shutdown");
      // Those that stayed only to serve a moved stream now go.
      for (const worker of workers.all) if (worker.isLeaving) worker.wake();
    });
  }

  /** Empties the queue and interrupts the rest. Returns the tasks that were queued, and how many were interrupted. */
  shutdownNow(): { readonly queued: Array<Task>; readonly interrupted: number } {
    const { backlog, workers, settings, actions } = this.#parts;
    const stopped = Exit.fail(new TaskCancelled({ message: `Pool ${settings.label} was stopped by shutdownNow` }));
    const stop = (jobs: Array<Job>): number =>
      abortAll(this.#parts, jobs.filter((job) => !job.isSubtask), () => stopped, "cancelled");
    const { queued, interrupted } = decide(this.#parts, () => {
      this.shutdown("stop");
      // Threads stop claiming first, so that what is handed back is the queue's whole tail.
      updateClaims(this.#parts);
      const queued: Array<ReadTask> = [];
      for (const job of backlog.takeBackAll(backlog.jobs())) {
        queued.push(job.copy());
        settle(this.#parts, job, stopped, "cancelled");
      }
      const pinned = stop(workers.all.flatMap((worker) => worker.pinned.jobs()));
      readAllReports(this.#parts);
      const running = stop([
        ...backlog.jobs(),
        ...backlog.waiters(),
        ...workers.all.flatMap((worker) => worker.slots.jobs()),
      ]);
      for (const worker of workers.all) {
        for (const slot of worker.slots.inUse()) worker.interrupt(slot, "all");
        actions.later(() => worker.hooks.limit(settings.interruptGrace));
      }
      return { queued, interrupted: pinned + running };
    });
    return { queued: queued.map(toPlain), interrupted };
  }

  #orderFor({ length }: ReadonlyArray<unknown>): number {
    return (this.#submissions += length) - length;
  }

  /** Warns, once, of the trap that Java leaves silent: a queue that never fills never adds a thread above core. */
  #warnIfMaxIsUnreachable(): void {
    const { settings, backlog, telemetry } = this.#parts, { coreSize, maxSize, growth } = settings.current;
    if (growth !== "queueFirst" || backlog.capacity < Infinity || maxSize <= Math.max(coreSize, 1)) return;
    const remedy = `Bound the queue, or set growth: "threadsFirst".`;
    telemetry.warnOnce("maxSize", `will never reach its maxSize of ${maxSize}, as its queue is unbounded. ${remedy}`);
  }
}

/** This runs users' codecs, and so must wait until the decision is complete. */
function toPlain(task: ReadTask): Task {
  return task.toPlain();
}
