import type { Job } from "../job.ts";
import { Line } from "../line.ts";
import type { Worker } from "../worker.ts";

/** A thief is given about this much work ahead, and at most this many subtasks. */
const BATCH_MILLIS = 4, MOST_SUBTASKS = 256;
/** For a subtask that takes longer, a trip through the host for the next is cheap enough. */
const SHORT_MILLIS = 1;

/** The subtasks that have been stolen ahead for one thief. Until it claims one, any other thief can have it. */
export interface Batch {
  readonly line: Line;
  /** The `order` of the root that they belong to. */
  readonly root: number;
  /** How many the line should hold. */
  readonly size: number;
}

/** The thieves whose last subtask was short, each with a window from which it claims the next by itself. */
export class Stolen {
  /** A thread is told of its window once, so that outlasts a batch. */
  readonly #lines = new WeakMap<Worker, Line>();
  readonly #open = new Map<Worker, Batch>();

  get isEmpty(): boolean {
    return this.#open.size === 0;
  }

  has(thief: Worker): boolean {
    return this.#open.size > 0 && this.#open.has(thief);
  }

  all(): Array<[Worker, Batch]> {
    return [...this.#open];
  }

  lineOf(thief: Worker): Line | undefined {
    return this.#lines.get(thief);
  }

  /** Notes how long a subtask of this root took a thief. */
  noteTime(thief: Worker, root: Job, millis: number): void {
    const open = this.#open.get(thief);
    if (open === undefined ? millis >= SHORT_MILLIS : open.root !== root.order) return;
    const line = this.#lines.get(thief) ?? new Line(true);
    const size = millis >= SHORT_MILLIS ? 0 : Math.min(MOST_SUBTASKS, Math.floor(BATCH_MILLIS / millis));
    this.#lines.set(thief, line);
    this.#open.set(thief, { line, root: root.order, size });
  }

  /** Ends a thief's batch, and returns the subtasks that it has not claimed. */
  close(thief: Worker): Array<Job> {
    const { line } = this.#open.get(thief)!, jobs: Array<Job> = [];
    this.#open.delete(thief);
    for (let job; (job = line.poll()) !== undefined;) jobs.push(job);
    return jobs;
  }
}
