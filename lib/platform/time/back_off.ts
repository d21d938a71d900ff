import { now } from "./clock.ts";

const FIRST_MILLIS = 50;

/** A run of failures, and the pause that doubles with each. */
export class BackOff {
  readonly #longest: number;
  #failures = 0;
  #until = 0;

  constructor(longestMillis: number) {
    this.#longest = longestMillis;
  }

  /** Since the last success. */
  get failures(): number {
    return this.#failures;
  }

  /** The milliseconds until the next try. */
  get remaining(): number {
    return this.#failures === 0 ? 0 : this.#until - now();
  }

  fail(): void {
    this.#until = now() + Math.min(FIRST_MILLIS * 2 ** this.#failures++, this.#longest);
  }

  succeed(): void {
    this.#failures = 0;
  }
}
