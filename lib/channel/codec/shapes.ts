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
  /** What follows the `NewShape` tag. */
  readonly spelling: Uint8Array;
  /** The payload that last spelled this shape out, and the number it has there. */
  payload: number;
  number: number;
}

const written = new Map<string, Array<Shape>>();
const read = new Map<number, { readonly json: Uint8Array; readonly keys: ReadonlyArray<string> }>();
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
  const json = encoder.encode(JSON.stringify(keys));
  if (json.length > MAX_SHAPE_BYTES) return undefined;
  const spelling = new Uint8Array(6 + json.length);
  const hash = json.reduce((sum, byte) => Math.imul(sum, 31) + byte | 0, 0);
  spelling.set([hash, hash >> 8, hash >> 16, hash >> 24, json.length | 128, json.length >> 7]);
  spelling.set(json, 6);
  const shape = { keys, spelling, payload: 0, number: 0 };
  if (written.size === MAX_REMEMBERED) written.clear();
  written.set(keys[0], [...candidates, shape]);
  return shape;
}

/** Reads what follows the `NewShape` tag. */
export function readShape(reader: Reader): ReadonlyArray<string> {
  const hash = reader.int32(), length = reader.size(), at = reader.skip(length);
  const bytes = reader.bytes, known = read.get(hash);
  if (known?.json.length === length) {
    let i = 0;
    while (i < length && known.json[i] === bytes[at + i]) i++;
    if (i === length) return known.keys;
  }
  const json = bytes.slice(at, at + length);
  const keys: Array<string> = Array.from(JSON.parse(decoder.decode(json)), String);
  if (keys.includes("__proto__")) throw new RangeError("The encoded value has a shape with the key __proto__");
  if (read.size === MAX_REMEMBERED) read.clear();
  read.set(hash, { json, keys });
  return keys;
}
