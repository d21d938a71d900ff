import type { ClockTimers } from "../../platform/time/clock_timers.ts";
import type { Cancel } from "../../platform/time/timers.ts";
import type { Job } from "../job.ts";

/** The `timeout` of one run after another. An earlier run's timer serves again, so most runs need none of their own. */
export class Timeout {
  readonly #timers: ClockTimers;
  readonly #ring: () => void;
  readonly #holdsProcess: boolean;
  #limit = Infinity;
  /** The soonest that the limit can pass, and when the timer rings. */
  #passesAt = Infinity;
  #ringsAt = Infinity;
  #cancel: Cancel | undefined;

  /** Each call of `ring` must be followed by one of `hasPassed`. */
  constructor(timers: ClockTimers, ring: () => void, holdsProcess: boolean) {
    this.#timers = timers;
    this.#ring = ring;
    this.#holdsProcess = holdsProcess;
  }

  /** Counts from zero. It is for code that has only just read the clock. */
  start({ submission }: Job): void {
    this.#limit = submission.options.timeout;
    if (this.#limit < Infinity) this.#expect(this.#timers.recently(), this.#limit);
  }

  stop(): void {
    this.#limit = Infinity;
  }

  /** The same, and the timer goes. */
  clear(): void {
    this.#cancel?.();
    this.#limit = this.#ringsAt = Infinity;
  }

  /** True if the handler, which has run for `millisRun` of real time, has had all its time. If not, it rings again. */
  hasPassed(millisRun: number | undefined): boolean {
    this.#ringsAt = Infinity;
    if (this.#limit === Infinity) return false;
    // The thread may have been slow to call the handler.
    const leftInThread = millisRun === undefined ? this.#limit : this.#timers.isReal ? this.#limit - millisRun : 0;
    const time = this.#timers.now(), left = Math.max(this.#passesAt - time, leftInThread);
    if (left <= 0.001 && millisRun !== undefined) return true;
    this.#expect(time, left);
    return false;
  }

  #expect(time: number, left: number): void {
    if ((this.#passesAt = time + left) >= this.#ringsAt) return;
    this.#cancel?.();
    this.#ringsAt = this.#timers.now() + left;
    this.#cancel = this.#timers.after(left, this.#ring, this.#holdsProcess);
  }
}
