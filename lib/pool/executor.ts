import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Fiber from "effect/Fiber";
import { endsRun, Kind, type Message } from "../channel/protocol.ts";
import { StartFailed, TaskCancelled } from "../errors.ts";
import { onAbort } from "../lifecycle/abort.ts";
import type { CtlEvent } from "../lifecycle/ctl.ts";
import { CANCELLED, type CancelOptions } from "../lifecycle/future.ts";
import { guardHook } from "../lifecycle/hook.ts";
import { now } from "../platform/clock.ts";
import { fork } from "../platform/fibers.ts";
import type { Cancel } from "../platform/timers.ts";
import type { Task } from "../task.ts";
import { Validator } from "../validate.ts";
import { Admission } from "./admission.ts";
import { CALLER } from "./caller.ts";
import { Dispatcher } from "./dispatcher.ts";
import { type Job, Limits } from "./job.ts";
import { type EarlyExit, Outcomes, timedOut } from "./outcomes.ts";
import type { Parts } from "./parts.ts";
import { Recovery } from "./recovery.ts";
import { VERDICTS } from "./settings.ts";
import type { PoolChanges, PoolStats, RejectionPolicy, Verdict } from "./types.ts";
import type { Worker } from "./worker.ts";

const SUBMISSIONS_PER_READ = 128;
const SMALL_BATCH = 16, LARGE_BATCH = 256;

const cancelled: EarlyExit = () => CANCELLED;

/** A pool's decisions: what becomes of a submitted job, and when the pool ends. Every change goes through `decide`. */
export class Executor {
  /** The worker fibers use these two, within `decide`. */
  readonly dispatcher: Dispatcher;
  readonly recovery: Recovery;
  readonly #parts: Parts;
  readonly #outcomes: Outcomes;
  readonly #admission: Admission;
  readonly #terminated = Deferred.makeUnsafe<void>();
  #submissions = 0;
  /** The count of submissions when a submitter last read the reports. */
  #submissionsAtRead = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#outcomes = new Outcomes(parts);
    this.dispatcher = new Dispatcher(parts, this.#outcomes);
    this.recovery = new Recovery(parts, this.#outcomes, this.dispatcher);
    this.#admission = new Admission(parts, this.#outcomes, this.dispatcher);
    this.#warnIfMaxIsUnreachable();
  }

  /** Makes a synchronous decision, restores the invariants, and runs what was put off. One inside another is part of it. */
  decide<A>(decision: () => A): A {
    const { actions } = this.#parts;
    if (actions.isDeciding) return decision();
    const first = actions.begin();
    try {
      const result = decision();
      this.#review();
      return result;
    } finally {
      actions.end(first);
    }
  }

  // Submitting

  /** Submits the jobs of one submission, in order. Their limits count from `elapsed` milliseconds ago. */
  submit(jobs: ReadonlyArray<Job>, elapsed = 0): void {
    this.decide(() => {
      if (jobs.length > 1) this.dispatcher.inOneBatch(() => this.#execute(jobs, elapsed));
      else this.#execute(jobs, elapsed);
      if (jobs.length < SMALL_BATCH && this.#submissions - this.#submissionsAtRead < SUBMISSIONS_PER_READ) return;
      // A submitter that never yields must not leave threads parked, for want of reading that they are.
      this.#submissionsAtRead = this.#submissions;
      this.#parts.backlog.mirror();
      this.dispatcher.readAllReports();
    });
  }

  /** Starts the core threads, and at least one, and pins a job from `makeJob` to every thread. */
  submitToEach(makeJob: () => Job): void {
    const { workers, settings, ctl } = this.#parts;
    this.#afterReports(() => {
      while (ctl.state === "RUNNING" && workers.addWorker(Math.max(settings.current.coreSize, 1)));
      // Submitted as any other, this one fails with the reason.
      if (ctl.state !== "RUNNING" || workers.usable.size === 0) return this.submit([makeJob()]);
      const targets = [...workers.usable];
      this.#execute(targets.map(makeJob), 0, targets);
      workers.recallAll();
      for (const worker of workers.takeAllIdle()) this.dispatcher.getTask(worker);
    });
  }

  /** The result of a tiny task can be had on the spot for less than it costs to suspend a fiber. */
  awaitBriefly(job: Job): void {
    const worker = job.state === "running" ? this.#parts.workers.running(job) : undefined;
    if (worker?.awaitBriefly()) this.decide(() => this.dispatcher.readReports(worker));
  }

  /** Takes back the jobs that no thread has, and returns them. Their limits start anew when they are submitted again. */
  holdBack(jobs: ReadonlyArray<Job>): Array<Job> {
    const { ctl, backlog } = this.#parts;
    return this.decide(() => ctl.state === "RUNNING" ? jobs.filter((job) => backlog.holdBack(job)) : []);
  }

  /** Lets a streaming job send more elements. */
  grant(job: Job, elements: number): void {
    this.#parts.workers.running(job)?.grant(elements);
    this.#parts.caller.grant(job, elements);
  }

  /** False if the job had settled, or `ifQueued` spared it. */
  cancel(job: Job, { interrupt = true, ifQueued = false }: CancelOptions): boolean {
    return this.#afterReports(() =>
      ifQueued
        ? job.isWaiting && this.#outcomes.abortWaiting(job, cancelled, "cancelled")
        : this.#outcomes.abort(job, cancelled, "cancelled", interrupt)
    );
  }

