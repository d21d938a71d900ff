import * as Effect from "effect/Effect";
import { endsRun, type Fault, Kind, type Report } from "../channel/protocol.ts";
import { decode } from "../codec/decode.ts";
import { type Address, NO_CLASSES } from "../definition.ts";
import { guardHook } from "../lifecycle/hook.ts";
import { BackOff } from "../platform/back_off.ts";
import type { Thread } from "../thread/thread.ts";
import type { Job } from "./job.ts";
import { type Outcomes, timedOut } from "./outcomes.ts";
import type { Parts } from "./parts.ts";
import type { Worker } from "./worker.ts";

/** Each new try at a module costs a thread, with the state that other modules had in it. */
const LONGEST_LOAD_BACK_OFF_MILLIS = 30_000;

/** Takes accepted jobs to threads, and their results back. Call it only within a decision. */
export class Dispatcher {
  readonly #parts: Parts;
  readonly #outcomes: Outcomes;
  /** The tasks that this pool's threads are told of, by id. */
  readonly #addresses: Array<Address | undefined> = [];
  /** By URL, the modules that have failed to load. */
  readonly #failedLoads = new Map<string, BackOff>();

  /** While a batch is being admitted: the workers that have yet to be sent their jobs. */
  #unsent: Array<Worker> | undefined;

  constructor(parts: Parts, outcomes: Outcomes) {
    this.#outcomes = outcomes;
    this.#parts = parts;
  }

