// Loads damaged stored values, and prints how they fared. It needs --v8-flags=--expose-gc.
import { Buffer } from "node:buffer";
import { loadValue, type StoredValue, storeValue } from "../../lib/remote/stored_value.ts";
import { Random } from "../support/random.ts";
import { CLASSES, generate } from "../support/random_values.ts";

declare const gc: () => void;

/** What a decoder may take whatever it is given, in bytes. */
const OVERHEAD = 2e6;
const counts = { decoded: 0, refused: 0, mostBytesPerByte: 0 };

const used = () => Deno.memoryUsage().heapUsed + Deno.memoryUsage().external;

function taken(stored: StoredValue, before: number, measure: () => number) {
  try {
    const value = loadValue(stored, CLASSES);
    return { value, bytes: measure() - before };
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    return { error, bytes: measure() - before };
  }
}

function load(stored: StoredValue) {
  let result = taken(stored, used(), used);
  // The first figure has garbage in it, and whatever the runtime loads at a type's first use.
  if (result.bytes > OVERHEAD) result = taken(stored, (gc(), used()), used);
  const size = JSON.stringify(stored).length;
  counts["value" in result ? "decoded" : "refused"]++;
  counts.mostBytesPerByte = Math.max(counts.mostBytesPerByte, (result.bytes - OVERHEAD) / size);
}

function damage(random: Random, bytes: Buffer) {
  const at = random.below(bytes.length), other = random.below(bytes.length);
  const insert = (part: Uint8Array) => Buffer.concat([bytes.subarray(0, at), part, bytes.subarray(at)]);
  return random.pick([
    () => Buffer.from(bytes).fill(random.below(256), at, at + 1),
    () => Buffer.from(bytes).fill(random.below(40), at, at + 1),
    () => Buffer.from(bytes).fill(random.pick([0x7f, 0xff]), at, Math.min(at + 4, bytes.length)),
    () => insert(Uint8Array.of(random.below(40), 0xff, 0xff, 0xff, random.pick([0x01, 0x0f, 0x7f]))),
    () => insert(bytes.subarray(other, other + random.below(64))),
    () => Buffer.concat([bytes.subarray(0, at), bytes.subarray(other)]),
  ])();
}

for (let seed = 0; seed < 1500; seed++) {
  const random = new Random(seed);
  const stored = storeValue(generate(random, "all"), CLASSES, Infinity, { storeRedacted: true });
  const whole = Buffer.from(stored.bytes, "base64");
  if (whole.length > 20_000) continue;
  for (let i = 0; i < 20; i++) {
    const once = damage(random, whole), bytes = random.chance(0.3) && once.length > 0 ? damage(random, once) : once;
    load({ ...stored, bytes: bytes.toString("base64") });
  }
}
const holes = () => Object.assign([], { 30_000_000: 0 }), far = () => ({ 30_000_000: 0, 900: 0 });
load(storeValue(Array.from({ length: 50 }, holes), CLASSES, Infinity));
load(storeValue(Array.from({ length: 5000 }, far), CLASSES, Infinity));
load(storeValue(Array.from({ length: 5000 }, () => Object.assign([], { 1000: 0 })), CLASSES, Infinity));
console.log(JSON.stringify(counts));
