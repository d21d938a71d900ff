import type { ClockTimers } from "./clock_timers.ts";
import type { Cancel } from "./timers.ts";

/** A time limit on one run, or one idle spell, after another. An earlier one's timer serves again, so most need none. */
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

  /** By default it counts from the latest reading of the clock. With no limit, it only stops counting. */
  start(limit: number, from?: number): void {
    if ((this.#limit = limit) < Infinity) this.#expect(from ?? this.#timers.recently(), limit);
  }

  clear(): void {
    this.#cancel?.();
    this.#limit = this.#ringsAt = Infinity;
  }

  /** If not, it rings again. `millisRun` is the real time that a handler has had, which may have been called late. */
  hasPassed(millisRun: number | undefined): boolean {
    this.#ringsAt = Infinity;
    if (this.#limit === Infinity) return false;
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
