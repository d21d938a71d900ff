import { Holder } from "./holder.ts";
import type { Job } from "./job.ts";

/** The jobs that are reserved for one thread, in the order in which they are to start. */
export class Pinned extends Holder<Job> {
  readonly #jobs: Array<Job> = [];
  readonly #isStarting: () => boolean;

  constructor(isStarting: () => boolean) {
    super("pinned");
    this.#isStarting = isStarting;
  }

  get size(): number {
    return this.#jobs.length;
  }

  jobs(): Array<Job> {
    return [...this.#jobs];
  }

  /** A job that a slot had and never began comes `first`. */
  add(job: Job, where: "first" | "last" = "last"): void {
    job.moveTo(this);
    this.#jobs.splice(where === "first" ? 0 : this.size, 0, job);
  }

  poll(): Job | undefined {
    return this.#jobs.shift();
  }

  takeBack(job: Job): true {
    this.#jobs.splice(this.#jobs.indexOf(job), 1);
    return true;
  }

  /** Starting a thread does not count as waiting. */
  override keepsWaiting(): boolean {
    return !this.#isStarting();
  }
}
