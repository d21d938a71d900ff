import { Buffer, HAS_NATIVE_BUFFER } from "../platform/bytes.ts";
import { rawBytesOf } from "../platform/raw_text.ts";
import { MAX_BYTES, Tag } from "./format.ts";
import { align, Memory } from "./memory.ts";
import { type Attachments, INLINE_LIMIT, Payload } from "./payload.ts";
import { Uncloneable } from "./refusal.ts";
import { Spares } from "./spares.ts";

/**
 * Payloads are cut from slabs, since a buffer each would cost more than the task. A payload keeps its
 * whole slab alive, so one that lives long is taken out: see `keep`.
 */
export const SLAB_BYTES = 32 * 1024;
/** Up to this length a loop writes a string faster than a native call. A stored string has the lower limit. */
const SHORT_TEXT = 100, SHORT_STORED_TEXT = 32;

/** From this length on, a native call copies text that is not ASCII faster than a loop. */
const LONG_TEXT = 3000;
/** Trying text as ASCII is slow if it is far from that, which its start will show. */
const NOT_ASCII = /[^\0-\x7f]/, SAMPLE_LENGTH = 256;
/** The engine answers this at once for a string that it holds in a byte per character. */
export const WIDE = /[^\0-\xff]/;
/** The characters of a list of strings that is written as one: in all, and for each on average. */
const MOST_JOINED = 2 ** 24, LONGEST_JOINED = 150;
/** Runs of bytes from this length on start at a multiple of 8, where shared memory is read five times as fast. */
const ALIGNED_BYTES = 256;

/** From this length on, a list of numbers or of strings has a faster way. */
export const MANY = 64;

const { charCodeAt } = String.prototype;
const utf8 = new TextEncoder();
/** Slabs, and blocks that have held one large payload. */
const slabs = new Spares(), blocks = new Spares();

/** Appends the format's primitives to the payload being built. */
export class Writer {
  /** True for a value that is stored. Its size counts for more than speed, and its bytes must be as they always were. */
  readonly isStored: boolean = false;
  #memory = Memory.allocate(SLAB_BYTES);
  /** The slab, and how much of it is taken, while a payload that has outgrown it is written. */
  #slab: { readonly memory: Memory; readonly used: number } | undefined;
  #bytes = this.#memory.bytes;
  #start = 0;
  #at = 0;

