import * as Cron from "effect/Cron";
import * as DateTime from "effect/DateTime";
import * as Option from "effect/Option";
import * as Result from "effect/Result";
import { cronFields } from "../platform/effect/cron_fields.ts";
import type { Validator } from "../validate.ts";
import { type Calendar, hasBadSpecialDays, hasSpecialDays, plainCalendar, specialCalendar } from "./calendar.ts";
import type { CronTiming } from "./service.ts";

const NICKNAMES = new Map([
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
  ["@monthly", "0 0 1 * *"],
  ["@weekly", "0 0 * * 0"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@hourly", "0 * * * *"],
]);

const FULL_NAMES =
  /\b(?:sunday|monday|tuesday|wednesday|thursday|friday|saturday|january|february|march|april|june|july|august|september|october|november|december)(?=l?\b)/g;

type Timing = Pick<CronTiming, "cron" | "timeZone">;

/** Reads a cron expression as people write it in a crontab. Throws `InvalidConfig`. */
export function checkCalendar(check: Validator, timing: Timing): Calendar {
  const fields = Cron.isCron(timing.cron) ? undefined : fieldsOf(check, timing.cron);
  if (fields && hasBadSpecialDays(fields)) {
    check.refuse(
      "cron",
      "use 'L' and '#' as in 'L' for a day, and '5L' or '1#2' for a weekday from 0 to 7",
      timing.cron,
    );
  }
  const read = (plain: Array<string> | undefined): Cron.Cron =>
    zoned(check, plain ? parse(check, plain, timing.cron) : timing.cron as Cron.Cron, timing.timeZone);
  const calendar = fields && hasSpecialDays(fields) ? specialCalendar(fields, read) : plainCalendar(read(fields));
  try {
    calendar.next(0);
  } catch {
    check.refuse("cron", "match some date", timing.cron);
  }
  return calendar;
}

/** The same as one of Effect's values, which can be stored. Those have no `L` or `#`. Throws `InvalidConfig`. */
export function checkCron(check: Validator, timing: Timing): Cron.Cron {
  const rule = "have no 'L' or '#' in a series that is stored; run it on each such weekday, and check the date there";
  return checkCalendar(check, timing).cron ?? check.refuse("cron", rule, timing.cron);
}

function zoned(check: Validator, parsed: Cron.Cron, timeZone: string | undefined): Cron.Cron {
  const zone = timeZone === undefined ? undefined : Option.getOrElse(
    typeof timeZone === "string" ? DateTime.zoneFromString(timeZone) : Option.none(),
    () => check.refuse("timeZone", `be an IANA name such as "Europe/Paris"`, timeZone),
  );
  // "earlier" is Effect's default, which would pause a job of every hour while clocks go back.
  const onDstOverlap = parsed.hours.size === 0 && parsed.onDstOverlap === "earlier" ? "both" : parsed.onDstOverlap;
  return Cron.make({ ...cronFields(parsed), onDstOverlap, tz: zone ?? Option.getOrUndefined(parsed.tz) });
}

/** In lower case, with short names, and with `*` for `?`. */
function fieldsOf(check: Validator, cron: string): Array<string> {
  if (typeof cron !== "string") check.refuse("cron", "be a string or a Cron", cron);
  const text = cron.trim().toLowerCase();
  if (text.startsWith("@") && !NICKNAMES.has(text)) check.oneOf("cron", cron, [...NICKNAMES.keys()]);
  const fields = (NICKNAMES.get(text) ?? text).replace(FULL_NAMES, (name) => name.slice(0, 3)).split(/\s+/);
  if (fields.length !== 5 && fields.length !== 6) {
    check.refuse("cron", "have five fields, or six with seconds first", cron);
  }
  // Sunday ends the week as well as starting it.
  fields.push(fields.pop()!.replace(/(?<!sun|0)-sun\b/g, "-7"));
  return fields.map((field) => field === "?" ? "*" : field);
}

function parse(check: Validator, fields: Array<string>, cron: unknown): Cron.Cron {
  // As in cron, a step such as */2 is a wildcard too, though a `Cron` keeps only the hours that it stands for.
  const onDstOverlap = fields.at(-4)!.startsWith("*") ? "both" : "earlier";
  const result = Cron.parse(fields.join(" "), undefined, { onDstOverlap });
  if (Result.isSuccess(result)) return result.success;
  const { message, input } = result.failure;
  return check.refuse("cron", `be a cron expression (${message} in ${JSON.stringify(input)})`, cron);
}
