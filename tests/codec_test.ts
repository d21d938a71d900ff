import {
  assert,
  assertEquals,
  assertInstanceOf,
  assertStrictEquals,
  assertStringIncludes,
  assertThrows,
} from "@std/assert";
import { decode } from "../lib/codec/decode.ts";
import { encode, recycle } from "../lib/codec/encode.ts";
import { MAX_RECURSION, Tag } from "../lib/codec/format.ts";
import { Memory } from "../lib/codec/memory.ts";
import { Payload } from "../lib/codec/payload.ts";
import { Uncloneable } from "../lib/codec/refusal.ts";
import { listClasses, NO_CLASSES } from "../lib/definition.ts";
import { storeValue } from "../lib/remote/stored_value.ts";
import { runProgram } from "./support/process.ts";
import { Random } from "./support/random.ts";
import { CLASSES, describe, generate } from "./support/random_values.ts";

const copy = <T>(value: T, classes = NO_CLASSES) => decode(encode(value, classes), classes) as T;

Deno.test("the codec agrees with structured clone", () => {
  for (let seed = 0; seed < 3000; seed++) {
    const value = generate(new Random(seed), "cloneable");
    assertEquals(describe(copy(value)), describe(structuredClone(value)), `seed ${seed}`);
  }
});

Deno.test("every other type arrives as it was sent", () => {
  for (let seed = 0; seed < 3000; seed++) {
    const value = generate(new Random(seed), "all");
    assertEquals(describe(copy(value, CLASSES)), describe(value), `seed ${seed}`);
  }
});

Deno.test("a damaged stored value decodes or is refused, in memory proportional to its size", async () => {
  const flags = ["--allow-read", "--v8-flags=--expose-gc,--max-old-space-size=256"];
  const { stdout, stderr } = await runProgram("tests/programs/damage.ts", [], flags);
  assertEquals(stderr, "");
  const { decoded, refused, mostBytesPerByte } = JSON.parse(stdout);
  assert(decoded > 1000 && refused > 1000 && mostBytesPerByte < 500, stdout);
});

Deno.test("a view that follows its buffer's length goes on doing so, and one out of bounds is refused", () => {
  const buffer = new ArrayBuffer(8, { maxByteLength: 32 }), fixed = new Uint16Array(buffer, 4, 2);
  const [tracking, still] = copy([new Uint16Array(buffer, 2), new Uint16Array(buffer, 0, 4)]);
  (tracking.buffer as ArrayBuffer).resize(16);
  assertEquals([tracking.length, tracking.byteOffset, still.length], [7, 2, 4]);
  buffer.resize(2);
  assertThrows(() => copy(fixed), Uncloneable, "out of the bounds");
});

Deno.test("a value above 2 GiB is refused", () => {
  const text = "x".repeat(2 ** 28);
  assertThrows(() => encode(Array(9).fill(text), NO_CLASSES), Uncloneable, "2 GiB");
});

