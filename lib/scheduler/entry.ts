import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import type { PoolConfig, PoolOperations } from "../calls/service.ts";
import { type CancelOptions, Completion, type FutureStatus, type TaskExit } from "../lifecycle/future.ts";
import type { ReadTask } from "../lifecycle/input.ts";
import type { Submission } from "../lifecycle/submission.ts";
import type { FailureLog, UnseenFailures } from "../lifecycle/unseen.ts";
import type { Delayed } from "../queue/delay_queue.ts";
import type { Task } from "../task.ts";
import { checkCount } from "./due_times.ts";
import type { Entries } from "./entries.ts";
import { PoolRun } from "./pool_run.ts";
import type { Time } from "./time.ts";

/** What all of a scheduler's entries are made with. */
export interface EntrySetup {
  readonly pool: Pick<PoolOperations, "submit">;
  readonly config: Omit<PoolConfig, "name">;
  /** On all that the scheduler logs. */
  readonly annotations: Record<string, unknown>;
  readonly time: Time;
  readonly entries: Entries<Entry>;
  readonly unseen: UnseenFailures;
}

/** What a one-off task and a series share. An entry is its own future, which keeps a million of them small. */
export abstract class Entry extends Completion implements Delayed {
  roughDue = 0;
  due: number;
  readonly order: number;
  position = -1;
  protected readonly setup: EntrySetup;
  protected readonly submission: Submission;
  #run: PoolRun | undefined;

  constructor(setup: EntrySetup, submission: Submission, due: number) {
    super();
    this.setup = setup;
    this.submission = submission;
    this.due = due;
    this.order = setup.entries.nextOrder();
  }

  abstract get isPeriodic(): boolean;
  /** Its time in the delay queue is up. */
  abstract fire(): void;
  /** Settles it with `exit`. A series first lets its run in progress finish. */
  abstract end(exit: TaskExit): void;
  /** Microseconds until the next run. */
  protected abstract remaining(): number;
  /** The task of the next run. */
  protected abstract nextTask(): Task | undefined;
  /** Up to so many of the coming due times. */
  protected abstract dueDates(count: number): Array<Date>;
  /** Does nothing if it is so already. */
  protected abstract setPaused(isPaused: boolean): void;

  get pause(): Effect.Effect<void> {
    return Effect.sync(() => this.setPaused(true));
  }

  get resume(): Effect.Effect<void> {
    return Effect.sync(() => this.setPaused(false));
  }

  upcoming(count: number): Effect.Effect<Array<Date>> {
    return Effect.sync(() => this.dueDates(checkCount(count)));
  }

  get delay(): Effect.Effect<Duration.Duration> {
    return Effect.sync(() => {
      if (!this.isDelayed) return this.isPausedInRun ? Duration.infinity : Duration.zero;
      return this.due === Infinity ? Duration.infinity : Duration.millis(Math.max(0, this.remaining()) / 1000);
    });
  }

  /** Cancels the entry if its next run has not started, and gives that run's task. */
  takeBack(): Effect.Effect<Task | undefined> {
    return Effect.suspend(() => {
      const run = this.#run, task = this.isDelayed ? this.nextTask() : undefined;
      return Effect.map(this.cancel({ ifQueued: true }), (taken) => taken ? run?.task ?? task : undefined);
    });
  }

  /** Cancels the entry, and interrupts its run even if it was cancelled before. */
  stop(): Effect.Effect<void> {
    return Effect.map(this.cancel(), () => {
      this.#run?.interrupt();
      this.hurry();
    });
  }

  /** Says that something waits for the run in progress to stop. */
  hurry(): void {
    this.#run?.hurry(this.submission.context);
  }

  /** True if a run is under way, and no other will follow it until `resume`. */
  protected get isPausedInRun(): boolean {
    return false;
  }

  protected get isDelayed(): boolean {
    return this.setup.entries.has(this);
  }

  /** For an entry in the delay queue. One that is paused stays there, never to be due. */
  protected moveTo(due: number): void {
    this.setup.entries.remove(this);
    this.due = due;
    this.setup.entries.add(this);
  }

  protected startRun(task: ReadTask, onSettled: (exit: TaskExit) => void, onStopped: (exit: TaskExit) => void): void {
    (this.#run = new PoolRun(task)).start(this.setup.pool, this.submission, onSettled, (exit) => {
      this.#run = undefined;
      onStopped(exit);
    });
  }

  /** False if there is no run, or it had settled. */
  protected cancelRun(options: CancelOptions): Effect.Effect<boolean> {
    return this.#run?.cancel(options) ?? Effect.succeed(false);
  }

  protected settle(exit: TaskExit, log?: FailureLog): void {
    this.complete(exit, log && this.setup.unseen, log);
  }

  /** Leaves the scheduler, and settles the future unless it has been. */
  protected leave(exit: TaskExit, log?: FailureLog): void {
    this.setup.entries.remove(this);
    this.settle(exit, log);
    this.setup.entries.tryTerminate();
  }

  protected locate(): Effect.Effect<FutureStatus> {
    // The entry is not settled by a run that is: it is about to be, or it is a series.
    const ofEntry = (status: FutureStatus): FutureStatus => status === "queued" ? status : "running";
    return this.#run === undefined ? Effect.succeed("queued") : Effect.map(this.#run.status, ofEntry);
  }
}
