import * as Cron from "effect/Cron";
import * as DateTime from "effect/DateTime";
import * as Option from "effect/Option";
import * as Result from "effect/Result";
import { cronFields } from "../platform/effect/cron_fields.ts";
import type { Validator } from "../validate.ts";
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
  /\b(?:sunday|monday|tuesday|wednesday|thursday|friday|saturday|january|february|march|april|june|july|august|september|october|november|december)\b/g;

/** Reads a cron expression as people write it in a crontab. Throws `InvalidConfig`. */
export function checkCron(check: Validator, { cron, timeZone }: Pick<CronTiming, "cron" | "timeZone">): Cron.Cron {
  const zone = timeZone === undefined ? undefined : Option.getOrElse(
    typeof timeZone === "string" ? DateTime.zoneFromString(timeZone) : Option.none(),
    () => check.refuse("timeZone", `be an IANA name such as "Europe/Paris"`, timeZone),
  );
  const parsed = Cron.isCron(cron) ? cron : parse(check, cron);
  // "earlier" is Effect's default, which would pause a job of every hour while clocks go back.
  const onDstOverlap = parsed.hours.size === 0 && parsed.onDstOverlap === "earlier" ? "both" : parsed.onDstOverlap;
  const zoned = Cron.make({ ...cronFields(parsed), onDstOverlap, tz: zone ?? Option.getOrUndefined(parsed.tz) });
  try {
    Cron.next(zoned, 0);
  } catch {
    check.refuse("cron", "match some date", cron);
  }
  return zoned;
}

function parse(check: Validator, cron: string): Cron.Cron {
  if (typeof cron !== "string") check.refuse("cron", "be a string or a Cron", cron);
  const text = cron.trim().toLowerCase();
  if (text.startsWith("@") && !NICKNAMES.has(text)) check.oneOf("cron", cron, [...NICKNAMES.keys()]);
  const fields = (NICKNAMES.get(text) ?? text).replace(FULL_NAMES, (name) => name.slice(0, 3)).split(/\s+/);
  if (fields.length !== 5 && fields.length !== 6) {
    check.refuse("cron", "have five fields, or six with seconds first", cron);
  }
  // Sunday ends the week as well as starting it.
  fields.push(fields.pop()!.replace(/(?<!sun|0)-sun\b/g, "-7"));
  // As in cron, a step such as */2 is a wildcard too, though a `Cron` keeps only the hours that it stands for.
  const onDstOverlap = fields.at(-4)!.startsWith("*") ? "both" : "earlier";
  const result = Cron.parse(fields.map((field) => field === "?" ? "*" : field).join(" "), undefined, { onDstOverlap });
  if (Result.isSuccess(result)) return result.success;
  const { message, input } = result.failure;
  return check.refuse("cron", `be a cron expression (${message} in ${JSON.stringify(input)})`, cron);
}
