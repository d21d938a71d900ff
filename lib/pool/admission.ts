/** Deciding what becomes of a submitted job. */
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { TaskRejected } from "../errors.ts";
import { Fifo } from "../queue/fifo.ts";
import { Validator } from "../validate.ts";
import { runOnCaller } from "./caller_runs.ts";
import type { Pool } from "./core.ts";
import { runTask } from "./dispatch.ts";
import { fork } from "./fibers.ts";
import { addWorker } from "./headcount.ts";
import { limitWaiting } from "./interruption.ts";
import { type Job, ownInput } from "./job.ts";
import type { RejectionPolicy, Verdict } from "./options.ts";
import { readAllReports } from "./reports.ts";
import { VERDICTS } from "./settings.ts";
import type { Worker } from "./worker.ts";

/** The way into the pool for every job. `now` is `performance.now()`. */
export function execute(pool: Pool, job: Job, now: number): void {
  job.since = now;
  job.order = pool.submissions++;
  if (pool.ctl.state !== "RUNNING") return refuse(pool, job, "shutdown");
  if (job.priority !== 0 && pool.backlog.queue instanceof Fifo) {
    pool.warnOnce("priority", "ignores 'priority', as its queue is first in, first out. Use WorkQueue.priority.");
  }
  introduce(pool, job);
  if (!tryAdmit(pool, job)) reject(pool, job, job.terms.manner === "patient" ? "wait" : pool.settings.rejection);
  limitWaiting(pool, job);
}

/** Tells the threads of a task that is new to this pool. */
export function introduce(pool: Pool, { definition }: Job): void {
  if (pool.addresses[definition.id] !== undefined) return;
  pool.addresses[definition.id] = definition;
  for (const worker of pool.workers) if (!worker.isLeaving) worker.thread?.introduce(definition);
}

function tryAdmit(pool: Pool, job: Job): boolean {
  const { size, capacity } = pool.backlog.queue;
  // Only with a queue that is neither empty nor full can an unread report make no difference.
  if (pool.idle.length === 0 && (size === 0 || size >= capacity || pool.waiters.size > 0)) {
    readAllReports(pool);
    while (admitWaiter(pool));
  }
  return pool.waiters.size === 0 && admit(pool, job);
}

/** Java's rule: a new thread below core, else the queue, else a new thread up to max. `queued` has taken the job. */
function findRoom(pool: Pool, job: Job): "newThread" | "idleThread" | "queued" | Worker | undefined {
  const { coreSize, maxSize, growth } = pool.settings, { workers } = pool.ctl;
  if (workers < coreSize) return "newThread";
  // A thread idles only while the queue is empty, so the job would come straight out again.
  if (pool.idle.length > 0) return "idleThread";
  if (growth === "threadsFirst" && workers < maxSize) return "newThread";
  if (pool.backlog.queue.offer(job)) return "queued";
  // A thread whose task has settled counts as free, though its hooks may still be running.
  const free = pool.backlog.size === 0 ? pool.workers.find(isOnlyInHooks) : undefined;
  return free ?? (workers < maxSize ? "newThread" : undefined);
}

/** Gives a job its place. False if there is no room. */
function admit(pool: Pool, job: Job): boolean {
  const room = findRoom(pool, job);
  if (room === undefined) return false;
  job.holder = undefined;
  if (!takeInput(pool, job)) return room !== "queued" || pool.backlog.takeBack(job);
  if (room === "queued") job.state = "queued";
  else if (room === "idleThread") runTask(pool, pool.idle.pop()!, job);
  else (room === "newThread" ? addWorker(pool, pool.settings.maxSize)! : room).pin(job);
  if (job.owner.accepted !== undefined) pool.ctl.later(() => job.owner.accepted!(job));
  return true;
}

function isOnlyInHooks({ state, job, pinned }: Worker): boolean {
  return state === "inHooks" && job === undefined && pinned.length === 0;
}

