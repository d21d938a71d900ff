import { now } from "../platform/time/clock.ts";

/** A reading of the clock takes a tenth of a microsecond, which is much beside a run that is shorter than this. */
const TINY_MILLIS = 0.002;
/** Sampling begins only after so many tiny runs in a row, so that a mix of short and long ones is timed exactly. */
const TRUSTED_RUNS = 256;
const RUNS_PER_READING = 8;

/**
 * Times one slot's runs. In a long series of tiny ones it reads the clock only for every eighth. The others get an
 * estimate, and whatever they took beyond that is charged to the run that ends with the next reading.
 */
export class Stopwatch {
  #time = 0;
  #readAt = 0;
  #estimate = 0;
  #unreadRuns = 0;
  #tinyRuns = 0;

  /** When the current run began. One reading serves as a run's end and as the next one's start. */
  get time(): number {
    return this.#time;
  }

  get readAt(): number {
    return this.#readAt;
  }

  /** For a slot that has waited, and so has no run that is yet to be charged. */
  restart(time: number = now()): number {
    return this.#time = this.#readAt = time;
  }

  /** Ends a run, and gives the time. That may be an estimate only if another run of the same task follows at once. */
  lap(mayEstimate: boolean): number {
    const runs = ++this.#unreadRuns;
    if (mayEstimate && runs < RUNS_PER_READING && this.#tinyRuns >= TRUSTED_RUNS) return this.#time += this.#estimate;
    const time = now(), mean = (time - this.#readAt) / runs;
    this.#tinyRuns = mean < TINY_MILLIS ? Math.min(this.#tinyRuns + runs, TRUSTED_RUNS) : 0;
    this.#estimate = mean / 2; // Low, so that the estimates do not run ahead of the clock.
    this.#unreadRuns = 0;
    return this.restart(time);
  }
}
