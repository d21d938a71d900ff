import { Buffer } from "node:buffer";
import { MAX_BYTES, Tag } from "./format.ts";
import { align, Memory } from "./memory.ts";
import { type Attachments, Payload, Uncloneable } from "./payload.ts";

/**
 * Payloads are cut from slabs, since a buffer each would cost more than the task. A payload keeps its
 * whole slab alive, so one that lives long is taken out: see `keep`.
 */
export const SLAB_BYTES = 32 * 1024;
/** Below this length a loop writes a string faster than a native call. */
const SHORT_TEXT = 32;

/** From this length on, text that is not ASCII is copied as the engine holds it, many times faster than as UTF-8. */
const LONG_TEXT = 256;
/** The engine answers this at once for a string that it holds in a byte per character. */
const WIDE = /[^\0-\xff]/;

const utf8 = new TextEncoder();

/** Appends the format's primitives to the payload being built. */
export class Writer {
  /** True for a value that is stored, where size counts for more than speed. */
  protected readonly isCompact: boolean = false;
  #memory = Memory.allocate(SLAB_BYTES);
  #bytes = this.#memory.bytes;
  #start = 0;
  #at = 0;

  /** Ends the payload, and starts the next. */
  finish(attachments: Attachments | undefined): Payload {
    const payload = new Payload(this.#memory, this.#start, this.#at, attachments);
    this.#start = this.#at = align(this.#at);
    if (this.#bytes.length > SLAB_BYTES) this.#moveTo(SLAB_BYTES);
    return payload;
  }

  /** Reuses the memory of the latest payload, which nothing may read afterwards. */
  reclaim(payload: Payload): void {
    if (payload.memory === this.#memory && align(payload.end) === this.#at) this.#start = this.#at = payload.start;
  }

  /** The bytes of the payload so far. */
  protected get length(): number {
    return this.#at - this.#start;
  }

  /** Takes back all but so many of them. */
  protected truncate(length: number): void {
    this.#at = this.#start + length;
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

  text(value: string): void {
    const length = value.length;
    if (length > SHORT_TEXT) return this.#longText(value);
    this.#reserve(length + 2);
    const bytes = this.#bytes, at = this.#at;
    for (let i = 0; i < length; i++) {
      const code = value.charCodeAt(i);
      if (code > 127) return this.#longText(value);
      bytes[at + 2 + i] = code;
    }
    bytes[at] = Tag.Ascii;
    bytes[at + 1] = length;
    this.#at = at + 2 + length;
  }

  #longText(value: string): void {
    const { length } = value;
    if (length >= LONG_TEXT && !this.isCompact) {
      if (WIDE.test(value) || !this.#utf8(value, length)) this.#utf16(value);
    } else if (!value.isWellFormed()) this.#utf16(value);
    else this.#utf8(value, length * 3 < SLAB_BYTES / 4 ? length * 3 : Buffer.byteLength(value));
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
    this.byte(Tag.Utf16);
    this.size(value.length * 2);
    this.#reserve(value.length * 2);
    // Deno's `Buffer` takes six times as long.
    const { view } = this.#memory, at = this.#at;
    for (let i = 0; i < value.length; i++) view.setUint16(at + 2 * i, value.charCodeAt(i), true);
    this.#at = at + 2 * value.length;
  }

  #reserve(size: number): void {
    if (this.#at + size <= this.#bytes.length) return;
    const used = this.#at - this.#start;
    if (used + size > MAX_BYTES) throw new Uncloneable("passes the limit of 2 GiB for one value; send it in parts");
    this.#moveTo(Math.min(Math.max(SLAB_BYTES, used * 2 + size + 64), MAX_BYTES));
  }

  #moveTo(size: number): void {
    const memory = Memory.allocate(size);
    this.#memory.copy(this.#start, this.#at, memory, 0);
    this.#at -= this.#start;
    this.#start = 0;
    this.#memory = memory;
    this.#bytes = memory.bytes;
  }
}
