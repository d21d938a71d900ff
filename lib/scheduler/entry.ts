import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { Completion, type FutureStatus, statusOf } from "../pool/future.ts";
import type { Job, JobExit, Owner } from "../pool/job.ts";
import { readAllReports } from "../pool/reports.ts";
import { cancel, submitAll } from "../pool/submission.ts";
import type { Task } from "../task.ts";
import type { Schedulable, Scheduler } from "./core.ts";

/**
 * What a one-off task and a series share. An entry is its own future and the owner of its runs, which
 * keeps a million of them small.
 */
export abstract class Entry extends Completion<unknown, unknown> implements Schedulable, Owner {
  due: number;
  readonly order: number;
  position = -1;
  protected readonly scheduler: Scheduler;
  /** The run that is with the pool. */
  protected job: Job | undefined;
  /** `ended` comes a moment before the future settles. */
  protected phase: "delayed" | "running" | "ended" = "delayed";

  constructor(scheduler: Scheduler, due: number) {
    super();
    this.scheduler = scheduler;
    this.due = due;
    this.order = scheduler.entries++;
  }

  abstract get isPeriodic(): boolean;
  abstract fire(): void;
  abstract end(exit: JobExit): void;
  abstract settled(job: Job): void;
  /** Microseconds until the next run. */
  protected abstract remaining(): number;
  /** The task of the next run. */
  protected abstract nextTask(): Task | undefined;

  get delay(): Effect.Effect<Duration.Duration> {
    return Effect.sync(() => Duration.millis(this.phase === "delayed" ? Math.max(0, this.remaining()) / 1000 : 0));
  }

  stop(): Task | undefined {
    const waiting = this.phase === "delayed" || (this.phase === "running" && this.locate() === "queued" && this.job);
    const task = waiting ? this.job?.asSubmitted() ?? this.nextTask() : undefined;
    if (this.cancelNow(true)) return task;
    // It may have been cancelled before, without interruption, and be running still.
    this.job?.holder?.withdraw(this.job, true);
    return undefined;
  }

  protected startRun(): void {
    this.phase = "running";
    this.scheduler.runStarted(this);
  }

  /** Gives the pool the entry's run, once the scheduler's decision is complete. */
  protected submit(job: Job): void {
    const { pool, ctl } = this.scheduler;
    // Once it has been handed off, the payload may have lost its buffers.
    if (pool.showsTasks) job.original ??= job.asSubmitted();
    ctl.later(() => submitAll(pool, [job]));
  }

  /** Takes the entry out of the delay queue, and settles its future. */
  protected finish(exit: JobExit): void {
    this.scheduler.queue.remove(this);
    this.phase = "ended";
    this.scheduler.ctl.later(() => this.report(exit));
  }

  protected report(exit: JobExit): void {
    this.complete(exit);
  }

  protected locate(): FutureStatus {
    const { pool } = this.scheduler, job = this.job;
    if (job === undefined) return this.phase === "ended" ? "cancelled" : "queued";
    pool.ctl.decide(() => readAllReports(pool));
    if (this.exit !== undefined) return statusOf(this.exit);
    return job.hasStarted ? "running" : "queued";
  }

  /** Cancels the run in progress. False if it had ended. */
  protected abortRun(interrupt: boolean): boolean {
    return this.job !== undefined && cancel(this.scheduler.pool, this.job, interrupt);
  }
}
