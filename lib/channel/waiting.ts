/** Waiting for another thread without starving this one's event loop. */
import { setImmediate } from "node:timers";

/** How long either side polls for the other before it sleeps: enough for the other to wake, if it slept. */
const SPIN_MILLIS = 0.1;
/** After many spins in vain, only one chance in so many is taken. */
const MOST_SKIPS = 127;

/** Work counts as flowing while its gaps are shorter than this. Only then does either side spin. */
export const FLOWING_MILLIS = 0.3;

/** How long work may go on before the event loop gets a turn. */
const TURN_MILLIS = 1;

let turnStarted = 0;
const waitingForTurn: Array<() => void> = [];

/** True if timers and I/O are due for a turn. `now` is `performance.now()`. */
export function turnIsOver(now: number): boolean {
  return now - turnStarted > TURN_MILLIS;
}

/** Notes that the event loop has just had a turn. */
export function startTurn(now: number): void {
  turnStarted = now;
}

/** Calls back once the event loop has had a turn. All who wait share the next turn's time. */
export function nextTurn(callback: () => void): void {
  if (waitingForTurn.push(callback) > 1) return;
  setImmediate(() => {
    startTurn(performance.now());
    for (const waiting of waitingForTurn.splice(0)) waiting();
  });
}

/** Polls for another thread. Where that does not pay, as when both share one core, it does so less and less often. */
export class Spinner {
  #penalty = 0;
  #skips = 0;

  /** True if `ready` came true within the spin. */
  spin(ready: () => boolean): boolean {
    if (ready()) return true;
    if (this.#skips-- > 0) return false;
    const deadline = performance.now() + SPIN_MILLIS;
    do {
      for (let i = 0; i < 16; i++) {
        if (!ready()) continue;
        this.#skips = 0;
        this.#penalty >>= 1;
        return true;
      }
    } while (performance.now() < deadline);
    this.#skips = this.#penalty;
    this.#penalty = Math.min(2 * this.#penalty + 1, MOST_SKIPS);
    return false;
  }
}
