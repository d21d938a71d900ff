import { Kind, type Report, type Subtask } from "../../channel/protocol.ts";
import { CANCELLED } from "../../lifecycle/future.ts";
import type { Job } from "../job.ts";
import type { Outcomes } from "../outcomes.ts";
import type { Parts } from "../parts.ts";
import type { Worker } from "../worker.ts";
import { originOf } from "./subtasks.ts";

/** Makes jobs of the subtasks that leave their threads, and follows what threads say of them. Only within a decision. */
export class Adoption {
  readonly #parts: Parts;
  readonly #outcomes: Outcomes;

  constructor(parts: Parts, outcomes: Outcomes) {
    this.#parts = parts;
    this.#outcomes = outcomes;
  }

  adopt(worker: Worker, subtask: Subtask): Job {
    const { subtasks, sharedInputs, workers } = this.#parts;
    const parent = worker.slot(subtask.slot).job!, job = subtasks.adopt(worker, parent, subtask);
    sharedInputs.hold(job);
    job.submit(parent.order, { at: parent.submittedAt });
    workers.introduce(job.definition);
    return job;
  }

  /** For a report that is not about a slot's own job. */
  hear(worker: Worker, report: Report): void {
    const { subtasks } = this.#parts;
    if (report.kind === Kind.Hungry) worker.forking.markHungry();
    else if (report.kind === Kind.Forked) {
      worker.forking.markJustForked();
      subtasks.addSource(worker);
    } else if (report.kind === Kind.Spilled) {
      const job = this.adopt(worker, worker.subtasks!.spilled(report));
      if (originOf(job).parent.isInterrupted) this.#outcomes.settle(job, CANCELLED, "cancelled");
      else subtasks.offer(job);
    }
  }

  /** Notes that a worker has run a subtask, in so many milliseconds. */
  noteEnd(worker: Worker, job: Job, millis: number): void {
    const origin = originOf(job);
    if (origin.worker === worker) return;
    this.#parts.telemetry.countSubtasks("steals", 1);
    this.#parts.batches.noteTime(worker, origin.root, millis);
  }
}
