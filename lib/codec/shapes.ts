/**
 * A shape is the key list of a plain object. Each payload spells its shapes out, so that any thread
 * can read it, but both sides remember the recent ones and skip turning keys into bytes and back.
 */
import type { Reader } from "./reader.ts";

/** Objects with more keys than this are dictionaries, whose keys seldom repeat. */
const MAX_KEYS = 48;
const MAX_SHAPE_BYTES = 2048;
const MAX_REMEMBERED = 1024;
const MAX_PER_FIRST_KEY = 16;

/** A shape on the writing side. */
export interface Shape {
  readonly keys: ReadonlyArray<string>;
  /** The keys as JSON, padded with spaces to whole words, which are quicker to copy and compare than bytes. */
  readonly words: Int32Array;
  readonly hash: number;
  /** The payload that last spelled this shape out, and the number it has there. */
  payload: number;
  number: number;
}

/** A shape on the reading side. */
export interface ReadShape {
  readonly keys: ReadonlyArray<string>;
  readonly words: Int32Array;
  readonly hasFarIndex: boolean;
}

const written = new Map<string, Array<Shape>>();
const read = new Map<number, ReadShape>();
const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** The shape with these keys, or undefined if the object is better written as a dictionary. */
export function shapeOf(keys: ReadonlyArray<string>): Shape | undefined {
  const count = keys.length;
  if (count === 0 || count > MAX_KEYS) return undefined;
  const candidates = written.get(keys[0]);
  if (candidates !== undefined) {
    for (const shape of candidates) {
      if (shape.keys.length !== count) continue;
      let i = 1;
      while (i < count && shape.keys[i] === keys[i]) i++;
      if (i === count) return shape;
    }
  }
  return learn(keys, candidates ?? []);
}

function learn(keys: ReadonlyArray<string>, candidates: Array<Shape>): Shape | undefined {
  if (candidates.length === MAX_PER_FIRST_KEY || keys.includes("__proto__")) return undefined;
  const text = JSON.stringify(keys), length = encoder.encode(text).length;
  if (length > MAX_SHAPE_BYTES) return undefined;
  const words = wordsOf(encoder.encode(text + " ".repeat(-length & 3)));
  const hash = words.reduce((sum, word) => Math.imul(sum, 0x01000193) + word | 0, 0);
  const shape = { keys, hash, words, payload: 0, number: 0 };
  if (written.size === MAX_REMEMBERED) written.clear();
  written.set(keys[0], [...candidates, shape]);
  return shape;
}

function wordsOf(bytes: Uint8Array): Int32Array {
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  return Int32Array.from({ length: bytes.length >> 2 }, (_, i) => view.getInt32(4 * i, true));
}

/** Reads what follows the `NewShape` tag. */
export function readShape(reader: Reader): ReadShape {
  const hash = reader.int32(), length = reader.size(), at = reader.skip(length);
  const known = read.get(hash);
  if (known !== undefined && known.words.length * 4 === length) {
    const { view } = reader.memory, { words } = known;
    let i = 0;
    while (i < words.length && words[i] === view.getInt32(at + 4 * i, true)) i++;
    if (i === words.length) return known;
  }
  const json = reader.bytes.slice(at, at + length);
  const keys: Array<string> = JSON.parse(decoder.decode(json));
  if (!Array.isArray(keys) || keys.some((key) => typeof key !== "string" || key === "__proto__")) {
    throw new RangeError("The encoded value has a shape that is no list of keys");
  }
  const shape = { keys, words: wordsOf(json), hasFarIndex: keys.some((key) => isFarIndex(key, keys.length)) };
  if (read.size === MAX_REMEMBERED) read.clear();
  read.set(hash, shape);
  return shape;
}

/** True for a key that is an index far above the number of keys. */
export function isFarIndex(key: string, keyCount: number): boolean {
  return key.charCodeAt(0) <= 57 && Number(key) > 8 * keyCount + 16;
}
