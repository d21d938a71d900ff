/** The times that a cron expression matches. Effect's `Cron` lacks `L` and `#`, so for those it is given each month's days. */
import * as Cron from "effect/Cron";
import * as Option from "effect/Option";
import { cronFields } from "../platform/effect/cron_fields.ts";

/** Times are in milliseconds. Both searches throw if they find nothing. */
export interface Calendar {
  /** Absent if Effect cannot express it. */
  readonly cron?: Cron.Cron;
  next(after: number): number;
  previous(before: number): number;
}

const WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/** `5l` is a month's last Friday, and `1#2` its second Monday. */
const SPECIAL_WEEKDAY = new RegExp(`^([0-7]|${WEEKDAYS.join("|")})(?:l|#([1-5]))$`);
/** A month begins within this of its start in UTC, in every zone. */
const MARGIN_MILLIS = 2 * 86_400_000;
/** February can go forty years without a fifth Monday. */
const MOST_MONTHS = 12 * 41;

const isLastDay = (item: string): boolean => item === "l";
const isSpecialWeekday = (item: string): boolean => SPECIAL_WEEKDAY.test(item);

export function plainCalendar(cron: Cron.Cron): Calendar {
  return { cron, next: (at) => Cron.next(cron, at).getTime(), previous: (at) => Cron.prev(cron, at).getTime() };
}

export function hasSpecialDays(fields: ReadonlyArray<string>): boolean {
  return fields.at(-3)!.split(",").some(isLastDay) || fields.at(-1)!.split(",").some(isSpecialWeekday);
}

/** True if `l` or `#` is there in a form that has no meaning. */
export function hasBadSpecialDays(fields: ReadonlyArray<string>): boolean {
  const hasOther = (field: string, isGood: (item: string) => boolean): boolean =>
    field.split(",").some((item) => /[l#]/.test(item) && !isGood(item));
  return hasOther(fields.at(-3)!, isLastDay) || hasOther(fields.at(-1)!, isSpecialWeekday);
}

/** `parse` reads fields that have no special days. */
export function specialCalendar(fields: ReadonlyArray<string>, parse: (fields: Array<string>) => Cron.Cron): Calendar {
  const [days, months, weekdays] = fields.slice(-3).map((field) => field.split(","));
  const plainDays = days.filter((item) => !isLastDay(item));
  const plainWeekdays = weekdays.filter((item) => !isSpecialWeekday(item));
  const fieldOf = (items: Array<string>): string => items.length === 0 ? "*" : items.join();
  const plain = parse([...fields.slice(0, -3), ...[plainDays, months, plainWeekdays].map(fieldOf)]);
  const special = weekdays.filter(isSpecialWeekday).map((item) => SPECIAL_WEEKDAY.exec(item)!);
  // As in a crontab, either field is enough, unless one starts with a wildcard.
  const needsBoth = days[0].startsWith("*") || weekdays[0].startsWith("*");

  const matches = (day: number, weekday: number, length: number): boolean => {
    const byDay = (plainDays.length > 0 && allows(plain.days, day)) || (day === length && days.some(isLastDay));
    const byWeekday = (plainWeekdays.length > 0 && allows(plain.weekdays, weekday)) ||
      special.some(([, name, nth]) =>
        (WEEKDAYS.includes(name) ? WEEKDAYS.indexOf(name) : Number(name) % 7) === weekday &&
        (nth === undefined ? day + 7 > length : Math.ceil(day / 7) === Number(nth))
      );
    return needsBoth ? byDay && byWeekday : byDay || byWeekday;
  };
  const cronFor = (first: Date): Cron.Cron | undefined => {
    const month = first.getUTCMonth() + 1, length = new Date(Date.UTC(first.getUTCFullYear(), month, 0)).getUTCDate();
    const days = Array.from({ length }, (_, i) => i + 1)
      .filter((day) => matches(day, (first.getUTCDay() + day - 1) % 7, length));
    if (days.length === 0 || !allows(plain.months, month)) return undefined;
    const tz = Option.getOrUndefined(plain.tz);
    return Cron.make({ ...cronFields(plain), days, months: [month], weekdays: [], and: false, tz });
  };
  return { next: (at) => search(cronFor, at, 1), previous: (at) => search(cronFor, at, -1) };
}

/** An empty set stands for `*`. */
function allows(values: ReadonlySet<number>, value: number): boolean {
  return values.size === 0 || values.has(value);
}

/** Goes month by month. A month's `Cron` knows no year, so a match in another year does not count. */
function search(cronFor: (first: Date) => Cron.Cron | undefined, at: number, step: 1 | -1): number {
  const start = new Date(at - step * MARGIN_MILLIS), year = start.getUTCFullYear();
  for (let i = 0, month = start.getUTCMonth(); i < MOST_MONTHS; i++, month += step) {
    const first = Date.UTC(year, month), cron = cronFor(new Date(first));
    if (cron === undefined) continue;
    const from = first - MARGIN_MILLIS, to = Date.UTC(year, month + 1) + MARGIN_MILLIS;
    const time = (step > 0 ? Cron.next(cron, Math.max(at, from)) : Cron.prev(cron, Math.min(at, to))).getTime();
    if (from < time && time < to) return time;
  }
  throw new RangeError("No date matches");
}
