import * as Effect from "effect/Effect";
import type { Kept } from "../codec/encode.ts";
import type { Definition } from "../definition.ts";
import { cancelled, type CancelOptions, type TaskExit } from "../lifecycle/future.ts";
import { ReadTask } from "../lifecycle/input.ts";
import type { Submission } from "../lifecycle/submission.ts";
import type { FailureLog } from "../lifecycle/unseen.ts";
import type { Task } from "../task.ts";
import { Entry, type EntrySetup } from "./entry.ts";

/** A task that runs once. Most far-off tasks are cancelled, so until it is due it holds only its input's bytes. */
export class OneOff extends Entry {
  readonly #definition: Definition;
  #input: Kept | undefined;
  /** While it is paused: when it was due. */
  #wasDue: number | undefined;

  constructor(setup: EntrySetup, submission: Submission, due: number, definition: Definition, input: Kept) {
    super(setup, submission, due);
    this.#definition = definition;
    this.#input = input;
  }

  get isPeriodic(): boolean {
    return false;
  }

  fire(): void {
    const task = new ReadTask(this.#definition, this.#input!);
    this.#input = undefined;
    this.startRun(task, (exit) => this.settle(exit, this.#log()), (exit) => this.leave(exit));
  }

  end(exit: TaskExit): void {
    if (!this.isDelayed) return;
    this.#input = undefined;
    this.leave(exit, exit === cancelled() ? undefined : this.#log());
  }

  protected remaining(): number {
    return this.due - this.setup.time.monotonic();
  }

  protected nextTask(): Task {
    return new ReadTask(this.#definition, this.#input!).toPlain();
  }

  protected dueDates(count: number): Array<Date> {
    return this.isDelayed && this.due < Infinity && count > 0 ? [this.setup.time.dateIn(this.remaining())] : [];
  }

  protected setPaused(isPaused: boolean): void {
    if (!this.isDelayed || isPaused === (this.#wasDue !== undefined)) return;
    const due = this.#wasDue ?? Infinity;
    this.#wasDue = isPaused ? this.due : undefined;
    this.moveTo(due);
  }

  protected withdraw(options: CancelOptions): Effect.Effect<boolean> {
    if (!this.isDelayed) return this.cancelRun(options);
    this.#input = undefined;
    this.leave(cancelled());
    return Effect.succeed(true);
  }

  #log(): FailureLog {
    return { task: this.#definition.name, context: this.submission.context, annotations: this.setup.annotations };
  }
}
