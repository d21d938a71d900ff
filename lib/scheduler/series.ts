import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Fiber from "effect/Fiber";
import { TaskRejected } from "../errors.ts";
import { fork } from "../pool/fibers.ts";
import { CANCELLED, isCancellation } from "../pool/future.ts";
import type { Job, JobExit, Owner } from "../pool/job.ts";
import type { Terms } from "../pool/terms.ts";
import { realTimer } from "../pool/timers.ts";
import type { Task } from "../task.ts";
import type { Cadence } from "./cadence.ts";
import type { Scheduler } from "./core.ts";
import { Entry } from "./entry.ts";

/** What a series runs, and what it does about the outcomes. */
export interface SeriesPlan {
  readonly cadence: Cadence;
  readonly terms: Terms;
  /** May run users' code, and may throw. */
  readonly makeJob: (due: Date, owner: Owner) => Job;
  /** The task that a run would have had, to hand back. It too may throw. */
  readonly taskAt: (due: Date) => Task;
  readonly onFailure: "stop" | "continue";
  readonly afterRun: ((exit: JobExit) => Effect.Effect<void>) | undefined;
}

/** A task that runs again and again. It is back in the delay queue only when a run has really stopped. */
export class Series extends Entry {
  #plan: SeriesPlan | undefined;
  /** Set when the series is to end with the run in progress. */
  #last: JobExit | undefined;
  #hook: Fiber.Fiber<void> | undefined;

  constructor(scheduler: Scheduler, plan: SeriesPlan) {
    super(scheduler, plan.cadence.wakeTime);
    this.#plan = plan;
  }

  get isPeriodic(): boolean {
    return true;
  }

  fire(): void {
    const plan = this.#plan!;
    if (!plan.cadence.isDue()) return this.#requeue(plan);
    this.startRun();
    this.scheduler.ctl.later(() => {
      if (this.phase === "ended") return this.#afterRun(plan, CANCELLED, "");
      try {
        this.job = plan.makeJob(plan.cadence.dueDate, this);
      } catch (defect) {
        return this.#afterRun(plan, Exit.die(defect), "");
      }
      this.scheduler.ctl.decide(() => this.submit(this.job!));
    });
  }

  end(exit: JobExit): void {
    if (this.phase === "delayed") return this.#finish(exit);
    this.#last ??= exit;
    // A run that is still waiting in the pool is not in progress.
    this.scheduler.ctl.later(() => this.locate() === "queued" && this.abortRun(false));
  }

  override stop(): Task | undefined {
    this.#limitHook();
    return super.stop();
  }

  settled(): void {}

  freed(job: Job): void {
    this.job = undefined;
    this.#afterRun(this.#plan!, job.exit!, ` ${job.label}`);
  }

  protected remaining(): number {
    return this.#plan!.cadence.remaining;
  }

  protected nextTask(): Task | undefined {
    try {
      return this.#plan!.taskAt(this.#plan!.cadence.dueDate);
    } catch {
      return undefined; // The function could make no task, so there is none to hand back.
    }
  }

  protected cancelNow(interrupt: boolean): boolean {
    if (this.phase === "ended") return false;
    this.scheduler.ctl.decide(() => this.#finish(CANCELLED));
    this.abortRun(interrupt);
    return true;
  }

  /** After `shutdownNow`, termination must not hang on `afterRun`. */
  #limitHook(): void {
    const hook = this.#hook;
    hook?.addObserver(realTimer(this.scheduler.pool.fixtures.interruptGrace, () => hook.interruptUnsafe()));
  }

  #requeue({ cadence }: SeriesPlan): void {
    this.phase = "delayed";
    this.due = cadence.wakeTime;
    this.scheduler.queue.add(this);
  }

  #finish(exit: JobExit): void {
    if (this.phase === "delayed") this.#plan = undefined;
    this.finish(exit);
  }

  #afterRun(plan: SeriesPlan, exit: JobExit, label: string): void {
    const { pool, ctl } = this.scheduler, { afterRun, terms: { context } } = plan;
    plan.cadence.advance();
    if (Exit.isFailure(exit)) {
      const error = Cause.squash(exit.cause), cancelled = isCancellation(exit);
      const poolIsGone = pool.ctl.state !== "RUNNING" && (cancelled || error instanceof TaskRejected);
      if (plan.onFailure === "stop" || poolIsGone) this.#last = cancelled ? this.#last ?? exit : exit;
      const next = this.#last === undefined ? "goes on" : "ends";
      if (!cancelled) {
        pool.log(Effect.logError(`A run of periodic task${label} failed; the series ${next}`, exit.cause), context);
      }
    }
    const goOn = (): void =>
      ctl.decide(() => {
        this.scheduler.runEnded(this);
        if (this.phase !== "ended" && this.#last === undefined) return this.#requeue(plan);
        this.#plan = undefined;
        if (this.phase !== "ended") this.finish(this.#last!);
      });
    if (afterRun === undefined) goOn();
    else {
      this.#hook = fork(context, pool.guard("afterRun", () => afterRun(exit)));
      this.#hook.addObserver(goOn);
      if (ctl.state === "STOP") this.#limitHook();
    }
  }
}
