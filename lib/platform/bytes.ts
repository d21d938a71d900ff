/** What `Buffer` does faster than the language, and the same for a browser, which has none. */
import type { Buffer as NodeBuffer } from "node:buffer";
import { builtIn, IS_BROWSER } from "./process.ts";

/** Absent in a browser. */
export const Buffer: typeof NodeBuffer = builtIn("node:buffer").Buffer;

/** True where `Buffer` writes text at the speed of a copy, and can allocate without filling. Deno's does neither. */
export const HAS_NATIVE_BUFFER: boolean = !("Deno" in globalThis) && !IS_BROWSER;

/** The part of `Buffer` that reads and writes a block of memory. */
export interface TextView {
  /** `toString` ends in this method, and doubles its time for a short string. */
  latin1Slice(start: number, end: number): string;
  toString(encoding: "utf8" | "utf16le", start: number, end: number): string;
  copy(target: Uint8Array, at: number, start: number, end: number): unknown;
  /** Absent in a browser. */
  write?(text: string, at: number, bytes: number, encoding: "latin1" | "utf16le"): number;
}

/** A call takes only so many arguments. */
const MOST_CODES = 8192;
/** From this length on, it pays to try whether text is ASCII, which is decoded faster. */
const LONG_TEXT = 200;

/** A browser's decoders read Latin-1 as Windows-1252, replace lone surrogates, and refuse shared memory. */
class BrowserTextView implements TextView {
  static #utf8: TextDecoder | undefined;
  readonly #bytes: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
  }

  latin1Slice(start: number, end: number): string {
    const text = end - start < LONG_TEXT ? "" : this.toString("utf8", start, end);
    return text.length === end - start && !text.includes("\ufffd") ? text : fromCodes(this.#bytes.subarray(start, end));
  }

  toString(encoding: "utf8" | "utf16le", start: number, end: number): string {
    const copy = this.#bytes.slice(start, end);
    if (encoding === "utf16le") return fromCodes(new Uint16Array(copy.buffer));
    return (BrowserTextView.#utf8 ??= new TextDecoder("utf-8", { ignoreBOM: true })).decode(copy);
  }

  copy(target: Uint8Array, at: number, start: number, end: number): void {
    target.set(this.#bytes.subarray(start, end), at);
  }
}

function fromCodes(codes: Uint8Array | Uint16Array): string {
  if (codes.length <= MOST_CODES) return Reflect.apply(String.fromCharCode, undefined, codes);
  let text = "";
  for (let at = 0; at < codes.length; at += MOST_CODES) text += fromCodes(codes.subarray(at, at + MOST_CODES));
  return text;
}

/** For bytes that cover their whole buffer. */
export function textViewOf(bytes: Uint8Array): TextView {
  return IS_BROWSER ? new BrowserTextView(bytes) : Buffer.from(bytes.buffer) as unknown as TextView;
}

/** Bytes in a buffer of their own, which may hold anything. It needs a native `Buffer`. */
export function unfilledBytes(length: number): Uint8Array<ArrayBuffer> {
  return new Uint8Array(Buffer.allocUnsafeSlow(length).buffer);
}

/** For bytes of one length. */
export function areEqual(a: Uint8Array, b: Uint8Array): boolean {
  return IS_BROWSER ? a.every((byte, i) => byte === b[i]) : Buffer.compare(a, b) === 0;
}
