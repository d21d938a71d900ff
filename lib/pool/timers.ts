import { clearTimeout, setTimeout } from "node:timers";
import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { constVoid } from "effect/Function";
import { fork } from "./fibers.ts";

/** Cancels a timer. */
export type Cancel = () => void;

/** `setTimeout` fires at once above this. */
const LONGEST_TIMEOUT = 2 ** 31 - 1;

/** The Clock of a program that provides none. */
export const liveClock: Clock.Clock = Context.get(Context.empty(), Clock.Clock);

/** A timer in real time, for limits on real threads, which a test's Clock neither slows nor hurries. */
export function realTimer(millis: number, callback: () => void, holdsProcess = true): Cancel {
  let timer: ReturnType<typeof setTimeout>;
  const arm = (left: number): void => {
    timer = left > LONGEST_TIMEOUT
      ? setTimeout(arm, LONGEST_TIMEOUT, left - LONGEST_TIMEOUT)
      : setTimeout(callback, Math.ceil(left));
    if (!holdsProcess) timer.unref();
  };
  arm(millis);
  return () => clearTimeout(timer);
}

/** Callbacks on Effect's `Clock`. They never run from within `after`. */
export class Timers {
  readonly #context: Context.Context<never>;
  readonly #clock: Clock.Clock;

  constructor(context: Context.Context<never>) {
    this.#context = context;
    this.#clock = Context.get(context, Clock.Clock);
  }

  /** Monotonic milliseconds. */
  now(): number {
    return Number(this.#clock.monotonicTimeNanosUnsafe()) / 1e6;
  }

  after(millis: number, callback: () => void, holdsProcess = true): Cancel {
    if (millis === Infinity) return constVoid;
    // The live Clock's own timers always hold the process.
    if (this.#clock === liveClock) return realTimer(millis, callback, holdsProcess);
    let cancelled = false;
    const fiber = fork(this.#context, Effect.sleep(Duration.millis(millis)));
    fiber.addObserver(() => queueMicrotask(() => cancelled || callback()));
    return () => {
      cancelled = true;
      fiber.interruptUnsafe();
    };
  }
}
