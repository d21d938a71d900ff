import type { Payload } from "../channel/codec/payload.ts";
import type { Definition } from "../definition.ts";
import { CANCELLED } from "../pool/future.ts";
import { Job, type JobExit, taskOf } from "../pool/job.ts";
import { failureLog } from "../pool/job_future.ts";
import type { Terms } from "../pool/terms.ts";
import type { Task } from "../task.ts";
import type { Scheduler } from "./core.ts";
import { Entry } from "./entry.ts";

/** A task that runs once. Its job is made only when it is due, since most far-off tasks are cancelled. */
export class OneOff extends Entry {
  readonly #definition: Definition;
  readonly #terms: Terms;
  #input: Payload | undefined;

  constructor(scheduler: Scheduler, due: number, definition: Definition, input: Payload, terms: Terms) {
    super(scheduler, due);
    this.#definition = definition;
    this.#input = input;
    this.#terms = terms;
  }

  get isPeriodic(): boolean {
    return false;
  }

  fire(): void {
    this.startRun();
    this.submit(this.job = new Job(this.#definition, this.#input!, this.#terms, this));
  }

  end(exit: JobExit): void {
    this.#input = undefined;
    this.finish(exit);
  }

  settled(job: Job): void {
    this.scheduler.ctl.decide(() => this.end(job.exit!));
  }

  freed(): void {
    this.job = undefined;
    this.scheduler.ctl.decide(() => this.scheduler.runEnded(this));
  }

  protected override report(exit: JobExit): void {
    const unseen = this.complete(exit), { pool, unseen: failures } = this.scheduler;
    if (unseen !== undefined) this.expectWaiter(failures, failureLog(pool, this.#definition, this.#terms, unseen));
  }

  protected remaining(): number {
    return this.due - this.scheduler.time.monotonic();
  }

  protected nextTask(): Task {
    return taskOf(this.#definition, this.#input!);
  }

  protected cancelNow(interrupt: boolean): boolean {
    if (this.phase !== "delayed") return this.abortRun(interrupt);
    this.scheduler.ctl.decide(() => this.end(CANCELLED));
    return true;
  }
}
