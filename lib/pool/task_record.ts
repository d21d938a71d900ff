/** What a pool remembers of the tasks that have one name. Its size does not depend on their number. */

/** Each doubling of a time has 2³ buckets, so a bucket's middle is within 6% of any time in it. */
const STEP_BITS = 3, STEPS = 1 << STEP_BITS;
/** From here up, microseconds would not fit in 31 bits. */
const MOST_MILLIS = 2e6, BUCKETS = (32 - STEP_BITS) * STEPS;

/** The highest time of a bucket, in microseconds. */
function boundOf(bucket: number): number {
  return bucket < STEPS ? bucket + 1 : (STEPS + bucket % STEPS + 1) * 2 ** ((bucket >> STEP_BITS) - 1);
}

/** A histogram of times. It is updated twice per task, which Effect's own would make the larger part of a tiny task. */
export class TimeHistogram {
  readonly #counts = new Float64Array(BUCKETS);
  #total = 0;
  #min = Infinity;
  #max = 0;

  /** These three are in milliseconds. */
  get total(): number {
    return this.#total;
  }

  get min(): number {
    return Math.min(this.#min, this.#max);
  }

  get max(): number {
    return this.#max;
  }

  observe(millis: number): void {
    if (!(millis > 0)) millis = 0;
    const micros = millis < MOST_MILLIS ? millis * 1000 | 0 : 2 ** 31 - 1;
    const shift = 31 - STEP_BITS - Math.clz32(micros | STEPS);
    this.#counts[(shift << STEP_BITS) + (micros >> shift)]++;
    this.#total += millis;
    if (millis < this.#min) this.#min = millis;
    if (millis > this.#max) this.#max = millis;
  }

  /** How many times were below a bound, which is a power of two. */
  countBelow(micros: number): number {
    return this.#counts.reduce((sum, count, bucket) => boundOf(bucket) <= micros ? sum + count : sum, 0);
  }

  /** The milliseconds that this share of the times did not pass. */
  percentile(share: number): number {
    let left = share * this.countBelow(Infinity);
    const bucket = this.#counts.findIndex((count) => (left -= count) <= 0);
    return Math.min(this.max, Math.max(this.min, (boundOf(bucket - 1) + boundOf(bucket)) / 2000));
  }
}

export class TaskRecord {
  succeeded = 0;
  failed = 0;
  cancelled = 0;
  rejected = 0;
  /** Of the tasks that have left a thread. */
  readonly waitTime: TimeHistogram = new TimeHistogram();
  readonly runTime: TimeHistogram = new TimeHistogram();
}
