import type * as Clock from "effect/Clock";

/** The two clocks, in whole microseconds, which a double holds exactly for 285 years. */
export class Time {
  readonly #clock: Clock.Clock;
  readonly #origin: bigint;

  constructor(clock: Clock.Clock) {
    this.#clock = clock;
    this.#origin = clock.monotonicTimeNanosUnsafe();
  }

  monotonic(): number {
    return Math.floor(Number(this.#clock.monotonicTimeNanosUnsafe() - this.#origin) / 1000);
  }

  wall(): number {
    return this.#clock.currentTimeMillisUnsafe() * 1000;
  }

  /** The wall clock's time after so many microseconds. */
  dateIn(micros: number): Date {
    return new Date(Math.round((this.wall() + micros) / 1000));
  }
}
