import {
  assert,
  assertEquals,
  assertInstanceOf,
  assertStrictEquals,
  assertStringIncludes,
  assertThrows,
} from "@std/assert";
import { decode } from "../lib/codec/decode.ts";
import { encode } from "../lib/codec/encode.ts";
import { Payload, Uncloneable } from "../lib/codec/payload.ts";
import { listClasses, NO_CLASSES } from "../lib/definition.ts";
import { Random } from "./support/random.ts";

const copy = <T>(value: T, classes = NO_CLASSES) => decode(encode(value, classes), classes) as T;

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

function generate(random: Random, depth: number, made: Array<object>): unknown {
  const text = () =>
    Array.from({ length: random.below(4) }, () => random.pick(PIECES)).join("").repeat(random.pick([1, 1, 1, 9, 900]));
  const key = () => random.chance(0.8) ? random.pick(PIECES) : text();
  const child = () => generate(random, depth - 1, made);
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
  return random.pick<() => unknown>(depth > 0 && random.chance(0.7) ? containers : leaves)();
}

/** A value as a flat list, in which the order of keys and the sharing of objects show. */
function describe(value: unknown, seen = new Map<object, number>(), out: Array<unknown> = []) {
  if (typeof value !== "object" || value === null) out.push(value);
  else if (seen.has(value)) out.push(`#${seen.get(value)}`);
  else {
    seen.set(value, seen.size);
    out.push(Object.getPrototypeOf(value).constructor.name);
    const parts = ArrayBuffer.isView(value)
      ? [value.byteOffset, value.byteLength, value.buffer]
      : value instanceof ArrayBuffer
      ? [value.byteLength, new Uint8Array(value).reduce((sum, byte) => sum * 31 + byte | 0, 0)]
      : value instanceof Map || value instanceof Set
      ? [...value.entries()].flat()
      : value instanceof Error
      ? [value.name, value.message, value.stack, value.cause, Object.keys(value).length]
      : value instanceof RegExp
      ? [String(value)]
      : [Date, Number, String, Boolean, BigInt].some((type) => value instanceof type)
      ? [value.valueOf()]
      : [Array.isArray(value) && value.length, ...Object.entries(value).flat()];
    for (const part of parts) describe(part, seen, out);
  }
  return out;
}

Deno.test("the codec agrees with structured clone", () => {
  for (let seed = 0; seed < 3000; seed++) {
    const value = generate(new Random(seed), 3, []);
    assertEquals(describe(copy(value)), describe(structuredClone(value)), `seed ${seed}`);
  }
});

Deno.test("a payload that is cut short gives an error, never a value", () => {
  const { memory, start, end } = encode({ a: [1, "text", new Map([[1.5, 2n]])] }, NO_CLASSES);
  for (let cut = start; cut < end; cut++) {
    assertThrows(() => decode(new Payload(memory, start, cut), NO_CLASSES), RangeError);
  }
});

Deno.test("a getter may encode another value", () => {
  const value = {
    before: "a",
    get inner() {
      return copy({ before: "b", after: "c" });
    },
    after: "d",
  };
  assertEquals(copy(value), { before: "a", inner: { before: "b", after: "c" }, after: "d" });
});

Deno.test("objects with more shapes than are remembered keep their keys", () => {
  const records = Array.from({ length: 5000 }, (_, i) => ({ [i % 2 ? "same" : `first${i}`]: i, [`key${i}`]: i }));
  assertEquals(copy(records), records);
});

Deno.test("a listed class may extend a built-in one, but not hide state", () => {
  class Tally extends Map<string, number> {
    total = 1;
  }
  class Secret {
    #value = 1;
    read = () => this.#value;
  }
  const classes = listClasses([Tally, Secret]), tally = copy(new Tally([["a", 1]]), classes);
  assertInstanceOf(tally, Tally);
  assertEquals([tally.get("a"), tally.total], [1, 1]);
  assertStringIncludes(
    assertThrows(() => copy([new Secret()], classes), Uncloneable).describe("input"),
    "input[0] has private state",
  );
});

Deno.test("an unlisted error keeps what its getters say, and a DOMException its fields", () => {
  class Coded extends Error {
    #code = "E42";
    get code() {
      return this.#code;
    }
  }
  assertStrictEquals(copy(new Coded()).code, "E42");
  const exception = copy(Object.assign(new DOMException("late", "TimeoutError"), { attempt: 2 }));
  assert(exception instanceof DOMException);
  assertEquals([exception.name, exception.message, exception.attempt], ["TimeoutError", "late", 2]);
});
