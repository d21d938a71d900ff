import type { SharedInput } from "../../codec/shared_input.ts";
import { type Cancel, realTimer } from "../../platform/time/timers.ts";
import type { Job } from "../job.ts";
import type { Workers } from "../workers.ts";

/** How long threads keep an input that nothing needs, in case the next task of a loop brings it again. */
const LINGER_MILLIS = 10;

interface Use {
  /** The first of the objects that stand for it. A thread's subtasks may bring another. */
  readonly input: SharedInput;
  jobs: number;
  readonly stopListening: Cancel;
}

/** The shared inputs that a pool's threads may hold, with how many jobs need each. */
export class SharedInputs {
  readonly #workers: Pick<Workers, "all">;
  /** By id. */
  readonly #uses = new Map<number, Use>();
  /** Those that nothing needed when last seen. While there are any, a timer is set. */
  readonly #unused = new Set<Use>();
  #cancelTimer: Cancel | undefined;
  #isClosed = false;

  constructor(workers: Pick<Workers, "all">) {
    this.#workers = workers;
  }

  /** For a job that is about to be submitted, for the first time or again. */
  hold(job: Job): void {
    if (job.sharedInputs === undefined || job.wasSubmitted || this.#isClosed) return;
    for (const [id, input] of job.sharedInputs) (this.#uses.get(id) ?? this.#add(id, input)).jobs++;
  }

  /** For a job that is done. */
  release(job: Job): void {
    if (this.#uses.size === 0 || job.sharedInputs === undefined || !job.wasSubmitted) return;
    for (const id of job.sharedInputs.keys()) {
      const use = this.#uses.get(id);
      if (use !== undefined && --use.jobs === 0) this.#check(use);
    }
  }

  /** For a pool that has no thread left. */
  close(): void {
    this.#isClosed = true;
    this.#cancelTimer?.();
    this.#uses.forEach(({ stopListening }) => stopListening());
    this.#uses.clear();
    this.#unused.clear();
  }

  #add(id: number, input: SharedInput): Use {
    const use: Use = { input, jobs: 0, stopListening: input.onUnwanted(() => this.#check(use)) };
    this.#uses.set(id, use);
    return use;
  }

  #check(use: Use): void {
    if (use.input.isWanted || use.jobs > 0) return;
    if (this.#unused.size === 0) this.#cancelTimer = realTimer(LINGER_MILLIS, () => this.#forgetUnused(), false);
    this.#unused.add(use);
  }

  #forgetUnused(): void {
    for (const { input, jobs } of this.#unused) {
      if (jobs > 0) continue;
      this.#uses.delete(input.content.id);
      for (const worker of this.#workers.all) worker.thread?.forget(input.content.id);
    }
    this.#unused.clear();
  }
}
