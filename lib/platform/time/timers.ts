/** Timers in real time, which a test's Clock neither slows nor hurries. */
import { clearImmediate, clearTimeout, setImmediate, setTimeout, type Timer } from "./runtime_timers.ts";
import { afterTurn } from "./turns.ts";

/** Cancels a timer. */
export type Cancel = () => void;

/** `setTimeout` fires at once above this many milliseconds. */
const LONGEST_TIMEOUT = 2 ** 31 - 1;

const GRACE_STEPS = 10;

/** Calls back after any number of milliseconds. */
export function realTimer(millis: number, callback: () => void, holdsProcess = true): Cancel {
  let timer: Timer;
  const arm = (left: number): void => {
    timer = left > LONGEST_TIMEOUT
      ? setTimeout(() => arm(left - LONGEST_TIMEOUT), LONGEST_TIMEOUT)
      : setTimeout(callback, Math.max(0, Math.ceil(left)));
    if (!holdsProcess) timer.unref();
  };
  arm(millis);
  return () => clearTimeout(timer);
}

/** The same, once the event loop has also polled for I/O. Deno may run an immediate or two before it does. */
export function timerAfterIo(millis: number, callback: () => void, holdsProcess = true): Cancel {
  const afterTurns = (turns: number): void => {
    const immediate = setImmediate(turns > 1 ? () => afterTurns(turns - 1) : callback);
    cancel = () => clearImmediate(immediate);
  };
  let cancel = realTimer(millis, () => cancel = realTimer(1, () => afterTurns(2), holdsProcess), holdsProcess);
  return () => cancel();
}

/**
 * For the time that a thread or a hook is given. The clock runs on while the process is suspended, so this
 * counts steps instead, and a suspension of any length uses up one of them.
 */
export function graceTimer(millis: number, callback: () => void): Cancel {
  let steps = Math.min(GRACE_STEPS, Math.ceil(millis));
  const stepMillis = millis / Math.max(steps, 1);
  const step = (): void => {
    if (--steps > 0) cancel = realTimer(stepMillis, step);
    else callback();
  };
  let cancel = realTimer(stepMillis, step);
  return () => cancel();
}

/** Keeps the process alive on request, which neither an unreferenced Worker nor a pending `Atomics.waitAsync` does. */
export class ProcessHold {
  #timer: Timer | undefined;
  #isWanted = false;
  #isHeld = false;
  #isReleasing = false;

  /** It lets go only after the turn, since a loop of tiny tasks would otherwise pay for both changes each time. */
  set(isWanted: boolean): void {
    this.#isWanted = isWanted;
    if (isWanted === this.#isHeld || this.#isReleasing) return;
    if (isWanted) return this.#apply();
    this.#isReleasing = true;
    afterTurn(this.#apply);
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  readonly #apply = (): void => {
    this.#isReleasing = false;
    this.#isHeld = this.#isWanted;
    (this.#timer ??= setTimeout(this.#renew, LONGEST_TIMEOUT))[this.#isHeld ? "ref" : "unref"]();
  };

  readonly #renew = (): void => {
    this.#timer = undefined;
    this.#apply();
  };
}
