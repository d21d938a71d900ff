import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { constVoid } from "effect/Function";
import { now, recently } from "./clock.ts";
import { inCleanContext } from "../effect/async_context.ts";
import { fork, liveClock, mustGiveWay } from "../effect/fibers.ts";
import { type Cancel, realTimer, timerAfterIo } from "./timers.ts";
import { soon } from "./turns.ts";

/** Callbacks on Effect's `Clock`. They never run from within `after`. */
export class ClockTimers {
  readonly #context: Context.Context<never>;
  readonly #clock: Clock.Clock;
  readonly #comeAfterIo: boolean;

  /** With `comeAfterIo`, what has arrived through pipes is heard before a timer that is due, as after a long stall. */
  constructor(context: Context.Context<never>, comeAfterIo = false) {
    this.#comeAfterIo = comeAfterIo;
    this.#context = context;
    this.#clock = Context.get(context, Clock.Clock);
  }

  /** False for a test's Clock. */
  get isReal(): boolean {
    return this.#clock === liveClock;
  }

  /** Monotonic milliseconds. */
  now(): number {
    return this.isReal ? now() : Number(this.#clock.monotonicTimeNanosUnsafe()) / 1e6;
  }

  /** The same, for code that has only just read the real clock. */
  recently(): number {
    return this.isReal ? recently() : this.now();
  }

  mustGiveWay(): boolean {
    return mustGiveWay(this.#clock);
  }

  after(millis: number, callback: () => void, holdsProcess = true): Cancel {
    if (millis === Infinity) return constVoid;
    // The live Clock's own timers always hold the process.
    if (this.isReal) return (this.#comeAfterIo ? timerAfterIo : realTimer)(millis, callback, holdsProcess);
    return this.sleep(millis, callback);
  }

  /** By the Clock's own `sleep`, which is less late than `after`, and may be early. */
  sleep(millis: number, callback: () => void): Cancel {
    let cancelled = false;
    const fiber = fork(this.#context, millis > 0 ? Effect.sleep(Duration.millis(millis)) : Effect.void);
    fiber.addObserver(() => inCleanContext(() => soon(() => cancelled || callback())));
    return () => {
      cancelled = true;
      fiber.interruptUnsafe();
    };
  }
}