  /** Cancels those of the jobs that have not ended, with interruption. */
  cancelAll(jobs: ReadonlyArray<Job>): void {
    this.#afterReports(() => this.#outcomes.abortAll(jobs, cancelled, "cancelled"));
  }

  // Asking and changing

  /** Reads every pending report. */
  refresh(): void {
    this.#afterReports(() => {});
  }

  /** How many tasks could run at once: one more than there are threads, or the pool would see no reason to grow. */
  get parallelism(): number {
    const { coreSize, maxSize } = this.#parts.settings.current;
    return Math.min(maxSize, Math.max(coreSize, this.#parts.ctl.workers + 1));
  }

  get hasCustomPolicy(): boolean {
    return typeof this.#parts.settings.current.rejection === "function";
  }

  /** True if jobs wait while every thread has one of these. */
  isHeldUpBy(jobs: WeakSet<Job>): boolean {
    return !this.#parts.backlog.isEmpty && [...this.#parts.workers.usable].every(({ job }) => jobs.has(job!));
  }

  get stats(): PoolStats {
    const { ctl, settings: { current: { coreSize, maxSize } }, workers, backlog, telemetry } = this.#parts;
    const sizes = { poolSize: ctl.workers, largestPoolSize: workers.largest, activeCount: workers.activeCount };
    return { state: ctl.state, coreSize, maxSize, ...sizes, queueSize: backlog.size, ...telemetry.counts };
  }

  /** The tasks in the queue, in the order they will start. */
  queued(): Array<Task> {
    return this.#afterReports(() => this.#parts.backlog.jobs().map((job) => job.asSubmitted()));
  }

  /** Applies all of the changes, or throws `InvalidConfig` and applies none. */
  reconfigure(changes: PoolChanges): void {
    const { settings, backlog, workers } = this.#parts, before = settings.current;
    this.#afterReports(() => {
      settings.change(changes, backlog);
      if (changes.capacity !== undefined) backlog.resize(changes.capacity);
      this.#warnIfMaxIsUnreachable();
      workers.resize(before, changes.coreSize !== undefined);
    });
  }

  /** Starts up to `most` core threads, and succeeds with their number once they are ready. */
  prestart(most: number): Effect.Effect<number, StartFailed> {
    const { workers, settings } = this.#parts, added: Array<Worker> = [];
    this.decide(() => {
      for (let worker; added.length < most && (worker = workers.addWorker(settings.current.coreSize));) {
        added.push(worker);
      }
    });
    return Effect.as(Effect.forEach(added, (worker) => worker.started, { concurrency: "unbounded" }), added.length);
  }

