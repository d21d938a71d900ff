import { now } from "../platform/time/clock.ts";

/** How long either side polls for the other before it sleeps: enough for the other to wake, if it slept. */
const SPIN_MILLIS = 0.1;
/** After many spins in vain, only one chance in so many is taken. */
const MOST_SKIPS = 127;

/** Work counts as flowing while its gaps are shorter than this. Only then does either side spin. */
export const FLOWING_MILLIS = 0.3;

/** Polls for another thread. Where that does not pay, as when both share one core, it does so less and less often. */
export class Spinner {
  #penalty = 0;
  #skips = 0;

  /** True if `ready` came true within the spin. */
  spin(ready: () => boolean): boolean {
    if (ready()) return true;
    if (this.#skips-- > 0) return false;
    let deadline: number | undefined;
    do {
      for (let i = 0; i < 16; i++) {
        if (!ready()) continue;
        this.#skips = 0;
        this.#penalty >>= 1;
        return true;
      }
    } while (deadline === undefined ? deadline = now() + SPIN_MILLIS : now() < deadline);
    this.#skips = this.#penalty;
    this.#penalty = Math.min(2 * this.#penalty + 1, MOST_SKIPS);
    return false;
  }
}
