import { Duration, Option } from "effect";
import { Point } from "./tasks.ts";

/** The value in the fixtures. Add to a copy: the fixtures must stay as they were written. */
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
