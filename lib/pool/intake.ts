/** What becomes of a submitted job: its admission or rejection, and its limits. Call these only within a decision. */
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Fiber from "effect/Fiber";
import { endsRun, Kind, type Message } from "../channel/protocol.ts";
import { onAbort } from "../lifecycle/abort.ts";
import { cancelled } from "../lifecycle/future.ts";
import { now } from "../platform/time/clock.ts";
import { fork } from "../platform/effect/fibers.ts";
import { Timeout } from "../platform/time/timeout.ts";
import type { Cancel } from "../platform/time/timers.ts";
import { Validator } from "../validate.ts";
import { admitByEvicting, takeInput, tryAdmit } from "./admission.ts";
import { afterReports, decide } from "./decisions.ts";
import { handOff, hear } from "./dispatcher.ts";
import { Holder } from "./holder.ts";
import { type Job, NOBODY } from "./job.ts";
import { Limits, TimeLimit } from "./limits.ts";
import { abort, abortAll, conclude, endWait, refuse, reject, release, settle, timedOut } from "./outcomes.ts";
import { type Parts, statsOf } from "./parts.ts";
import { VERDICTS } from "./settings.ts";
import type { RejectionPolicy, Verdict } from "./types.ts";
import type { Worker } from "./worker.ts";

const LARGE_BATCH = 256;

/** The way into the pool, for the jobs of one submission. With `workers`, each is pinned to the one at its index. */
export function execute(
  parts: Parts,
  jobs: ReadonlyArray<Job>,
  firstOrder: number,
  elapsed: number,
  workers?: ReadonlyArray<Worker>,
): void {
  const { ctl, backlog, telemetry, settings, sharedInputs } = parts;
  const { call, options } = jobs[0].submission, isAlone = jobs.length === 1, time = isAlone ? 0 : now();
  const isShutDown = ctl.state !== "RUNNING", isCancelled = options.signal?.aborted;
  const missed = options.deadline <= elapsed ? timedOut("deadline") : undefined;
  const policy = options.waitForRoom || call === "bulk" || call === "broadcast" ? "wait" : settings.current.rejection;
  if (options.priority !== 0 && backlog.common.isFifo) {
    const advice = "ignores 'priority', as its queue is first in, first out. Use WorkQueue.priority.";
    telemetry.warnOnce("priority", advice);
  }
  for (let i = 0; i < jobs.length; i++) {
    const job = jobs[i], { refusal } = job.submission;
    // It was cancelled on its way here, or held back and put back by a shutdown.
    if (job.state !== "new") continue;
    backlog.unhold(job);
    sharedInputs.hold(job);
    job.submit(firstOrder + i, time);
    if (refusal !== undefined) refuse(parts, job, Exit.fail(refusal), "failed");
    else if (isShutDown) reject(parts, job, "shutdown");
    else if (isCancelled) settle(parts, job, cancelled(), "cancelled");
    else if (missed !== undefined) settle(parts, job, missed(job, false), "failed");
    else {
      parts.workers.introduce(job.definition);
      if (workers !== undefined) workers[i].pinned.offer(job);
      else if (!tryAdmit(parts, job)) applyPolicy(parts, job, policy);
      const first = i;
      while (i + 1 < jobs.length && queueAfter(parts, jobs[i], jobs[i + 1], time)) {
        i++;
      }
      // The jobs of a large batch lie side by side.
      if (jobs.length < LARGE_BATCH && job.isWaiting) { for (let j = first; j <= i; j++) backlog.saveMemory(jobs[j]); }
    }
  }
  if (isAlone && jobs[0].order === firstOrder) {
    handOff(parts); // Its thread waits neither for the clock nor for the rest of the decision.
    jobs[0].submit(firstOrder, now());
  }
  limit(parts, jobs, elapsed);
}

/**
 * Fast path: a job like the one that has just joined the line needs only a capacity check. False if it must go the
 * general way.
 */
export function queueAfter({ backlog }: Parts, last: Job, job: Job, time: number): boolean {
  const isLike = job.definition === last.definition && job.submission === last.submission;
  if (!isLike || !job.isFresh || job.payload.attachments !== undefined) return false;
  if (job.submission.bucket !== undefined || backlog.common.hasAhead) return false;
  const isQueued = last.holder === backlog.common && !last.isSettled;
  if (!isQueued && last.state !== "waiting") return false;
  job.submit(last.order + 1, time);
  if (isQueued) return backlog.offer(job);
  backlog.common.waitForRoom(job);
  return true;
}

