import * as Duration from "effect/Duration";
import * as Option from "effect/Option";

const UNITS = ["weeks", "days", "hours", "minutes", "seconds", "milliseconds", "microseconds", "nanoseconds"];

/** A loop gives the same text again and again, and reading it costs more than a small task. */
let last: { readonly text?: string; readonly millis?: number } = {};

/** A duration in milliseconds, or undefined if it is none. Effect alone reads NaN, a Date and `{ second: 5 }` as zero. */
export function millisOf(value: Duration.Input): number | undefined {
  if (typeof value === "number") return Number.isNaN(value) ? undefined : value;
  if (typeof value === "string") {
    return value === last.text ? last.millis : (last = { text: value, millis: parse(value) }).millis;
  }
  if (typeof value === "object" && value !== null && !Duration.isDuration(value)) {
    const parts = Object.entries(value);
    const isBad = ([unit, amount]: [string, unknown]): boolean =>
      !(Array.isArray(value) || UNITS.includes(unit)) ||
      (amount !== undefined && (typeof amount !== "number" || Number.isNaN(amount)));
    if (parts.length === 0 || parts.some(isBad)) return undefined;
  }
  return parse(value);
}

function parse(value: Duration.Input): number | undefined {
  return Option.getOrUndefined(Option.map(Duration.fromInput(value), Duration.toMillis));
}
