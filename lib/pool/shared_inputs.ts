import type { SharedInput } from "../codec/shared_input.ts";
import { type Cancel, realTimer } from "../platform/timers.ts";
import type { Job } from "./job.ts";
import type { Workers } from "./workers.ts";

/** How long threads keep an input that nothing needs, in case the next task of a loop brings it again. */
const LINGER_MILLIS = 10;

interface Use {
  jobs: number;
  readonly stopListening: Cancel;
}

/** The shared inputs that a pool's threads may hold, with how many jobs need each. */
export class SharedInputs {
  readonly #workers: Pick<Workers, "all">;
  readonly #uses = new Map<SharedInput, Use>();
  /** Those that nothing needed when last seen. While there are any, a timer is set. */
  readonly #unused = new Set<SharedInput>();
  #cancelTimer: Cancel | undefined;

  constructor(workers: Pick<Workers, "all">) {
    this.#workers = workers;
  }

  /** For a job that is about to be submitted, for the first time or again. */
  hold(job: Job): void {
    if (job.sharedInputs === undefined || job.wasSubmitted) return;
    for (const input of job.sharedInputs.values()) {
      let use = this.#uses.get(input);
      if (use === undefined) this.#uses.set(input, use = { jobs: 0, stopListening: this.#listenTo(input) });
      use.jobs++;
    }
  }

  /** For a job that is done. */
  release(job: Job): void {
    if (this.#uses.size === 0 || job.sharedInputs === undefined || !job.wasSubmitted) return;
    for (const input of job.sharedInputs.values()) {
      const use = this.#uses.get(input);
      if (use !== undefined && --use.jobs === 0) this.#check(input);
    }
  }

  /** For a pool that has no thread left. */
  close(): void {
    this.#cancelTimer?.();
    this.#uses.forEach(({ stopListening }) => stopListening());
    this.#uses.clear();
    this.#unused.clear();
  }

  #listenTo(input: SharedInput): Cancel {
    return input.onUnwanted(() => this.#check(input));
  }

  #check(input: SharedInput): void {
    if (input.isWanted || this.#uses.get(input)!.jobs > 0) return;
    if (this.#unused.size === 0) this.#cancelTimer = realTimer(LINGER_MILLIS, () => this.#forgetUnused(), false);
    this.#unused.add(input);
  }

  #forgetUnused(): void {
    for (const input of this.#unused) {
      if (this.#uses.get(input)!.jobs > 0) continue;
      this.#uses.delete(input);
      for (const worker of this.#workers.all) worker.forget(input);
    }
    this.#unused.clear();
  }
}
