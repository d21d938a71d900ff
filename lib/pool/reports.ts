/** Reading what threads report. */
import * as Exit from "effect/Exit";
import { decode } from "../channel/codec/decode.ts";
import { endsTask, type Fault, Kind, type Message, type Report } from "../channel/protocol.ts";
import { NO_CLASSES } from "../definition.ts";
import type { Pool } from "./core.ts";
import { getTask, occupy, vacate } from "./dispatch.ts";
import { abort, interrupt, limitRunning } from "./interruption.ts";
import type { Job } from "./job.ts";
import { conclude, relayLog, undecodable } from "./outcomes.ts";
import { limitStart, threadDied } from "./recovery.ts";
import type { PoolStats } from "./stats.ts";
import type { Worker } from "./worker.ts";

/** Brings the pool up to date with one thread. */
export function readReports(pool: Pool, worker: Worker): void {
  const thread = worker.thread;
  if (thread === undefined) return;
  thread.read(worker);
  if ((thread.ended ?? worker.crash) !== undefined && !worker.isLeaving) threadDied(pool, worker);
}

/** Brings the pool up to date with all of its threads, as it must be before it refuses a task or answers a question. */
export function readAllReports(pool: Pool): void {
  pool.submissionsAtRead = pool.submissions;
  for (const worker of pool.workers) readReports(pool, worker);
}

/** The pool's figures, with every pending report read. */
export function currentStats(pool: Pool): PoolStats {
  pool.ctl.decide(() => readAllReports(pool));
  return pool.stats;
}

/** Handles one report. */
export function hear(pool: Pool, worker: Worker, report: Report): void {
  if (endsTask(report.kind)) return taskEnded(pool, worker, report);
  if (report.kind === Kind.TaskLog || report.kind === Kind.ThreadLog) {
    return relayLog(pool, worker.job, worker.name, report);
  }
  if (worker.isLeaving) return;
  switch (report.kind) {
    case Kind.Ready:
      return threadReady(pool, worker);
    case Kind.Loading:
      worker.job!.stopTimer();
      return limitStart(pool, worker);
    case Kind.Started:
      worker.cancelStartLimit?.();
      worker.cancelStartLimit = undefined;
      return limitRunning(pool, worker.job!, worker);
    case Kind.Element:
      return passElement(pool, worker.job!, report);
    case Kind.Crashed:
      worker.crash = decode(report.payload, NO_CLASSES) as Fault;
  }
}

function threadReady(pool: Pool, worker: Worker): void {
  const { onStarted } = worker;
  worker.stopLimits();
  worker.wasReady = true;
  pool.startFailures.count = 0;
  pool.emit({ _tag: "ThreadStarted", thread: worker.name });
  pool.ctl.later(() => onStarted?.());
  getTask(pool, worker);
}

function taskEnded(pool: Pool, worker: Worker, report: Report): void {
  const job = worker.job!;
  worker.tasksRun++;
  pool.waitTime.observe(report.began - job.since);
  pool.runTime.observe(report.took);
  conclude(pool, job, report);
  vacate(pool, worker);
  if (worker.isLeaving) return;
  if (report.claimed === undefined) return getTask(pool, worker);
  const next = pool.backlog.claimed(report.claimed), overtaken = next.state === "overtaken";
  occupy(worker, next);
  if (overtaken) interrupt(pool, worker);
}

/** Gives a streaming job's element to its owner. */
export function passElement(pool: Pool, job: Job, { payload }: Message): void {
  if (job.exit !== undefined) return;
  try {
    job.owner.element!(decode(payload, job.definition.set.classes));
  } catch (cause) {
    abort(pool, job, Exit.fail(undecodable(job, cause)), "failed");
  }
}
