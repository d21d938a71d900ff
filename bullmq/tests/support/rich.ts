import { BigDecimal, Cause, Chunk, Duration, Exit, HashMap, HashSet, Option, Redacted } from "effect";
import { Money, Point } from "./tasks.ts";

/** The value in the fixtures of version 1. Add to a copy: the fixtures must stay as they were written. */
export function rich() {
  const value = {
    text: ["plain", "naïve 😀", "lone \ud800"],
    numbers: [1, -0, 0.1, NaN, -(2n ** 70n)],
    nothing: [null, undefined],
    when: new Date(1_700_000_000_000),
    map: new Map([[1, new Set(["a"])]]),
    pattern: /a+/gi,
    point: new Point(3, 4),
    floats: new Float64Array([1.5, 2.5]),
    long: Uint8Array.from({ length: 16_385 }, (_, i) => i % 251),
    effect: [Option.some(1), Duration.seconds(2)],
    self: undefined,
  };
  return Object.assign(value, { self: value });
}

/** The same for version 2. */
export const coded = () => [
  new Money(250),
  Chunk.make(1, 2),
  HashSet.make("a"),
  HashMap.make(["price", BigDecimal.make(1999n, 2)]),
  Redacted.make("secret", { label: "token" }),
  Exit.succeed(1),
  Exit.fail("no"),
  Cause.combine(Cause.die("bug"), Cause.interrupt(3)),
  new Headers({ accept: "text/plain" }),
  new URLSearchParams("a=1&a=2"),
  new Uint16Array(new ArrayBuffer(4, { maxByteLength: 8 }), 2),
  new DOMException("late", { name: "TimeoutError", cause: 5 }),
  Temporal.Instant.from("2026-03-01T10:00:00.123456789Z"),
  Temporal.ZonedDateTime.from("2026-11-01T01:30-05:00[America/New_York]"),
  Temporal.PlainDate.from("2026-03-01"),
  Temporal.PlainTime.from("10:00:01"),
  Temporal.PlainDateTime.from("2026-03-01T10:00"),
  Temporal.PlainYearMonth.from("2026-03"),
  Temporal.PlainMonthDay.from("03-01"),
  Temporal.Duration.from({ days: 1, milliseconds: 1500 }),
];

/** What those values hold, in a form that can be compared. */
export const shown = (values) =>
  values.map((value) => [
    value.constructor,
    value instanceof Headers ? [...value] : String(value),
    Redacted.isRedacted(value)
      ? Redacted.value(value)
      : value instanceof Error
      ? value.cause
      : value.buffer?.maxByteLength,
  ]);