/** Deals with a job that found no room. */
function applyPolicy(parts: Parts, job: Job, policy: RejectionPolicy): void {
  if (policy === "wait") return parts.backlog.lineOf(job).waitForRoom(job);
  for (const worker of parts.workers.all) worker.markWanted();
  if (typeof policy === "function") consult(parts, job, policy);
  else if (policy === "callerRuns" && job.submission.resident !== undefined) reject(parts, job, "resident");
  else if (policy === "callerRuns") runOnCaller(parts, job);
  else if (policy === "abort") reject(parts, job, "saturated");
  else if (policy === "discard" || !admitByEvicting(parts, job)) reject(parts, job, "discarded");
}

/** Runs a custom policy in a fiber with the submitter's services, then applies its verdict. */
function consult(parts: Parts, job: Job, policy: Exclude<RejectionPolicy, Verdict>): void {
  const { ctl, actions } = parts, stats = statsOf(parts);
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
  // The job was never accepted, so a shutdown does not wait for the verdict.
  const stopListening = parts.telemetry.subscribe(() => {
    if (ctl.state !== "RUNNING" && !job.isSettled) decide(parts, () => reject(parts, job, "shutdown"));
  });
  const apply = (exit: Exit.Exit<Verdict>): void => {
    stopListening();
    job.moveTo(NOBODY);
    if (job.isSettled) return;
    if (Exit.isFailure(exit)) return refuse(parts, job, exit, "failed");
    if (ctl.state !== "RUNNING") return reject(parts, job, "shutdown");
    // These two are ways of getting room, which may have come by itself while the policy ran.
    if ((exit.value === "wait" || exit.value === "discardOldest") && tryAdmit(parts, job)) return;
    applyPolicy(parts, job, exit.value);
  };
  job.moveTo(new Holder("deciding", () => actions.later(() => policyFiber?.interruptUnsafe())));
  actions.later(() => fork(job.submission.context, verdict).addObserver((exit) => decide(parts, () => apply(exit))));
}

/** As in Java, hooks do not run for such a job, and shutdown neither waits for it nor interrupts it. */
function runOnCaller(parts: Parts, job: Job): void {
  const { caller, timers } = parts;
  const check = (): boolean => timeout.hasPassed(Infinity) && abort(parts, job, timedOut("timeout"), "failed");
  const timeout: Timeout = new Timeout(timers, () => decide(parts, check), true);
  const receive = (message: Message): void => {
    if (hear(parts, job, caller, message)) return;
    if (message.kind === Kind.Started) timeout.start(job.submission.options.timeout, timers.now());
    else timeout.clear();
    if (!endsRun(message.kind)) return;
    conclude(parts, job, message);
    release(parts, job);
  };
  if (takeInput(parts, job)) caller.run(job, (message) => decide(parts, () => receive(message)));
}

/** Starts the limits of jobs that were submitted together. */
function limit(parts: Parts, submitted: ReadonlyArray<Job>, elapsed: number): void {
  const { queueTimeout, deadline, signal } = submitted[0].submission.options;
  if (queueTimeout === Infinity && deadline === Infinity && signal === undefined) return;
  const limits = new Limits(), jobs = submitted.slice(), order = 2 * jobs[0].order;
  for (const job of jobs) if (job.state !== "done" && job.state !== "new") job.limit(limits);
  if (limits.areOver) return;
  const end = (limit: "queueTimeout" | "deadline" | "signal"): void =>
    afterReports(parts, () => {
      const left = jobs.filter((job) => job.limits === limits);
      if (limit === "queueTimeout") endWait(parts, limits, left);
      else if (limit === "deadline") abortAll(parts, left, timedOut(limit), "failed");
      else abortAll(parts, left, cancelled, "cancelled");
    });
  if (queueTimeout < Infinity) limits.add(after(parts, queueTimeout - elapsed, order, () => end("queueTimeout")));
  if (deadline < Infinity) limits.add(after(parts, deadline - elapsed, order + 1, () => end("deadline")));
  if (signal) limits.add(onAbort(signal, () => end("signal")));
}

/** Starts one time limit. Of two that are due together, the one with the lower `order` comes first. */
function after({ timers, limits }: Parts, millis: number, order: number, callback: () => void): Cancel {
  // On a test's Clock, a tie between timers goes to the one that was set first.
  if (!timers.isReal) return timers.after(millis, callback);
  const limit = new TimeLimit(timers.recently() + millis, order, callback);
  limits.add(limit);
  return () => limits.remove(limit);
}
