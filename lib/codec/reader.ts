import { Tag } from "./format.ts";
import type { Memory } from "./memory.ts";
import type { Payload } from "./payload.ts";

/** Up to this length, a string is made faster from its characters than by a native call. */
const SHORT = 12;
/**
 * In a payload that is longer than a passage, strings of up to a quarter of one are cut from it, which is three times as
 * fast as making each. V8 has such a string refer to its passage, so that is small.
 */
const PASSAGE_BYTES = 640;

/** Some of a payload's bytes, as a string. */
interface Passage {
  readonly text: string;
  readonly start: number;
  readonly end: number;
}

const NO_PASSAGE: Passage = { text: "", start: 0, end: -1 };
const { substring } = String.prototype;

/** Reads the format's primitives from a payload. A stored payload may be damaged, so it checks its bounds. */
export class Reader {
  readonly memory: Memory;
  readonly bytes: Uint8Array;
  readonly #end: number;
  #at: number;
  #uncounted: number;
  readonly #isLong: boolean;
  #narrow: Passage = NO_PASSAGE;
  #wide: Passage = NO_PASSAGE;

  constructor(payload: Payload) {
    this.memory = payload.memory;
    this.bytes = payload.memory.bytes;
    this.#at = payload.start;
    this.#end = payload.end;
    this.#uncounted = payload.length;
    this.#isLong = payload.length > PASSAGE_BYTES;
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

  peek(): number {
    return this.bytes[this.#at];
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
    return this.bytes.slice(at, at + length);
  }

  text(tag: number = this.byte()): string {
    const length = this.size();
    return this.#textAt(tag, this.skip(length), length);
  }

  /** Reads what follows the `Texts` tag. */
  texts(): Array<string> {
    const lengths = new Int32Array(this.count());
    for (let i = 0; i < lengths.length; i++) lengths[i] = this.size();
    const tag = this.byte(), width = tag === Tag.Utf16 ? 2 : 1, bytes = this.size(), texts = new Array(lengths.length);
    for (let i = 0, at = this.skip(bytes), end = at + bytes; i < lengths.length; at += width * lengths[i++]) {
      if (lengths[i] < 0 || at + width * lengths[i] > end) throw new RangeError("The encoded value is cut short");
      texts[i] = this.#textAt(tag, at, width * lengths[i]);
    }
    return texts;
  }

  #textAt(tag: number, at: number, length: number): string {
    const isCut = this.#isLong && length <= PASSAGE_BYTES / 4;
    if (tag === Tag.Ascii) return isCut ? this.#cutNarrow(at, length) : latin1(this.memory, at, length);
    if (tag === Tag.Utf16) {
      return isCut && !((at | length) & 1) ? this.#cutWide(at, length) : this.#slice("utf16le", at, length);
    }
    if (tag === Tag.Utf8) return this.#slice("utf8", at, length);
    throw new RangeError(`The encoded value has tag ${tag} where text belongs`);
  }

  #cutNarrow(at: number, length: number): string {
    if (at + length > this.#narrow.end) {
      const end = Math.min(at + PASSAGE_BYTES, this.#end);
      this.#narrow = { text: latin1(this.memory, at, end - at), start: at, end };
    }
    const { text, start } = this.#narrow;
    return substring.call(text, at - start, at - start + length);
  }

  #cutWide(at: number, length: number): string {
    if (at + length > this.#wide.end) {
      const end = Math.min(at + PASSAGE_BYTES, this.#end);
      this.#wide = { text: this.#slice("utf16le", at, end - at & ~1), start: at, end };
    }
    const { text, start } = this.#wide;
    return substring.call(text, at - start >> 1, at - start + length >> 1);
  }

  #slice(encoding: "utf8" | "utf16le", at: number, length: number): string {
    return this.memory.text.toString(encoding, at, at + length);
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
