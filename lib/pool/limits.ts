/** The limits that count from a submission: `queueTimeout`, `deadline` and `signal`. */
import type { ClockTimers } from "../platform/time/clock_timers.ts";
import type { Cancel } from "../platform/time/timers.ts";
import { type Delayed, DelayQueue } from "../queue/delay_queue.ts";

/** The time limits of all of a pool's jobs. */
export type LimitQueue = DelayQueue<Delayed & { callback(): void }>;

export function newLimitQueue(timers: ClockTimers): LimitQueue {
  const now = (): number => Math.round(timers.now() * 1000);
  const clock = { now, after: timers.after.bind(timers), mustGiveWay: () => timers.mustGiveWay() };
  return new DelayQueue(clock, (limit) => limit.callback());
}

/** The timers and the signal that the jobs of one submission share, until the last of them is done. */
export class Limits {
  readonly #cancels: Array<Cancel> = [];
  #jobs = 0;
  #waitIsOver = false;

  /** True once `queueTimeout` has passed. */
  get waitIsOver(): boolean {
    return this.#waitIsOver;
  }

  endWait(): void {
    this.#waitIsOver = true;
  }

  add(cancel: Cancel): void {
    this.#cancels.push(cancel);
  }

  join(): void {
    this.#jobs++;
  }

  leave(): void {
    if (--this.#jobs === 0) this.#cancels.forEach((cancel) => cancel());
  }
}