  /** Tells the threads of a task that is new to this pool. */
  introduce(address: Address): void {
    if (this.#addresses[address.id] !== undefined) return;
    this.#addresses[address.id] = address;
    for (const worker of this.#parts.workers.all) worker.introduce(address);
  }

  /** Gives a worker its thread, which is told of every task so far. */
  attach(worker: Worker, thread: Thread): void {
    worker.attach(thread);
    this.#addresses.forEach((address) => worker.introduce(address!));
  }

  /** Decides what a parked thread does next: run a task, leave, or idle. */
  getTask(worker: Worker): void {
    const { settings, workers, backlog } = this.#parts;
    // The next task's hook would wait behind these, so the task is better off with another thread.
    if (settings.beforeExecute !== undefined && !worker.hooks.areDone) return worker.awaitHooks();
    if (worker.pinned.length > 0) {
      const job = worker.pinned[0];
      worker.unpin(job);
      return this.runTask(worker, job);
    }
    if (workers.isAboveMax) return workers.retire(worker, "retired");
    if (worker.tasksRun >= settings.maxTasksPerThread) return workers.recycle(worker);
    const job = backlog.poll();
    if (job === undefined) workers.letIdle(worker);
    else this.runTask(worker, job);
  }

  /** Gives a job to a parked thread. */
  runTask(worker: Worker, job: Job): void {
    const { beforeExecute } = this.#parts.settings;
    worker.take(job);
    if (beforeExecute === undefined) return this.#handOff(worker);
    worker.awaitHooks();
    this.#addHook(worker, "beforeExecute", () => job.isSettled ? Effect.void : beforeExecute(job.task, worker.name));
  }

  /** Sends no job until `admit` has filled the window, or each thread would wake for one task and park again. */
  inOneBatch(admit: () => void): void {
    const unsent: Array<Worker> = this.#unsent = [];
    try {
      admit();
      this.#parts.backlog.mirror();
    } finally {
      this.#unsent = undefined;
      for (const worker of unsent) this.#handOff(worker);
    }
  }

  /** After a worker's last hook, the task that `beforeExecute` held back goes ahead, or the thread gets another. */
  afterHooks(worker: Worker): void {
    if (worker.job?.state === "running") return this.#handOff(worker);
    if (worker.job !== undefined) this.vacate(worker);
    this.getTask(worker);
  }

  /** Asks a thread for its next reports. */
  watch(worker: Worker): void {
    const { backlog, ctl } = this.#parts;
    // Half of the thread's share of the window, so that the host is back before the window runs dry.
    worker.watch((backlog.window?.size ?? 0) / (2 * ctl.workers));
  }

  /** Brings the pool up to date with one thread. */
  readReports(worker: Worker): void {
    for (let report; (report = worker.nextReport()) !== undefined;) {
      if (endsRun(report.kind)) this.#runEnded(worker, report);
      else this.#noteProgress(worker, report);
    }
    worker.watchPickUp();
  }

  /** Brings the pool up to date with all of them, as it must be before it refuses a task or answers a question. */
  readAllReports(): void {
    for (const worker of this.#parts.workers.all) this.readReports(worker);
  }

  /** Takes its job from a worker whose thread is done with it. The job must have settled. */
  vacate(worker: Worker): void {
    const job = worker.dropJob(), { afterExecute } = this.#parts.settings;
    this.#outcomes.release(job);
    if (afterExecute !== undefined) this.#addHook(worker, "afterExecute", () => afterExecute(job.task, job.exit!));
  }

  /** Puts a job that lost its thread before it began ahead of the queue. */
  putBack(job: Job): void {
    if (job.isSettled) return this.#outcomes.release(job);
    if (job.limits?.waitIsOver) return this.#outcomes.settle(job, timedOut("queueTimeout")(job, false), "failed");
    this.#parts.backlog.putBack(job);
    this.#parts.workers.recallAll();
  }

  #handOff(worker: Worker): void {
    if (this.#unsent !== undefined) return void this.#unsent.push(worker);
    const { backlog, workers } = this.#parts;
    worker.handOff(backlog.window?.head ?? 0, workers.isAboveMax || backlog.hasReturned);
    this.watch(worker);
  }

  #addHook(worker: Worker, name: string, hook: () => Effect.Effect<void>): void {
    worker.addHook(guardHook(name, hook, this.#parts.telemetry.annotations));
  }

  #runEnded(worker: Worker, report: Report): void {
    const { job } = worker, { backlog, telemetry } = this.#parts;
    if (job === undefined) worker.markResponsive();
    else {
      if (report.kind !== Kind.Value && this.#triesNewThread(worker, job, report.kind)) return;
      worker.countTask();
      telemetry.time(report.began - job.submittedAt, report.took);
      this.#outcomes.conclude(job, report);
      this.vacate(worker);
    }
    if (worker.isLeaving) return;
    if (report.claimed === undefined) return this.getTask(worker);
    const next = backlog.claimed(report.claimed);
    worker.take(next);
    if (next.isInterrupted) worker.interrupt();
  }

  /** A thread remembers a failed import for good, so the next try at that module takes a new one. */
  #triesNewThread(worker: Worker, job: Job, kind: Kind): boolean {
    if (kind !== Kind.LoadFailed && kind !== Kind.StillNotLoaded) return false;
    const { url } = job.definition, backOff = this.#failedLoads.get(url) ?? new BackOff(LONGEST_LOAD_BACK_OFF_MILLIS);
    this.#failedLoads.set(url, backOff);
    if (kind === Kind.LoadFailed) backOff.fail();
    if (backOff.remaining > 0 || job.isSettled || job.payload.isSpent || worker.isLeaving) return false;
    worker.pinAgain();
    this.#parts.workers.retire(worker, "retired");
    this.#parts.workers.replace(worker);
    return true;
  }

  /** Handles a report that ends no run. */
  #noteProgress(worker: Worker, report: Report): void {
    const { kind } = report, job = worker.job!, { workers, telemetry } = this.#parts;
    if (kind === Kind.TaskLog || kind === Kind.ThreadLog) return this.#outcomes.passLog(job, worker.name, report);
    if (worker.isLeaving) return;
    switch (kind) {
      case Kind.Ready:
        workers.markReady(worker);
        telemetry.emit({ _tag: "ThreadStarted", thread: worker.name });
        return this.getTask(worker);
      case Kind.Loading:
        return worker.markLoading();
      case Kind.Started:
        return worker.markStarted();
      case Kind.NeedsShared:
        return worker.supply();
      case Kind.Element:
        return this.#outcomes.passElement(job, report);
      case Kind.Crashed:
        worker.markCrashed(decode(report.payload, NO_CLASSES) as Fault);
        return worker.wake();
    }
  }
}
