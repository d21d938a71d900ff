import { now } from "../platform/time/clock.ts";

/** Reading the clock takes a tenth of a microsecond, which is much for runs that take less than this. */
const TINY_MILLIS = 0.002;
const RUNS_PER_READING = 8;

/**
 * Times a slot's runs. While tiny ones follow one another with no pause, it reads the clock only for every eighth,
 * which is charged with whatever the others took beyond an estimate.
 */
export class Stopwatch {
  /** When the current run began. One reading serves as a run's end and as the next one's start. */
  #time = 0;
  #readAt = 0;
  #estimate = 0;
  #runs = 0;
  #runsPerReading = 1;

  get time(): number {
    return this.#time;
  }

  /** For a slot that has paused. */
  restart(time: number = now()): number {
    this.#runs = 0;
    this.#runsPerReading = 1;
    return this.#time = this.#readAt = time;
  }

  /** Makes the next `lap` read the clock. */
  distrust(): void {
    this.#runsPerReading = 1;
  }

  /** Ends a run, and gives the time. */
  lap(): number {
    if (++this.#runs < this.#runsPerReading) return this.#time += this.#estimate;
    const time = now(), mean = (time - this.#readAt) / this.#runs;
    this.#runs = 0;
    this.#runsPerReading = mean < TINY_MILLIS ? RUNS_PER_READING : 1;
    // Low, so that the estimates do not run ahead of the clock.
    this.#estimate = mean / 2;
    return this.#time = this.#readAt = time;
  }
}
