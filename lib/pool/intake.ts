import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Fiber from "effect/Fiber";
import { endsRun, Kind, type Message } from "../channel/protocol.ts";
import { onAbort } from "../lifecycle/abort.ts";
import { CANCELLED } from "../lifecycle/future.ts";
import { now, recently } from "../platform/time/clock.ts";
import { fork } from "../platform/effect/fibers.ts";
import type { Cancel } from "../platform/time/timers.ts";
import { Validator } from "../validate.ts";
import type { Admission } from "./admission.ts";
import type { Decisions } from "./decisions.ts";
import { SimpleHolder } from "./holder.ts";
import { type Job, NOBODY } from "./job.ts";
import { Limits, LimitTimer } from "./limits.ts";
import { cancelled, type Outcomes, timedOut } from "./outcomes.ts";
import { type Parts, statsOf } from "./parts.ts";
import { VERDICTS } from "./settings.ts";
import type { RejectionPolicy, Verdict } from "./types.ts";
import type { Worker } from "./worker.ts";

const LARGE_BATCH = 256;

/** What becomes of a submitted job: its admission or rejection, and its limits. Call it only within a decision. */
export class Intake {
  readonly #parts: Parts;
  readonly #decisions: Decisions;
  readonly #outcomes: Outcomes;
  readonly #admission: Admission;
  readonly #timer: LimitTimer;
  #submissions = 0;

  constructor(parts: Parts, decisions: Decisions) {
    this.#parts = parts;
    this.#decisions = decisions;
    this.#outcomes = decisions.outcomes;
    this.#admission = decisions.admission;
    this.#timer = new LimitTimer(parts.timers);
  }

  /** How many jobs have been submitted. */
  get submissions(): number {
    return this.#submissions;
  }

