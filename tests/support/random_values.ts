// Random values, and a way to compare them.
import { BigDecimal, Cause, Chunk, Duration, Exit, HashMap, HashSet, Option, Redacted, Result } from "effect";
import { codec } from "@spindle/executor/task";
import "../../lib/codec/effect_values.ts";
import { listClasses } from "../../lib/definition.ts";
import type { Random } from "./random.ts";

const NUMBERS = [0, -0, 1, -1, 2 ** 31 - 1, 2 ** 31, -(2 ** 31), -(2 ** 31) - 1, 0.1, NaN, Infinity, -Infinity, 5e-324];
const PIECES = [
  "",
  "a",
  "key",
  "0",
  "12",
  "é",
  "\0",
  "\ufeff",
  "😀",
  "\ud800",
  "\udc00",
  '"',
  "\\",
  "__proto__",
  "length",
];

export class Labelled {
  label;
  constructor(label: unknown) {
    this.label = label;
  }
}

export class Sealed {
  #content: unknown;
  constructor(content: unknown) {
    this.#content = content;
  }
  open = () => this.#content;
}

export const CLASSES = listClasses([Labelled], [codec(Sealed, (it) => it.open(), (content) => new Sealed(content))]);

/** A value of the types that structured clone copies faithfully, or of all that cross. */
export function generate(random: Random, types: "cloneable" | "all", depth = 3, made: Array<object> = []): unknown {
  const text = () =>
    Array.from({ length: random.below(4) }, () => random.pick(PIECES)).join("").repeat(random.pick([1, 1, 1, 9, 900]));
  const key = () => random.chance(0.8) ? random.pick(PIECES) : text();
  const child = () => generate(random, types, depth - 1, made);
  const some = (each: () => void) => Array.from({ length: random.pick([0, 1, 2, 3, 3, depth === 1 ? 60 : 4]) }, each);
  const keep = <T extends object>(object: T) => (made.push(object), object);
  const define = (target: object, name: string) =>
    Object.defineProperty(target, name, { value: child(), enumerable: true, writable: true, configurable: true });
  const bytes = () => Uint8Array.from({ length: 8 * random.pick([0, 1, 5, 2100]) }, (_, i) => i * 7 & 63).buffer;
  const leaves = [
    () => random.pick(NUMBERS),
    () => random.next() * 1e12,
    text,
    text,
    () => random.pick([true, false, null, undefined]),
    () => BigInt(random.below(2 ** 30) - 2 ** 29) ** BigInt(random.below(6)),
    () => keep(new Date(random.below(2 ** 40))),
    () => keep(new RegExp(random.pick(["a+", "\\/", "😀"]), random.pick(["", "gi", "u"]))),
    () => keep(Object(random.pick([1, "ab", true, 5n]))),
    () =>
      keep(
        new (random.pick<new (buffer: ArrayBuffer) => object>([
          Uint8Array,
          Int16Array,
          Float64Array,
          BigInt64Array,
          DataView,
        ]))(keep(bytes())),
      ),
    () => made.length > 0 ? random.pick(made) : 0,
  ];
  const containers = [
    (record = keep({})) => (some(() => define(record, key())), record),
    (array = keep<Array<unknown>>([])) => (some(() => array.push(child())), array),
    (
      array = keep(new Array(random.below(5))),
    ) => (some(() => define(array, random.pick(["0", "3", "7", "extra"]))), array),
    (map = keep(new Map())) => (some(() => map.set(child(), child())), map),
    (set = keep(new Set())) => (some(() => set.add(child())), set),
    () => keep(new (random.pick([Error, TypeError, RangeError]))(text(), { cause: random.pick(NUMBERS) })),
  ];
  if (types === "all") {
    // What is rebuilt from its parts cannot be among them.
    const part = () => generate(random, types, depth - 1), parts = () => some(part);
    const word = () => random.pick(["a", "b", "set-cookie"]), words = () => some(word).map((it) => [word(), it]);
    const time = () => Temporal.Instant.fromEpochNanoseconds(BigInt(random.below(2 ** 30)) * 1_000_000_007n);
    const zoned = () => time().toZonedDateTimeISO(random.pick(["UTC", "Asia/Kolkata", "-03:30"]));
    const cause = () =>
      Cause.fromReasons(
        [Cause.makeFailReason(part()), Cause.makeDieReason(part()), Cause.makeInterruptReason(7)].slice(
          random.below(4),
        ),
      );
    const resizable = () => new ArrayBuffer(8 * random.below(3), { maxByteLength: 64 });
    leaves.push(...[
      () => new Headers(words()),
      () => new URLSearchParams(words()),
      () => new URL(`https://example.com/${word()}`),
      time,
      zoned,
      () => zoned().toPlainDateTime(),
      () => zoned().toPlainTime(),
      () => zoned().toPlainDate().withCalendar(random.pick(["iso8601", "hebrew"])),
      () => zoned().toPlainDate().toPlainYearMonth(),
      () => zoned().toPlainDate().toPlainMonthDay(),
      () => Temporal.Duration.from({ months: random.below(20), microseconds: random.below(2 ** 30) }),
      () => BigDecimal.make(BigInt(random.below(2 ** 30)) ** 3n, random.below(20) - 10),
      () => Duration.millis(random.below(1000)),
      () => new Float64Array(resizable()),
    ].map((make) => () => keep(make())));
    containers.push(...[
      () => Chunk.fromIterable(parts()),
      () => HashSet.fromIterable(some(() => Option.some(random.below(9)))),
      () => HashMap.fromIterable(parts().map((value) => [Chunk.of(word()), value])),
      () => Redacted.make(part(), { label: word() }),
      () => random.pick([Option.some, Result.succeed, Result.fail, Exit.succeed])(part()),
      cause,
      () => Exit.failCause(cause()),
      () => new Labelled(part()),
      () => new Sealed(part()),
    ].map((make) => () => keep(make())));
  }
  return random.pick<() => unknown>(depth > 0 && random.chance(0.7) ? containers : leaves)();
}