  // Ending

  /** Accepts nothing more. Jobs that wait for room were never accepted, so they are rejected. */
  shutdown(event: "shutdown" | "stop" = "shutdown"): void {
    const { backlog, workers } = this.#parts;
    this.decide(() => {
      this.#advance(event);
      for (const job of backlog.takeHeld()) this.dispatcher.putBack(job);
      for (const job of backlog.waiters()) if (backlog.takeBack(job)) this.#outcomes.reject(job, "shutdown");
      // Those that stayed only to serve a moved stream now go.
      for (const worker of workers.all) if (worker.isLeaving) worker.wake();
    });
  }

  /** Empties the queue and interrupts the rest. Returns the tasks that were queued, and how many were interrupted. */
  shutdownNow(): { readonly queued: Array<Task>; readonly interrupted: number } {
    const { backlog, workers, settings, actions } = this.#parts;
    const stopped = Exit.fail(new TaskCancelled({ message: `Pool ${settings.label} was stopped by shutdownNow` }));
    const abortAll = (jobs: Array<Job>): number => this.#outcomes.abortAll(jobs, () => stopped, "cancelled");
    return this.decide(() => {
      this.shutdown("stop");
      // Threads stop claiming first, so that what is handed back is the queue's whole tail.
      workers.recallAll();
      const queued: Array<Task> = [];
      for (let job; (job = backlog.poll()) !== undefined;) {
        queued.push(job.asSubmitted());
        this.#outcomes.settle(job, stopped, "cancelled");
      }
      const pinned = abortAll(workers.all.flatMap((worker) => worker.pinned));
      this.dispatcher.readAllReports();
      const running = abortAll([...backlog.jobs(), ...workers.all.flatMap((worker) => worker.job ?? [])]);
      for (const worker of workers.all) {
        worker.interrupt("all");
        actions.later(() => worker.hooks.limit(settings.interruptGrace));
      }
      return { queued, interrupted: pinned + running };
    });
  }