/** Moves what the submitter marked with `transfer`. If that fails, so does the job. */
function takeInput(pool: Pool, job: Job): boolean {
  const refusal = ownInput(job.definition.name, job.payload);
  if (refusal === undefined) return true;
  job.state = "new";
  pool.fail(job, refusal);
  return false;
}

/** Admits the job that has waited longest, if there is room for it. */
export function admitWaiter(pool: Pool): boolean {
  const waiter = pool.waiters.peek();
  return waiter !== undefined && admit(pool, waiter.job) && pool.waiters.remove(waiter);
}

/** Applies a rejection policy to a job that found no room. */
function reject(pool: Pool, job: Job, policy: RejectionPolicy): void {
  switch (policy) {
    case "abort":
      return refuse(pool, job, "saturated");
    case "discard":
      return refuse(pool, job, "discarded");
    case "discardOldest":
      return discardOldest(pool, job);
    case "callerRuns":
      return takeInput(pool, job) ? runOnCaller(pool, job) : undefined;
    case "wait":
      return waitForRoom(pool, job);
    default:
      return consult(pool, job, policy);
  }
}

function waitForRoom(pool: Pool, job: Job): void {
  const withdraw = (): void => {
    pool.waiters.remove(waiter);
    job.holder = undefined;
  };
  const waiter = { job, position: 0, withdraw };
  job.state = "waiting";
  job.holder = waiter;
  pool.waiters.offer(waiter);
}

function discardOldest(pool: Pool, job: Job): void {
  const { size, capacity } = pool.backlog.queue;
  // The freed place would belong to a waiter, or to nobody in a queue that was made smaller.
  const victim = pool.waiters.size === 0 && size > 0 && size <= capacity ? pool.backlog.evict(job) : undefined;
  if (victim !== undefined) refuse(pool, victim, "evicted");
  if (victim === undefined || !admit(pool, job)) refuse(pool, job, "discarded");
}

/** Runs a custom policy in a fiber with the submitter's services, then applies its verdict. */
function consult(pool: Pool, job: Job, policy: Exclude<RejectionPolicy, Verdict>): void {
  const stats = pool.stats, check = new Validator("apply the rejection policy");
  const verdict = Effect.map(
    Effect.suspend(() => check.returned("rejection", policy(job.task, stats))),
    (it) => check.oneOf("verdict", it, VERDICTS),
  );
  const apply = (exit: Exit.Exit<Verdict>): void => {
    if (job.exit !== undefined) return;
    job.holder = undefined;
    job.state = "new";
    if (Exit.isFailure(exit)) return pool.settle(job, exit, "failed");
    if (pool.ctl.state !== "RUNNING") return refuse(pool, job, "shutdown");
    // These two are ways of getting room, which may have come by itself while the policy ran.
    if ((exit.value === "wait" || exit.value === "discardOldest") && tryAdmit(pool, job)) return;
    reject(pool, job, exit.value);
  };
  const stop = new AbortController();
  job.state = "deciding";
  job.holder = {
    withdraw(): void {
      job.holder = undefined;
      pool.ctl.later(() => stop.abort());
    },
  };
  pool.ctl.later(() => {
    if (stop.signal.aborted) return;
    const fiber = fork(job.terms.context, verdict);
    stop.signal.onabort = () => fiber.interruptUnsafe();
    fiber.addObserver((exit) => pool.ctl.decide(() => apply(exit)));
  });
}

const REASONS = {
  saturated: "has no free thread and no room in its queue",
  shutdown: "is shut down",
  discarded: "is full, and discarded it",
  evicted: "is full, and dropped it for a newer task",
};

/** Fails a job that is in nobody's hands with `TaskRejected`. */
export function refuse(pool: Pool, job: Job, reason: TaskRejected["reason"]): void {
  const message = `Cannot run task ${job.label} as pool ${pool.label} ${REASONS[reason]}`;
  pool.fail(job, new TaskRejected({ reason, message }), "rejected");
}
