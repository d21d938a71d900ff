import { now } from "../platform/time/clock.ts";

/** How long either side polls for the other before it sleeps: enough for the other to wake, if it slept. */
const SPIN_MILLIS = 0.1;
/** After many tries in vain, only one chance in so many is taken. */
const MOST_SKIPS = 127;

/** Work counts as flowing while its gaps are shorter than this. Only then does either side spin. */
export const FLOWING_MILLIS = 0.3;

/** Decides whether to try a way of waiting. One that keeps failing is tried less and less often. */
class Odds {
  #penalty = 0;
  #skips = 0;

  mayTry(): boolean {
    return this.#skips-- <= 0;
  }

  note(hasPaid: boolean): boolean {
    this.#skips = hasPaid ? 0 : this.#penalty;
    this.#penalty = hasPaid ? this.#penalty >> 1 : Math.min(2 * this.#penalty + 1, MOST_SKIPS);
    return hasPaid;
  }
}

/** Polls for another thread, where that pays. It does not when both share one core. */
export class Spinner {
  readonly #spins = new Odds();
  readonly #naps = new Odds();

  /** True if `ready` came true within the spin. */
  spin(ready: () => boolean): boolean {
    if (ready()) return true;
    if (!this.#spins.mayTry()) return false;
    let deadline: number | undefined;
    do {
      for (let i = 0; i < 16; i++) if (ready()) return this.#spins.note(true);
    } while (deadline === undefined ? deadline = now() + SPIN_MILLIS : now() < deadline);
    return this.#spins.note(false);
  }

  /** Polls between naps, which leave the core to others. `nap` is false if the other thread could not wait for it. */
  doze(ready: () => boolean, nap: () => boolean): void {
    if (ready() || !this.#naps.mayTry()) return;
    const deadline = now() + FLOWING_MILLIS;
    let isUndisturbed;
    do isUndisturbed = nap(); while (!ready() && now() < deadline);
    this.#naps.note(isUndisturbed && ready());
  }
}
