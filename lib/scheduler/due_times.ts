/** When the runs of a series are due. All times are whole microseconds. */
import type * as Duration from "effect/Duration";
import { Validator } from "../validate.ts";
import { checkCalendar } from "./cron.ts";
import type { CronTiming, FixedDelay, FixedRate, Missed } from "./service.ts";
import type { Time } from "./time.ts";

const MISSED: ReadonlyArray<Missed> = ["catchUp", "runOnce", "skip"];

/** A jump of the wall clock wakes nobody, so a cron series looks at it this often. */
const WALL_CLOCK_CHECK_MICROS = 60e6;

const MOST_UPCOMING = 10_000;

/** How many due times to list. Throws `InvalidConfig`. */
export function checkCount(count: number): number {
  const check = new Validator("list due times");
  if (check.integer("count", count, 0) > MOST_UPCOMING) check.refuse("count", `be at most ${MOST_UPCOMING}`, count);
  return count;
}

/** A delay in microseconds. A negative one is zero. */
export function checkDelay(check: Validator, setting: string, delay: Duration.Input): number {
  return Math.max(0, Math.round(check.signedMillis(setting, delay) * 1000));
}

/** A period in microseconds. */
function checkPeriod(check: Validator, setting: string, period: Duration.Input): number {
  const micros = checkDelay(check, setting, period);
  return micros > 0 && micros < Infinity ? micros : check.refuse(setting, "be positive and finite", period);
}

/** The ticks of one series. */
export interface Ticks {
  /** The clock that they are on. */
  readonly clock: "monotonic" | "wall";
  /** The first tick after `time`. */
  after(time: number): number;
  /** The last tick that is not after `time`. */
  latest(time: number): number;
}

/** Keeps a series' next due time. */
export class DueTimes {
  /** The tick of the next run, or of the run in progress. */
  tick: number;
  readonly #time: Time;
  readonly #ticks: Ticks;
  /** `restart` counts from the end of each run, so that no tick can be missed. */
  readonly #missed: Missed | "restart";
  /** No tick before this gets a run. It is when the latest pause ended, and `Infinity` during one. */
  #resumedAt = -Infinity;

  constructor(time: Time, ticks: Ticks, first: number, missed: Missed | "restart") {
    this.#time = time;
    this.#ticks = ticks;
    this.tick = first;
    this.#missed = missed;
  }

  /** Negative when overdue. */
  get remaining(): number {
    return this.tick - this.#now();
  }

  /** When to ask `isDue`, on the monotonic clock. It is past when overdue, so that overdue runs keep their order. */
  get wakeTime(): number {
    if (this.#resumedAt === Infinity) return Infinity;
    if (this.#ticks.clock === "monotonic") return this.tick;
    return this.#time.monotonic() + Math.ceil(Math.min(this.remaining, WALL_CLOCK_CHECK_MICROS));
  }

  /** The tick on the wall clock. */
  get dueDate(): Date {
    return this.#dateOf(this.tick, this.#now());
  }

  /** While a run is in progress, the ticks after its own. */
  upcoming(count: number, isRunning: boolean): Array<Date> {
    if (this.#resumedAt === Infinity) return [];
    const now = this.#now(), dates: Array<Date> = [];
    if (this.#missed === "restart") return isRunning || count === 0 ? [] : [this.#dateOf(this.tick, now)];
    let tick = isRunning ? this.#unpaused(this.#ticks.after(this.tick)) : this.tick;
    if (isRunning && this.#missed !== "catchUp" && tick < now) tick = this.#ticks.after(now - 1);
    // Centuries ahead, microseconds are no longer exact, and a tick may lead to itself.
    for (let last; dates.length < count && tick !== last; tick = this.#ticks.after(last = tick)) {
      dates.push(this.#dateOf(tick, now));
    }
    return dates;
  }

  get isPaused(): boolean {
    return this.#resumedAt === Infinity;
  }

  setPaused(isPaused: boolean, isRunning: boolean): void {
    if (isPaused === this.isPaused) return;
    this.#resumedAt = isPaused ? Infinity : this.#now();
    if (!isRunning) this.tick = this.#unpaused(this.tick);
  }

  /** True if a run is to start now. If a stall has passed more than one tick, it first applies `missed`. */
  isDue(): boolean {
    const ticks = this.#ticks, now = this.#now();
    if (now < this.tick) return false;
    if (this.#missed === "catchUp" || this.#missed === "restart" || now < ticks.after(this.tick)) return true;
    this.tick = this.#missed === "runOnce" ? ticks.latest(now) : ticks.after(now - 1);
    return this.tick <= now;
  }

  /** Moves on from a run that has just ended. */
  advance(): void {
    const ticks = this.#ticks;
    if (this.#missed === "restart") this.tick = ticks.after(this.#now());
    else this.tick = ticks.after(this.#missed === "skip" ? Math.max(this.tick, this.#now() - 1) : this.tick);
    this.tick = this.#unpaused(this.tick);
  }

  /** The first tick from this one on that no pause has dropped so far. */
  #unpaused(tick: number): number {
    return tick < this.#resumedAt && this.#resumedAt < Infinity ? this.#ticks.after(this.#resumedAt - 1) : tick;
  }

  #dateOf(tick: number, now: number): Date {
    return this.#ticks.clock === "wall" ? new Date(Math.round(tick / 1000)) : this.#time.dateIn(tick - now);
  }

  #now(): number {
    return this.#time[this.#ticks.clock]();
  }
}

/** Next = previous due time + period. */
export function fixedRate(check: Validator, time: Time, options: FixedRate): DueTimes {
  const period = checkPeriod(check, "period", options.period);
  const first = time.monotonic() + checkDelay(check, "initialDelay", options.initialDelay ?? 0);
  const latest = (at: number): number => first + Math.floor((at - first) / period) * period;
  const ticks: Ticks = { clock: "monotonic", after: (at) => latest(at) + period, latest };
  return new DueTimes(time, ticks, first, check.oneOf("missed", options.missed ?? "catchUp", MISSED));
}

/** Next = end of the run + delay. */
export function fixedDelay(check: Validator, time: Time, options: FixedDelay): DueTimes {
  const delay = checkPeriod(check, "delay", options.delay);
  const first = time.monotonic() + checkDelay(check, "initialDelay", options.initialDelay ?? 0);
  const ticks: Ticks = { clock: "monotonic", after: (at) => at + delay, latest: (at) => at };
  return new DueTimes(time, ticks, first, "restart");
}

/** Next = the next match of the wall clock. */
export function cron(check: Validator, time: Time, options: CronTiming): DueTimes {
  const calendar = checkCalendar(check, options);
  const ticks: Ticks = {
    clock: "wall",
    after: (at) => calendar.next(Math.floor(at / 1e6) * 1000) * 1000,
    latest: (at) => calendar.previous(Math.floor(at / 1e6 + 1) * 1000) * 1000,
  };
  const missed = check.oneOf("missed", options.missed ?? "runOnce", MISSED);
  return new DueTimes(time, ticks, ticks.after(time.wall()), missed);
}
