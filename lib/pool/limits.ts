/** The limits that count from a submission: `queueTimeout`, `deadline` and `signal`. */
import type { ClockTimers } from "../platform/time/clock_timers.ts";
import type { Cancel } from "../platform/time/timers.ts";
import { type Delayed, DelayQueue } from "../queue/delay_queue.ts";

/**
 * One time limit. Neither this nor `Limits` is made of literals: once the engine has seen a literal's objects live
 * long, it makes them all in the old heap, where each keeps its jobs until a full collection.
 */
export class TimeLimit implements Delayed {
  readonly due: number;
  readonly order: number;
  readonly callback: () => void;
  roughDue = 0;
  position = -1;

  constructor(dueMillis: number, order: number, callback: () => void) {
    this.due = Math.round(dueMillis * 1000);
    this.order = order;
    this.callback = callback;
  }
}

/** The time limits of all of a pool's jobs. */
export type LimitQueue = DelayQueue<TimeLimit>;

export function newLimitQueue(timers: ClockTimers): LimitQueue {
  const now = (): number => Math.round(timers.now() * 1000);
  const clock = { now, after: timers.after.bind(timers), mustGiveWay: () => timers.mustGiveWay() };
  return new DelayQueue(clock, (limit) => limit.callback());
}

/** The timers and the signal that the jobs of one submission share, until the last of them is done. */
export class Limits {
  #cancel: Cancel | undefined;
  #jobs = 0;
  #waitIsOver = false;

  /** True while no job is under them. */
  get areOver(): boolean {
    return this.#jobs === 0;
  }

  /** True once `queueTimeout` has passed. */
  get waitIsOver(): boolean {
    return this.#waitIsOver;
  }

  endWait(): void {
    this.#waitIsOver = true;
  }

  add(cancel: Cancel): void {
    const earlier = this.#cancel;
    this.#cancel = earlier === undefined ? cancel : () => (earlier(), cancel());
  }

  join(): void {
    this.#jobs++;
  }

  leave(): void {
    if (--this.#jobs === 0) this.#cancel?.();
  }
}
