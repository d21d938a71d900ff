/**
 * A shape is the key list of a plain object. Each payload spells its shapes out, so that any thread
 * can read it, but both sides remember the recent ones and skip turning keys into bytes and back.
 */
import { IS_BROWSER } from "../platform/process.ts";
import type { Reader } from "./reader.ts";

/** Objects with more keys than this are dictionaries, whose keys seldom repeat. */
const MAX_KEYS = 1000, MAX_SHAPE_BYTES = 32 * 1024;
/** One object adds at most so many keys to those that are remembered, so a long list must come again and again. */
const MAX_NEW_KEYS = 48;
/** How many keys each side remembers. */
const MAX_REMEMBERED = 8192;
/** A shape that has been read this often gets code of its own. */
const OFTEN = 256;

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

/** What a record's values come from. */
export interface RecordSource {
  /** Gives an object its number. */
  keep<T>(object: T): T;
  value(): unknown;
}

/** A shape on the reading side. */
export interface ReadShape {
  readonly keys: ReadonlyArray<string>;
  readonly words: Int32Array;
  readonly hasFarIndex: boolean;
  uses: number;
  read: ((source: RecordSource) => object) | undefined;
}

/** The keys that some object has started with, as a node in the tree of all such lists. */
class Path {
  readonly key: string;
  /** For an object that has no further keys. It is `seen` after the first, and `unfit` if it can have none. */
  shape: Shape | "seen" | "unfit" | undefined = undefined;
  #latest: Path | undefined = undefined;
  #all: Map<string, Path> | undefined = undefined;

  constructor(key: string) {
    this.key = key;
  }

  to(key: string): Path {
    const latest = this.#latest;
    if (latest !== undefined && latest.key === key) return latest;
    return this.#latest = this.#all?.get(key) ?? this.#add(key);
  }

  #add(key: string): Path {
    const path = new Path(key), latest = this.#latest;
    if (latest !== undefined) (this.#all ??= new Map([[latest.key, latest]])).set(key, path);
    paths += 1 + (key.length >> 6);
    return path;
  }
}

let root = new Path(""), paths = 0, keysRead = 0;
const read = new Map<number, ReadShape>();
const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** The shape with these keys, or undefined if the object is better written as a dictionary, as the first is unless `atOnce`. */
export function shapeOf(keys: ReadonlyArray<string>, atOnce: boolean): Shape | undefined {
  if (keys.length > (atOnce ? MAX_NEW_KEYS : MAX_KEYS)) return undefined;
  if (paths > MAX_REMEMBERED) [root, paths] = [new Path(""), 0];
  let path = root;
  for (let i = 0, most = paths + MAX_NEW_KEYS; i < keys.length; i++) {
    path = path.to(keys[i]);
    if (paths > most) return undefined;
  }
  if (typeof path.shape === "object") return path.shape;
  if (path.shape !== "unfit") path.shape = path.shape === "seen" || atOnce ? learn(keys) : "seen";
  return typeof path.shape === "object" ? path.shape : undefined;
}

function learn(keys: ReadonlyArray<string>): Shape | "unfit" {
  const text = JSON.stringify(keys), length = encoder.encode(text).length;
  if (keys.length === 0 || length > MAX_SHAPE_BYTES || keys.includes("__proto__")) return "unfit";
  const words = wordsOf(encoder.encode(text + " ".repeat(-length & 3)));
  const hash = words.reduce((sum, word) => Math.imul(sum, 0x01000193) + word | 0, 0);
  return { keys, hash, words, payload: 0, number: 0 };
}

/**
 * Counts a record that was read by a loop, where V8 looks up the place of each key. A shape that is common gets a
 * function that names its keys, which is three times as fast. A page's Content-Security-Policy would report even the
 * attempt.
 */
export function countUse(shape: ReadShape): void {
  if (++shape.uses !== OFTEN || shape.hasFarIndex || IS_BROWSER) return;
  const keys = shape.keys.map((key) => JSON.stringify(key));
  const start = `const record = source.keep({ ${keys.map((key) => `${key}: undefined`)} });`;
  try {
    const body = `${start} ${keys.map((key) => `record[${key}] = source.value();`).join(" ")} return record;`;
    shape.read = new Function("source", body) as ReadShape["read"];
  } catch { /* The program forbids making code, and the loop goes on serving. */ }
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
  const hasFarIndex = keys.some((key) => isFarIndex(key, keys.length));
  const shape = { keys, words: wordsOf(json), hasFarIndex, uses: 0, read: undefined };
  if ((keysRead += keys.length + (length >> 6)) > MAX_REMEMBERED) {
    read.clear();
    keysRead = 0;
  }
  read.set(hash, shape);
  return shape;
}

/** True for a key that is an index far above the number of keys. */
export function isFarIndex(key: string, keyCount: number): boolean {
  return key.charCodeAt(0) <= 57 && Number(key) > 8 * keyCount + 16;
}