/** The content of a type that structured clone does not know. */
function partsOf(value): Array<unknown> | undefined {
  if (value instanceof Sealed) return [value.open()];
  if (value instanceof Headers || value instanceof URLSearchParams) return [...value].flat();
  if (value instanceof URL || Duration.isDuration(value)) return [String(value)];
  if (value[Symbol.toStringTag]?.startsWith("Temporal")) {
    return [value[Symbol.toStringTag], String(value), value.microseconds];
  }
  if (BigDecimal.isBigDecimal(value)) return ["BigDecimal", value.value, value.scale];
  if (Chunk.isChunk(value)) return ["Chunk", ...value];
  if (HashSet.isHashSet(value)) return ["HashSet", ...[...value].map(String).sort()];
  if (HashMap.isHashMap(value)) {
    return [
      "HashMap",
      ...[...value].sort(([a], [b]) => `${a}`.localeCompare(`${b}`)).flat(),
    ];
  }
  if (Redacted.isRedacted(value)) return [String(value), Redacted.value(value)];
  if (Exit.isExit(value)) return ["Exit", Exit.isSuccess(value) ? value.value : value.cause];
  if (Cause.isCause(value)) return value.reasons.flatMap((it) => [it._tag, it.error, it.defect, it.fiberId]);
  if (Option.isOption(value) || Result.isResult(value)) return [value._tag, value.value, value.success, value.failure];
}

/** A value as a flat list, in which the order of keys and the sharing of objects show. */
export function describe(value: unknown, seen = new Map<object, number>(), out: Array<unknown> = []) {
  if (typeof value !== "object" || value === null) out.push(value);
  else if (seen.has(value)) out.push(`#${seen.get(value)}`);
  else {
    seen.set(value, seen.size);
    out.push(Object.getPrototypeOf(value).constructor.name);
    const parts = partsOf(value) ??
      (ArrayBuffer.isView(value)
        ? [value.byteOffset, value.byteLength, value.buffer]
        : value instanceof ArrayBuffer
        ? [value.maxByteLength, new Uint8Array(value).reduce((sum, byte) => sum * 31 + byte | 0, 0)]
        : value instanceof Map || value instanceof Set
        ? [...value.entries()].flat()
        : value instanceof Error
        ? [value.name, value.message, value.stack, value.cause, Object.keys(value).length]
        : value instanceof RegExp
        ? [String(value)]
        : [Date, Number, String, Boolean, BigInt].some((type) => value instanceof type)
        ? [value.valueOf()]
        : [Array.isArray(value) && value.length, ...Object.entries(value).flat()]);
    for (const part of parts) describe(part, seen, out);
  }
  return out;
}
