/** The limits that count from a submission: `queueTimeout`, `deadline` and `signal`. */
import type { ClockTimers } from "../platform/time/clock_timers.ts";
import type { Cancel } from "../platform/time/timers.ts";
import { nextTurn } from "../platform/time/turns.ts";
import { Heap } from "../queue/heap.ts";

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

interface Limit {
  readonly at: number;
  readonly order: number;
  readonly callback: () => void;
  index: number;
}

/** Many limits on one timer. Few of them pass, and a timer each would cost more than a small task does. */
export class LimitTimer {
  readonly #timers: ClockTimers;
  readonly #limits = new Heap<Limit>({
    before: (a, b) => a.at === b.at ? a.order < b.order : a.at < b.at,
    indexOf: (limit) => limit.index,
    setIndex: (limit, index) => limit.index = index,
  });
  #added = 0;
  #ringsAt = Infinity;
  #cancelTimer: Cancel | undefined;
  #isStopping = false;

  constructor(timers: ClockTimers) {
    this.#timers = timers;
  }

  /** For code that has only just read the clock. */
  after(millis: number, callback: () => void): Cancel {
    if (!this.#timers.isReal) return this.#timers.after(millis, callback);
    const limit = { at: this.#timers.recently() + millis, order: this.#added++, callback, index: -1 };
    this.#limits.add(limit);
    this.#ringBy(limit.at);
    return () => this.#limits.remove(limit) && this.#limits.size === 0 && this.#stopSoon();
  }

  #ringBy(at: number): void {
    if (at >= this.#ringsAt) return;
    this.#cancelTimer?.();
    this.#cancelTimer = this.#timers.after((this.#ringsAt = at) - this.#timers.recently(), this.#ring);
  }

  readonly #ring = (): void => {
    const limits = this.#limits, time = this.#timers.now();
    try {
      for (let limit; (limit = limits.peek()) !== undefined && limit.at <= time && limits.remove(limit);) {
        limit.callback();
      }
    } finally {
      this.#ringsAt = Infinity;
      this.#ringBy(limits.peek()?.at ?? Infinity);
    }
  };

  /** The timer holds the process. It stays for a moment, since the next call of a loop would set it again. */
  #stopSoon(): void {
    if (this.#isStopping) return;
    this.#isStopping = true;
    nextTurn(() => {
      this.#isStopping = false;
      if (this.#limits.size > 0) return;
      this.#cancelTimer?.();
      this.#ringsAt = Infinity;
    });
  }
}
