import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Fiber from "effect/Fiber";
import { NotCloneable, TaskRejected } from "../errors.ts";
import { cancelled, type CancelOptions, isCancellation, type TaskExit } from "../lifecycle/future.ts";
import { guardHook, limitHook } from "../lifecycle/hook.ts";
import { definitionOf, keepInput, ReadTask } from "../lifecycle/input.ts";
import type { Submission } from "../lifecycle/submission.ts";
import { fork } from "../platform/effect/fibers.ts";
import type { Task } from "../task.ts";
import type { DueTimes } from "./due_times.ts";
import { Entry, type EntrySetup } from "./entry.ts";

/** What a series runs, and what it does about the outcomes. */
export interface SeriesPlan {
  readonly dueTimes: DueTimes;
  /** The function is the user's, and may throw. */
  readonly task: ReadTask | ((due: Date) => Task);
  /** Runs that function in the async context in which the series was scheduled. */
  readonly asSubmitter: (<A>(run: () => A) => A) | undefined;
  readonly onFailure: "stop" | "continue";
  readonly afterRun: ((exit: TaskExit) => Effect.Effect<void>) | undefined;
}

/** A task that runs again and again. It is back in the delay queue only when a run has really stopped. */
export class Series extends Entry {
  /** Dropped at the end, so that a future that is kept does not keep the input. */
  #plan: SeriesPlan | undefined;
  /** Set when the series is to end with the run in progress. */
  #last: TaskExit | undefined;
  #hook: Fiber.Fiber<void> | undefined;

  constructor(setup: EntrySetup, submission: Submission, plan: SeriesPlan) {
    super(setup, submission, plan.dueTimes.wakeTime);
    this.#plan = plan;
  }

  get isPeriodic(): boolean {
    return true;
  }

  fire(): void {
    const { dueTimes, task, asSubmitter } = this.#plan!;
    if (!dueTimes.isDue()) return this.#goOn();
    let next: ReadTask;
    try {
      next = typeof task === "function" ? asSubmitter!(() => read(task(dueTimes.dueDate))) : task;
    } catch (error) {
      return this.#afterRun(error instanceof NotCloneable ? Exit.fail(error) : Exit.die(error), "");
    }
    // The user's function may have ended the series.
    if ((this.exit ?? this.#last) !== undefined) return this.#goOn();
    // The next run waits for this one, which after a time limit may go on.
    const onSettled = (exit: TaskExit): void => void (Exit.isFailure(exit) && this.exit === undefined && this.hurry());
    this.startRun(next, onSettled, (exit) => this.#afterRun(exit, ` ${JSON.stringify(next.name)}`));
  }

  end(exit: TaskExit): void {
    this.#last ??= exit;
    if (this.isDelayed) this.#goOn();
    // A run that is still waiting in the pool is not in progress.
    else fork(this.submission.context, this.cancelRun({ ifQueued: true }));
  }

  override stop(): Effect.Effect<void> {
    return Effect.andThen(Effect.sync(() => this.#limitHook()), super.stop());
  }

  protected remaining(): number {
    return this.#plan!.dueTimes.remaining;
  }

  protected nextTask(): Task | undefined {
    const { task, dueTimes } = this.#plan!;
    try {
      return typeof task === "function" ? task(dueTimes.dueDate) : task.toPlain();
    } catch {
      return undefined; // The function could make no task, so there is none to hand back.
    }
  }

  protected dueDates(count: number): Array<Date> {
    return (this.exit ?? this.#last) === undefined ? this.#plan!.dueTimes.upcoming(count, !this.isDelayed) : [];
  }

  protected override get isPausedInRun(): boolean {
    return this.exit === undefined && this.#plan!.dueTimes.isPaused;
  }

  protected setPaused(isPaused: boolean): void {
    const dueTimes = this.#plan?.dueTimes;
    dueTimes?.setPaused(isPaused, !this.isDelayed);
    if (this.isDelayed) this.moveTo(dueTimes!.wakeTime);
  }

  protected withdraw(options: CancelOptions): Effect.Effect<boolean> {
    if (this.isDelayed) return Effect.as(Effect.sync(() => this.end(cancelled())), true);
    const cancelSeries = Effect.sync(() => {
      const wasGoing = this.exit === undefined;
      this.end(cancelled());
      this.settle(cancelled());
      return wasGoing;
    });
    if (!options.ifQueued) return Effect.tap(cancelSeries, Effect.suspend(() => this.cancelRun(options)));
    return Effect.tap(this.cancelRun(options), (wasQueued) => wasQueued ? cancelSeries : Effect.void);
  }

  /** After `shutdownNow`, termination must not hang on `afterRun`. */
  #limitHook(): void {
    if (this.#hook !== undefined) limitHook(this.#hook, this.setup.config.interruptGrace);
  }

  /** Back to the delay queue, unless the series is to end. */
  #goOn(): void {
    const last = this.exit ?? this.#last;
    if (last === undefined) {
      this.due = this.#plan!.dueTimes.wakeTime;
      return this.setup.entries.add(this);
    }
    this.#plan = undefined;
    this.leave(last);
  }

  #afterRun(exit: TaskExit, label: string): void {
    const { dueTimes, onFailure, afterRun } = this.#plan!, { annotations, entries } = this.setup;
    const { context } = this.submission;
    dueTimes.advance();
    if (Exit.isFailure(exit)) {
      const error = Cause.squash(exit.cause), wasCancelled = isCancellation(exit);
      const poolIsGone = error instanceof TaskRejected && error.reason === "shutdown";
      if (onFailure === "stop" || poolIsGone) this.#last = wasCancelled ? this.#last ?? exit : exit;
      const text = `A run of periodic task${label} failed; the series ${this.#last === undefined ? "goes on" : "ends"}`;
      if (!wasCancelled) fork(context, Effect.annotateLogs(Effect.logError(text, exit.cause), annotations));
    }
    if (afterRun === undefined) return this.#goOn();
    this.#hook = fork(context, guardHook("afterRun", () => afterRun(exit), annotations));
    if (entries.state === "STOP") this.#limitHook();
    this.#hook.addObserver(() => {
      this.#hook = undefined;
      this.#goOn();
    });
  }
}

function read(task: Task): ReadTask {
  return new ReadTask(definitionOf(task), keepInput(task, "once"), task);
}