  /** Ends the payload, and starts the next. */
  finish(attachments: Attachments | undefined): Payload {
    const payload = new Payload(this.#memory, this.#start, this.#at, attachments);
    this.#start = this.#at = align(this.#at);
    if (this.#slab !== undefined) this.#returnToSlab();
    return payload;
  }

  /** Reuses the memory of the latest payload, which nothing may read afterwards. False for any other. */
  reclaim({ memory, start, end }: Payload): boolean {
    const isLatest = memory === this.#memory && align(end) === this.#at;
    if (isLatest) this.#start = this.#at = start;
    return isLatest;
  }

  /** The same for any payload that is done with. It is left empty, so that its memory cannot be given back twice. */
  recycle(payload: Payload): void {
    const { memory } = payload;
    if (memory.isForked) return;
    const spares = memory.bytes.length > SLAB_BYTES ? blocks : slabs;
    if (!this.reclaim(payload)) spares.giveBack(memory, align(payload.length));
    payload.end = payload.start;
  }

  /** The bytes of the payload so far. */
  get length(): number {
    return this.#at - this.#start;
  }

  /** Takes back all but so many of them. */
  protected truncate(length: number): void {
    this.#at = this.#start + length;
  }

  /** Those bytes, until the next write. */
  protected get written(): Uint8Array {
    return this.#bytes.subarray(this.#start, this.#at);
  }

  byte(value: number): void {
    this.#reserve(1);
    this.#bytes[this.#at++] = value;
  }

  size(value: number): void {
    this.#reserve(8);
    for (; value > 127; value = Math.floor(value / 128)) this.#bytes[this.#at++] = value & 127 | 128;
    this.#bytes[this.#at++] = value;
  }

  raw(bytes: Uint8Array): void {
    this.#reserve(bytes.length);
    this.#bytes.set(bytes, this.#at);
    this.#at += bytes.length;
  }

  /** Starts the payload with the bytes of another. */
  copy({ memory, start, end, length }: Payload): void {
    this.#reserve(align(length));
    memory.copy(start, end, this.#memory, this.#at);
    this.#at += length;
  }

  /** A size, then the bytes. */
  sized(bytes: Uint8Array): void {
    this.size(bytes.length);
    if (bytes.length >= ALIGNED_BYTES) this.#padSize(8);
    this.raw(bytes);
  }

  /** A byte per character. */
  latin1(text: string): void {
    this.#reserve(text.length);
    for (let i = 0; i < text.length; i++) this.#bytes[this.#at++] = text.charCodeAt(i);
  }

  int32(value: number): void {
    this.#reserve(4);
    this.#memory.view.setInt32(this.#at, value, true);
    this.#at += 4;
  }

  /** A size in bytes, then the words. */
  words(words: Int32Array): void {
    this.size(4 * words.length);
    this.#reserve(4 * words.length);
    const { view } = this.#memory, at = this.#at;
    for (let i = 0; i < words.length; i++) view.setInt32(at + 4 * i, words[i], true);
    this.#at = at + 4 * words.length;
  }

  number(value: number): void {
    this.#reserve(9);
    const at = this.#at;
    if ((value | 0) === value && (value !== 0 || 1 / value > 0)) {
      this.#bytes[at] = Tag.Int32;
      this.#memory.view.setInt32(at + 1, value, true);
      this.#at = at + 5;
    } else {
      this.#bytes[at] = Tag.Float64;
      this.#memory.view.setFloat64(at + 1, value, true);
      this.#at = at + 9;
    }
  }

  /** Writes the start of an array for as long as numbers come, and returns how many did. This loop boxes none of them. */
  numbers(array: ReadonlyArray<unknown>, length: number): number {
    let i = 0;
    for (; i < length; i++) {
      const value = array[i];
      if (typeof value !== "number") break;
      this.number(value);
    }
    return i;
  }

  text(value: string): void {
    // V8 has many kinds of string, and looks up a property of one each time unless it knows that it has a string.
    const length = `${value}`.length;
    const { isStored } = this, highest = isStored ? 127 : 255;
    if (length > (isStored ? SHORT_STORED_TEXT : SHORT_TEXT)) return this.#longText(value);
    this.#reserve(length + 2);
    const bytes = this.#bytes, at = this.#at;
    for (let i = 0; i < length; i++) {
      const code = charCodeAt.call(value, i);
      if (code > highest) return isStored ? this.#longText(value) : this.#utf16(value);
      bytes[at + 2 + i] = code;
    }
    bytes[at] = Tag.Ascii;
    bytes[at + 1] = length;
    this.#at = at + 2 + length;
  }

  /** Writes a tag and many strings, which the engine reads and writes as JSON faster than a loop. False for any other list. */
  texts(tag: number, array: ReadonlyArray<unknown>): boolean {
    if (array.length < MANY || this.isStored) return false;
    const texts: Array<string> = [];
    let room = Math.min(MOST_JOINED, array.length * LONGEST_JOINED);
    for (let i = 0; i < array.length; i++) {
      const text = array[i];
      if (typeof text !== "string" || (room -= text.length) < 0) return false;
      texts.push(text);
    }
    this.byte(tag);
    this.text(JSON.stringify(texts));
    return true;
  }

  /** Text that is not ASCII is copied as the engine holds it, many times faster than as UTF-8, unless it is stored. */
  #longText(value: string): void {
    const { length } = value;
    if (this.isStored) {
      if (!value.isWellFormed()) return this.#utf16(value);
      return void this.#utf8(value, length * 3 < SLAB_BYTES / 4 ? length * 3 : Buffer.byteLength(value));
    }
    if (HAS_NATIVE_BUFFER) return this.#native(value, WIDE.test(value));
    const mayBeAscii = !WIDE.test(value) && (length < LONG_TEXT || !NOT_ASCII.test(value.slice(0, SAMPLE_LENGTH)));
    if (mayBeAscii && this.#utf8(value, length)) return;
    const bytes = length < LONG_TEXT ? undefined : rawBytesOf(value);
    if (bytes === undefined) return this.#utf16(value);
    this.byte(bytes.length === length ? Tag.Ascii : Tag.Utf16);
    this.sized(bytes);
  }

  #native(value: string, isWide: boolean): void {
    const bytes = isWide ? 2 * value.length : value.length;
    this.byte(isWide ? Tag.Utf16 : Tag.Ascii);
    this.size(bytes);
    this.#padSize(8);
    this.#reserve(bytes);
    this.#at += this.#memory.text.write!(value, this.#at, bytes, isWide ? "utf16le" : "latin1");
  }

  /** False, with nothing written, if it takes more than `room` bytes. */
  #utf8(value: string, room: number): boolean {
    // The size is known only afterwards, so it is padded to five bytes.
    this.#reserve(6 + room);
    const bytes = this.#bytes, at = this.#at;
    const { read, written } = utf8.encodeInto(value, bytes.subarray(at + 6, at + 6 + room));
    if (read < value.length) return false;
    bytes[at] = written === value.length ? Tag.Ascii : Tag.Utf8;
    for (let i = 0; i < 5; i++) bytes[at + 1 + i] = (written >>> 7 * i) & 127 | (i < 4 ? 128 : 0);
    this.#at = at + 6 + written;
    return true;
  }

  #utf16(value: string): void {
    const length = `${value}`.length;
    this.byte(Tag.Utf16);
    this.size(2 * length);
    this.#padSize(2); // Neighbours can then be read together.
    this.#reserve(2 * length);
    // Deno's `Buffer` takes six times as long.
    const { view } = this.#memory, at = this.#at;
    for (let i = 0; i < length; i++) view.setUint16(at + 2 * i, charCodeAt.call(value, i), true);
    this.#at = at + 2 * length;
  }

