import type * as Metric from "effect/Metric";

/** Upper bounds of 1 µs, 4 µs, 16 µs and so on, to 18 minutes; then one for the rest. */
const BOUNDED_BUCKETS = 16;

/** The histogram's upper bounds, in seconds. */
export const BOUNDARIES: ReadonlyArray<number> = [
  ...Array.from({ length: BOUNDED_BUCKETS }, (_, i) => 4 ** i / 1e6),
  Infinity,
];

/** A histogram of times. It is updated twice per task, which Effect's own would make the larger part of a tiny task. */
export class TimeHistogram {
  readonly #counts = new Float64Array(BOUNDED_BUCKETS + 1);
  #sum = 0;
  #min = Infinity;
  #max = 0;

  observe(millis: number): void {
    if (!(millis > 0)) millis = 0;
    const micros = Math.min(Math.max(Math.ceil(millis * 1000), 1), 2 ** 31);
    this.#counts[33 - Math.clz32(micros - 1) >> 1]++;
    this.#sum += millis;
    if (millis < this.#min) this.#min = millis;
    if (millis > this.#max) this.#max = millis;
  }

  /** In seconds, with cumulative buckets. */
  get state(): Metric.HistogramState {
    let count = 0;
    const buckets = BOUNDARIES.map((bound, i): [number, number] => [bound, count += this.#counts[i]]);
    return { buckets, count, sum: this.#sum / 1000, min: count && this.#min / 1000, max: this.#max / 1000 };
  }
}