  /** The way into the pool, for the jobs of one submission. With `workers`, each is pinned to the one at its index. */
  execute(jobs: ReadonlyArray<Job>, elapsed: number, workers?: ReadonlyArray<Worker>): void {
    const { ctl, backlog, telemetry, settings, sharedInputs } = this.#parts;
    const { call, options } = jobs[0].submission, time = { at: recently() };
    const isShutDown = ctl.state !== "RUNNING", isCancelled = options.signal?.aborted;
    const missed = options.deadline <= elapsed ? timedOut("deadline") : undefined;
    const policy = options.waitForRoom || call === "bulk" || call === "broadcast" ? "wait" : settings.current.rejection;
    if (options.priority !== 0 && backlog.shared.isFifo) {
      telemetry.warnOnce(
        "priority",
        "ignores 'priority', as its queue is first in, first out. Use WorkQueue.priority.",
      );
    }
    const admission = this.#admission;
    for (let i = 0; i < jobs.length; i++) {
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
        this.#parts.workers.introduce(job.definition);
        if (workers !== undefined) workers[i].pin(job);
        else if (!admission.tryAdmit(job)) this.#reject(job, policy);
        // The jobs of a large batch lie side by side.
        if (jobs.length < LARGE_BATCH && job.isWaiting) backlog.saveMemory(job);
        if (job.isQueued && job.submission.bucket === undefined) i = this.#queueAfter(jobs, i, time);
      }
    }
    time.at = now(); // Only now, so that a thread that was handed a job has not waited for the clock.
    if (jobs.length === 1 && jobs[0].isWaiting) jobs[0].keepOwnTime();
    this.#limit(jobs, elapsed);
  }

  /** Right after a job that was queued, only room is in doubt for those like it. Returns the index of the last. */
  #queueAfter(jobs: ReadonlyArray<Job>, index: number, time: { readonly at: number }): number {
    const { backlog } = this.#parts, { definition } = jobs[index];
    if (backlog.shared.hasAhead) return index;
    for (; index + 1 < jobs.length; index++) {
      const job = jobs[index + 1];
      if (job.definition !== definition || !job.isPlain) break;
      job.submit(this.#submissions, time);
      if (!backlog.offer(job)) break;
      this.#submissions++;
      if (jobs.length < LARGE_BATCH) backlog.saveMemory(job);
    }
    return index;
  }

  /** Deals with a job that found no room. */
  #reject(job: Job, policy: RejectionPolicy): void {
    if (policy === "wait") return this.#parts.backlog.lineOf(job).waitForRoom(job);
    for (const worker of this.#parts.workers.all) worker.markWanted();
    if (typeof policy === "function") this.#consult(job, policy);
    else if (policy === "callerRuns") this.#runOnCaller(job);
    else if (policy === "abort") this.#outcomes.reject(job, "saturated");
    else if (policy === "discard" || !this.#admission.admitByEvicting(job)) this.#outcomes.reject(job, "discarded");
  }

  /** Runs a custom policy in a fiber with the submitter's services, then applies its verdict. */
  #consult(job: Job, policy: Exclude<RejectionPolicy, Verdict>): void {
    const { ctl, actions } = this.#parts, stats = statsOf(this.#parts);
    const check = new Validator("apply the rejection policy");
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
      job.moveTo(NOBODY);
      if (job.isSettled) return;
      if (Exit.isFailure(exit)) return this.#outcomes.refuse(job, exit, "failed");
      if (ctl.state !== "RUNNING") return this.#outcomes.reject(job, "shutdown");
      // These two are ways of getting room, which may have come by itself while the policy ran.
      if ((exit.value === "wait" || exit.value === "discardOldest") && this.#admission.tryAdmit(job)) return;
      this.#reject(job, exit.value);
    };
    job.moveTo(new SimpleHolder("deciding", () => actions.later(() => policyFiber?.interruptUnsafe())));
    actions.later(() =>
      fork(job.submission.context, verdict).addObserver((exit) => this.#decisions.decide(() => apply(exit)))
    );
  }

  /** As in Java, hooks do not run for such a job, and shutdown neither waits for it nor interrupts it. */
  #runOnCaller(job: Job): void {
    const { caller, timers } = this.#parts, outcomes = this.#outcomes;
    let cancelTimeout: Cancel | undefined;
    const timeOut = (): boolean => this.#decisions.decide(() => outcomes.abort(job, timedOut("timeout"), "failed"));
    const receive = (message: Message): void => {
      const { kind } = message;
      if (outcomes.hear(job, caller, message)) return;
      cancelTimeout?.();
      if (kind === Kind.Started) cancelTimeout = timers.after(job.submission.options.timeout, timeOut);
      if (!endsRun(kind)) return;
      outcomes.conclude(job, message);
      outcomes.release(job);
    };
    if (this.#admission.takeInput(job)) caller.run(job, (message) => this.#decisions.decide(() => receive(message)));
  }

  /** Starts the limits of jobs that were submitted together. */
  #limit(submitted: ReadonlyArray<Job>, elapsed: number): void {
    const { queueTimeout, deadline, signal } = submitted[0].submission.options;
    if (queueTimeout === Infinity && deadline === Infinity && signal === undefined) return;
    const timer = this.#timer, outcomes = this.#outcomes, limits = new Limits();
    const jobs = submitted.filter((job) => job.state !== "done" && job.state !== "new");
    if (jobs.length === 0) return;
    for (const job of jobs) job.limit(limits);
    const withJobs = (act: (jobs: Array<Job>) => void) => () =>
      this.#decisions.afterReports(() => act(jobs.filter((job) => job.limits === limits)));
    if (queueTimeout < Infinity) {
      limits.add(timer.after(Math.max(0, queueTimeout - elapsed), withJobs((jobs) => outcomes.endWait(limits, jobs))));
    }
    if (deadline < Infinity) {
      const miss = withJobs((jobs) => outcomes.abortAll(jobs, timedOut("deadline"), "failed"));
      limits.add(timer.after(deadline - elapsed, miss));
    }
    if (signal) limits.add(onAbort(signal, withJobs((jobs) => outcomes.abortAll(jobs, cancelled, "cancelled"))));
  }
}