  /** Has what follows a size start at a multiple of `bytes`. A size may end in any number of zeros. */
  #padSize(bytes: 2 | 8): void {
    if (this.isStored) return;
    this.#reserve(bytes);
    for (; this.#at & bytes - 1; this.#bytes[this.#at++] = 0) this.#bytes[this.#at - 1] |= 128;
  }

  #reserve(size: number): void {
    if (this.#at + size <= this.#bytes.length) return;
    const used = this.#at - this.#start;
    if (used + size > MAX_BYTES) throw new Uncloneable("passes the limit of 2 GiB for one value; send it in parts");
    const needed = Math.min(used * 2 + size + 64, MAX_BYTES);
    const slab = { memory: this.#memory, used: this.#start };
    if (needed <= SLAB_BYTES) {
      this.#moveTo(slabs.take() ?? Memory.allocate(SLAB_BYTES));
      return slabs.lend(slab.memory, slab.used);
    }
    this.#slab ??= slab;
    const spare = needed <= 2 * INLINE_LIMIT ? blocks.take() : undefined;
    this.#moveTo(spare !== undefined && spare.bytes.length >= used + size ? spare : Memory.allocate(needed));
  }

  #moveTo(memory: Memory): void {
    this.#memory.copy(this.#start, this.#at, memory, 0);
    this.#at -= this.#start;
    this.#start = 0;
    this.#memory = memory;
    this.#bytes = memory.bytes;
  }

  #returnToSlab(): void {
    const { memory, used } = this.#slab!;
    if (this.#at <= INLINE_LIMIT) blocks.lend(this.#memory, this.#at);
    this.#slab = undefined;
    this.#memory = memory;
    this.#bytes = memory.bytes;
    this.#start = this.#at = used;
  }
}
