import { Tag } from "./format.ts";
import type { Memory } from "./memory.ts";
import type { Payload } from "./payload.ts";

/** Up to this length, a string is made faster from its characters than by a native call. */
const SHORT = 12;
/** Reads the format's primitives from a payload. A stored payload may be damaged, so it checks its bounds. */
export class Reader {
  readonly memory: Memory;
  readonly bytes: Uint8Array;
  readonly #end: number;
  #at: number;
  #uncounted: number;

  constructor(payload: Payload) {
    this.memory = payload.memory;
    this.bytes = payload.memory.bytes;
    this.#at = payload.start;
    this.#end = payload.end;
    this.#uncounted = payload.length;
  }

  get isAtEnd(): boolean {
    return this.#at === this.#end;
  }

  /** Passes over `length` bytes, and returns where they start. */
  skip(length: number): number {
    const at = this.#at;
    if (!((this.#at = at + length) <= this.#end)) throw new RangeError("The encoded value is cut short");
    return at;
  }

  byte(): number {
    return this.bytes[this.skip(1)];
  }

  peek(ahead: number): number {
    return this.bytes[this.#at + ahead];
  }

  size(): number {
    let byte = this.byte(), size = byte & 127;
    for (let scale = 128; byte > 127; scale *= 128) size += ((byte = this.byte()) & 127) * scale;
    return size;
  }

  /** A size that counts values. Each has a byte of its own, so damaged ones cannot ask for much memory in all. */
  count(): number {
    const count = this.size();
    if (!((this.#uncounted -= count) >= 0)) throw new RangeError("The encoded value is cut short");
    return count;
  }

  int32(): number {
    return this.memory.view.getInt32(this.skip(4), true);
  }

  float64(): number {
    return this.memory.view.getFloat64(this.skip(8), true);
  }

  /** Fills the start of an array for as long as numbers come, and returns how many did. */
  numbers(array: Array<unknown>): number {
    const { bytes, memory: { view } } = this, last = this.#end - 9;
    let i = 0, at = this.#at;
    while (i < array.length && at <= last && (bytes[at] === Tag.Float64 || bytes[at] === Tag.Int32)) {
      const isWhole = bytes[at] === Tag.Int32;
      array[i++] = isWhole ? view.getInt32(at + 1, true) : view.getFloat64(at + 1, true);
      at += isWhole ? 5 : 9;
    }
    this.#at = at;
    return i;
  }

  /** A size, then a copy of that many bytes. */
  raw(): Uint8Array<ArrayBuffer> {
    const length = this.size(), at = this.skip(length);
    return this.memory.slice(at, at + length);
  }

  /** Each string is made on its own. One that was cut from a longer one would keep all of that in memory. */
  text(tag: number = this.byte()): string {
    const length = this.size(), at = this.skip(length);
    if (tag === Tag.Ascii) return latin1(this.memory, at, length);
    if (tag === Tag.Utf16) return this.memory.text.toString("utf16le", at, at + length);
    if (tag === Tag.Utf8) return this.memory.text.toString("utf8", at, at + length);
    throw new RangeError(`The encoded value has tag ${tag} where text belongs`);
  }
}

/** A string with a character per byte. */
export function latin1(memory: Memory, at: number, length: number): string {
  if (length > SHORT) return memory.text.latin1Slice(at, at + length);
  const b = memory.bytes, text = String.fromCharCode;
  // One call with a fixed number of arguments is three times as fast as a loop.
  switch (length) {
    case 0:
      return "";
    case 1:
      return text(b[at]);
    case 2:
      return text(b[at], b[at + 1]);
    case 3:
      return text(b[at], b[at + 1], b[at + 2]);
    case 4:
      return text(b[at], b[at + 1], b[at + 2], b[at + 3]);
    case 5:
      return text(b[at], b[at + 1], b[at + 2], b[at + 3], b[at + 4]);
    case 6:
      return text(b[at], b[at + 1], b[at + 2], b[at + 3], b[at + 4], b[at + 5]);
    case 7:
      return text(b[at], b[at + 1], b[at + 2], b[at + 3], b[at + 4], b[at + 5], b[at + 6]);
    case 8:
      return text(b[at], b[at + 1], b[at + 2], b[at + 3], b[at + 4], b[at + 5], b[at + 6], b[at + 7]);
    default:
      return latin1(memory, at, 8) + latin1(memory, at + 8, length - 8);
  }
}
