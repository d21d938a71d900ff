/** Waiting for another thread without starving this one's event loop. */
import { setImmediate } from "node:timers";

/** How long either side polls for the other before it sleeps. Waking a sleeper takes about as long. */
export const SPIN_MILLIS = 0.04;

/** How long work may go on before the event loop gets a turn. */
const TURN_MILLIS = 1;

let turnStarted = 0;

/** True if timers and I/O are due for a turn. `now` is `performance.now()`. */
export function turnIsOver(now: number): boolean {
  return now - turnStarted > TURN_MILLIS;
}

/** Calls back once the event loop has had a turn. */
export function nextTurn(callback: () => void): void {
  setImmediate(() => {
    turnStarted = performance.now();
    callback();
  });
}

/** Polls `ready` for a few microseconds. */
export function spin(ready: () => boolean): boolean {
  if (ready()) return true;
  const deadline = performance.now() + SPIN_MILLIS;
  do {
    for (let i = 0; i < 16; i++) if (ready()) return true;
  } while (performance.now() < deadline);
  return false;
}