Deno.test("state that a copy of the fields would lose arrives, or is refused", () => {
  const amounts = new WeakMap<object, number>(), CODE = Symbol("code");
  class Compiled {
    constructor() {
      amounts.set(this, 5);
    }
    get amount() {
      return amounts.get(this);
    }
  }
  class Detailed extends Error {
    get details() {
      return { line: 3 };
    }
  }
  assertThrows(() => copy(new Compiled(), listClasses([Compiled])), Uncloneable, "private state");
  assertEquals(copy(new Detailed()).details, { line: 3 });
  assertThrows(() => copy(Object.assign(new Error(), { [CODE]: 1 })), Uncloneable, "Symbol(code)");
  assertEquals(copy(new DOMException("late", { name: "TimeoutError", cause: [1] } as never)).cause, [1]);
  for (const value of [new URL("https://example.com"), new ArrayBuffer(1), new Headers()]) {
    assertThrows(() => copy(Object.assign(value, { note: 1 })), Uncloneable, `the field "note"`);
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
    get value() {
      return this.#value;
    }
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

Deno.test("records of a common shape arrive whole, with cycles, and whatever their keys", () => {
  for (
    const keys of [["a", "b"], ['"]; throw 1; //', "\u2028\\", "`${a}`"], ["1", "0", "toString"], ["9000000", "x"]]
  ) {
    const records = Array.from({ length: 1000 }, (_, n) => {
      const record: Record<string, unknown> = Object.fromEntries(keys.map((key) => [key, n % 3 ? n / 2 : `text ${n}`]));
      return Object.assign(record, { self: record });
    });
    const back = copy(records);
    assertEquals([back, back.map(Object.keys)], [records, records.map(Object.keys)]);
    assert(back.every((record) => record.self === record));
  }
});

Deno.test("more shapes than are remembered arrive whole, each time", () => {
  const records = Array.from({ length: 30_000 }, (_, n) => ({ type: n, [`key${Math.floor(n / 3)}`]: n }));
  for (let round = 0; round < 2; round++) assertEquals(copy(records), records);
});

Deno.test("records are read where code cannot be made", async () => {
  const flags = ["--allow-read", "--v8-flags=--disallow-code-generation-from-strings"];
  const { stdout, stderr } = await runProgram("tests/programs/records.ts", [], flags);
  assertEquals(stdout, "999", stderr);
});

Deno.test("a payload that came through a port is copied whole, whatever its length", () => {
  for (const text of ["a", "ab", "abc", "abcd"]) {
    const received = Payload.fromPort(encode(text, NO_CLASSES).toPort()), own = Memory.allocate(16);
    received.memory.copy(0, received.end, own, 0);
    assertEquals(decode(new Payload(own, 0, received.end), NO_CLASSES), text);
  }
});

Deno.test("many strings of every alphabet and length arrive whole, side by side", () => {
  const random = new Random(7), alphabets = ["ab \0", "aé\xff", "слово a", "線😀", "a\ud800", "\udc00\ufeff"];
  for (let round = 0; round < 50; round++) {
    const texts = Array.from({ length: 400 }, () => {
      const letters = random.pick(alphabets.slice(0, 1 + round % 7)), length = random.below(random.pick([4, 20, 200]));
      return round % 2 && random.chance(0.1)
        ? length
        : Array.from({ length }, () => letters[random.below(letters.length)]).join("");
    });
    const [first, again] = copy([texts, texts]);
    assertEquals([first, first === again], [texts, true], `round ${round}`);
    const places = new Map(texts.map((text, i) => [text, i]));
    assertEquals([...copy(places)], [...places], `round ${round}`);
  }
});

Deno.test("a Map of many strings keeps its cycles and fields at any depth, and a refusal names its key", () => {
  const map = Object.assign(new Map<string, unknown>(Array.from({ length: 100 }, (_, i) => [`k${i}`, i])), { own: [] });
  map.set("self", map).set("__proto__", map.own);
  for (const depth of [0, MAX_RECURSION]) {
    let nested: unknown = map;
    for (let i = 0; i < depth; i++) nested = [nested];
    const arrived = [copy(nested)].flat(Infinity)[0] as typeof map;
    assertEquals(describe(arrived), describe(map));
    assertStrictEquals(arrived.get("__proto__"), arrived.own);
  }
  const refusal = assertThrows(() => copy(map.set("k70", Symbol())), Uncloneable);
  assertStringIncludes(refusal.describe("input"), `input.get("k70") `);
});

Deno.test("many strings are stored with the tags of the first version", () => {
  const texts = Array.from({ length: 100 }, (_, i) => `k${i}`);
  const tagOf = (value: unknown) => atob(storeValue(value, NO_CLASSES, Infinity).bytes).charCodeAt(0);
  assertEquals([tagOf(texts), tagOf(new Map(texts.map((text) => [text, 1])))], [Tag.Array, Tag.Map]);
});

Deno.test("memory is used again once all its payloads are recycled, and never while one may be read", () => {
  const random = new Random(1), blocks = new Set<Memory>(), rounds = 5000;
  const inFlight: Array<{ value: Uint8Array; payload: Payload }> = [], held: typeof inFlight = [];
  for (let i = 0; i < rounds; i++) {
    const value = new Uint8Array(random.pick([10, 3000, 9000, 50_000])).fill(i), payload = encode(value, NO_CLASSES);
    blocks.add(payload.memory);
    if (i % 200 === 0) held.push({ value, payload });
    else inFlight.push({ value, payload });
    if (inFlight.length < 12) continue;
    const [done] = inFlight.splice(random.below(inFlight.length), 1);
    assertEquals(decode(done.payload, NO_CLASSES), done.value);
    if (i % 200 === 100) held.push({ value: done.value, payload: done.payload.fork() });
    recycle(done.payload);
    recycle(done.payload);
  }
  for (const { value, payload } of [...held, ...inFlight]) assertEquals(decode(payload, NO_CLASSES), value);
  assert(blocks.size < rounds / 20, `${blocks.size} blocks`);
});