  get awaitTermination(): Effect.Effect<void> {
    return Deferred.await(this.#terminated);
  }

  /** After shutdown: sends spare threads away, and terminates once nothing is left. */
  #tryTerminate(): void {
    const { backlog, workers, settings, telemetry, actions, context, caller, unseen, sharedInputs } = this.#parts;
    if (backlog.size > 0) return;
    for (const worker of workers.all) {
      const isSpare = worker.state === "idle" || (worker.state === "starting" && worker.pinned.length === 0);
      if (isSpare) workers.retire(worker, "retired");
    }
    if (workers.all.length > 0) return;
    workers.forgetAbandoned();
    if (!this.#advance("tidy")) return;
    const tidy = Effect.andThen(
      Effect.promise(() => caller.close()),
      guardHook("terminated", () => settings.terminated ?? Effect.void, telemetry.annotations),
    );
    const terminate = (): void => {
      sharedInputs.close();
      unseen.logAll();
      this.#advance("terminate");
      actions.later(() => Deferred.doneUnsafe(this.#terminated, Exit.void));
    };
    actions.later(() => fork(context, tidy).addObserver(() => this.decide(terminate)));
  }

  #advance(event: CtlEvent): boolean {
    const { ctl, telemetry } = this.#parts, advanced = ctl.apply(event);
    if (advanced) telemetry.emit({ _tag: "StateChanged", state: ctl.state });
    return advanced;
  }

  /**
   * Ends every decision by restoring what must hold between them, so that no path can forget to:
   * no job is queued while a thread idles, none waits while there is room, a queue has a thread and
   * a full window, and a pool with nothing left terminates.
   */
  #review(): void {
    const { backlog, workers, ctl, settings } = this.#parts;
    if (!backlog.isEmpty) {
      do {
        for (let job; workers.hasIdle && (job = backlog.poll());) this.dispatcher.runTask(workers.takeIdle()!, job);
      } while (this.#admission.admitWaiter());
      if (workers.usable.size === 0 && !backlog.isEmpty && !workers.addWorker()) {
        const message =
          `Pool ${settings.label} has no usable thread: ${workers.abandoned} were abandoned and still run`;
        this.recovery.failWaiting(new StartFailed({ message }));
      }
      backlog.mirror();
    }
    if (ctl.state !== "RUNNING") this.#tryTerminate();
  }

  #afterReports<A>(decision: () => A): A {
    return this.decide(() => {
      this.dispatcher.readAllReports();
      return decision();
    });
  }

  // Admission

  /** The way into the pool, for the jobs of one submission. With `workers`, each is pinned to the one at its index. */
  #execute(jobs: ReadonlyArray<Job>, elapsed: number, workers?: ReadonlyArray<Worker>): void {
    const { ctl, backlog, telemetry, settings, sharedInputs } = this.#parts;
    const { call, options } = jobs[0].submission, time = now();
    const isShutDown = ctl.state !== "RUNNING", isCancelled = options.signal?.aborted;
    const missed = options.deadline <= elapsed ? timedOut("deadline") : undefined;
    const policy = options.waitForRoom || call === "bulk" || call === "broadcast" ? "wait" : settings.current.rejection;
    if (options.priority !== 0 && backlog.ignoresPriority) {
      telemetry.warnOnce(
        "priority",
        "ignores 'priority', as its queue is first in, first out. Use WorkQueue.priority.",
      );
    }
    const admission = this.#admission;
    for (let i = 0, wasQueued = false; i < jobs.length; i++) {
      const job = jobs[i];
      // It was cancelled on its way here, or held back and put back by a shutdown.
      if (!job.isNew) continue;
      backlog.unhold(job);
      sharedInputs.hold(job);
      job.submit(this.#submissions++, time);
      if (job.refusal !== undefined) this.#outcomes.refuse(job, Exit.fail(job.refusal), "failed");
      else if (isShutDown) this.#outcomes.reject(job, "shutdown");
      else if (isCancelled) this.#outcomes.settle(job, CANCELLED, "cancelled");
      else if (missed !== undefined) this.#outcomes.settle(job, missed(job, false), "failed");
      else {
        this.dispatcher.introduce(job.definition);
        if (workers !== undefined) workers[i].pin(job);
        else if (!(wasQueued ? admission.tryAdmitNext(job) : admission.tryAdmit(job))) this.#reject(job, policy);
        wasQueued = job.isQueued && !backlog.hasReturned;
        // The jobs of a large batch lie side by side.
        if (jobs.length < LARGE_BATCH && job.isWaiting) backlog.saveMemory(job);
      }
    }
    this.#limit(jobs, elapsed);
  }

  /** Deals with a job that found no room. */
  #reject(job: Job, policy: RejectionPolicy): void {
    if (policy === "wait") return this.#parts.backlog.waitForRoom(job);
    for (const worker of this.#parts.workers.all) worker.markWanted();
    if (typeof policy === "function") this.#consult(job, policy);
    else if (policy === "callerRuns") this.#runOnCaller(job);
    else if (policy === "abort") this.#outcomes.reject(job, "saturated");
    else if (policy === "discard" || !this.#admission.admitByEvicting(job)) this.#outcomes.reject(job, "discarded");
  }

  /** Runs a custom policy in a fiber with the submitter's services, then applies its verdict. */
  #consult(job: Job, policy: Exclude<RejectionPolicy, Verdict>): void {
    const { backlog, ctl, actions } = this.#parts,
      { stats } = this,
      check = new Validator("apply the rejection policy");
    let policyFiber: Fiber.Fiber<unknown, unknown> | undefined;
    const verdict = Effect.withFiber((fiber) => {
      policyFiber = fiber;
      if (job.isSettled) return Effect.interrupt;
      return Effect.map(
        check.returned("rejection", policy(job.task, stats)),
        (it) => check.oneOf("verdict", it, VERDICTS),
      );
    });
    const apply = (exit: Exit.Exit<Verdict>): void => {
      backlog.endVerdict(job);
      if (job.isSettled) return;
      if (Exit.isFailure(exit)) return this.#outcomes.refuse(job, exit, "failed");
      if (ctl.state !== "RUNNING") return this.#outcomes.reject(job, "shutdown");
      // These two are ways of getting room, which may have come by itself while the policy ran.
      if ((exit.value === "wait" || exit.value === "discardOldest") && this.#admission.tryAdmit(job)) return;
      this.#reject(job, exit.value);
    };
    backlog.awaitVerdict(job, () => actions.later(() => policyFiber?.interruptUnsafe()));
    actions.later(() => fork(job.submission.context, verdict).addObserver((exit) => this.decide(() => apply(exit))));
  }

  /** As in Java, hooks do not run for such a job, and shutdown neither waits for it nor interrupts it. */
  #runOnCaller(job: Job): void {
    const { caller, timers } = this.#parts, outcomes = this.#outcomes;
    let cancelTimeout: Cancel | undefined;
    const timeOut = (): boolean => this.decide(() => outcomes.abort(job, timedOut("timeout"), "failed"));
    const receive = (message: Message): void => {
      const { kind } = message;
      if (kind === Kind.Element) return outcomes.passElement(job, message);
      if (kind === Kind.TaskLog || kind === Kind.ThreadLog) return outcomes.passLog(job, CALLER, message);
      cancelTimeout?.();
      if (kind === Kind.Started) cancelTimeout = timers.after(job.submission.options.timeout, timeOut);
      if (!endsRun(kind)) return;
      outcomes.conclude(job, message);
      outcomes.release(job);
    };
    if (this.#admission.takeInput(job)) caller.run(job, (message) => this.decide(() => receive(message)));
  }

  /** Starts the limits of jobs that were submitted together. */
  #limit(submitted: ReadonlyArray<Job>, elapsed: number): void {
    const { queueTimeout, deadline, signal } = submitted[0].submission.options;
    if (queueTimeout === Infinity && deadline === Infinity && signal === undefined) return;
    const { timers } = this.#parts, outcomes = this.#outcomes, limits = new Limits();
    const jobs = submitted.filter((job) => job.state !== "done" && job.state !== "new");
    if (jobs.length === 0) return;
    for (const job of jobs) job.limit(limits);
    const withJobs = (act: (jobs: Array<Job>) => void) => () =>
      this.#afterReports(() => act(jobs.filter((job) => job.limits === limits)));
    limits.add(timers.after(Math.max(0, queueTimeout - elapsed), withJobs((jobs) => outcomes.endWait(limits, jobs))));
    limits.add(
      timers.after(deadline - elapsed, withJobs((jobs) => outcomes.abortAll(jobs, timedOut("deadline"), "failed"))),
    );
    if (signal) limits.add(onAbort(signal, withJobs((jobs) => outcomes.abortAll(jobs, cancelled, "cancelled"))));
  }

  /** Warns, once, of the trap that Java leaves silent: a queue that never fills never adds a thread above core. */
  #warnIfMaxIsUnreachable(): void {
    const { settings, backlog, telemetry } = this.#parts, { coreSize, maxSize, growth } = settings.current;
    if (growth !== "queueFirst" || backlog.capacity < Infinity || maxSize <= Math.max(coreSize, 1)) return;
    const remedy = `Bound the queue, or set growth: "threadsFirst".`;
    telemetry.warnOnce("maxSize", `will never reach its maxSize of ${maxSize}, as its queue is unbounded. ${remedy}`);
  }
}
