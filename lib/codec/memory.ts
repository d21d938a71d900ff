import { HAS_NATIVE_BUFFER, type TextView, textViewOf, unfilledBytes } from "../platform/bytes.ts";
import { isSharedBuffer } from "../platform/realms.ts";

/** Below this many bytes a loop beats the call, and the view, that `set` needs. */
const SHORT_COPY = 384;
/** From this many bytes on, `Buffer` does the copying. Under Node, it is three times as fast on shared memory. */
const LONG_COPY = 16 * 1024;

/** A block of private or shared memory, with the views that the channel reads it through. */
export class Memory {
  readonly bytes: Uint8Array;
  readonly words: Int32Array;
  readonly view: DataView;
  readonly isShared: boolean;
  #text: TextView | undefined;
  #isForked = false;

  constructor(buffer: ArrayBufferLike) {
    this.bytes = new Uint8Array(buffer);
    this.words = new Int32Array(buffer, 0, Math.floor(buffer.byteLength / 4));
    this.view = new DataView(buffer);
    this.isShared = isSharedBuffer(buffer);
  }

  /** Private memory of at least `size` bytes. */
  static allocate(size: number): Memory {
    return new Memory(new ArrayBuffer(align(size)));
  }

  /** True if several holders may read one payload in it, so that none of them can give it up. */
  get isForked(): boolean {
    return this.#isForked;
  }

  markForked(): void {
    this.#isForked = true;
  }

  /** The view that makes strings, which `TextDecoder` does several times more slowly. */
  get text(): TextView {
    return this.#text ??= textViewOf(this.bytes);
  }

  /** Copies whole words: both offsets must be aligned, and the target long enough for the last word. */
  copy(start: number, end: number, target: Memory, at: number): void {
    const from = this.words, to = target.words, last = (end + 3) >> 2;
    if (end - start >= LONG_COPY) return void this.text.copy(target.bytes, at, start, end);
    if (end - start > SHORT_COPY || end > 2 ** 30 || last > from.length) {
      return target.bytes.set(this.bytes.subarray(start, end), at);
    }
    for (let i = start >> 2, j = at >> 2; i < last; i++, j++) to[j] = from[i];
  }

  /** A copy in a buffer of its own. A long one is not filled with zeros first. */
  slice(start: number, end: number): Uint8Array<ArrayBuffer> {
    if (end - start < LONG_COPY) return this.bytes.slice(start, end);
    if (!HAS_NATIVE_BUFFER) return copyOfBytes(this.bytes.subarray(start, end));
    const copy = unfilledBytes(end - start);
    this.text.copy(copy, 0, start, end);
    return copy;
  }
}

/** A copy in a buffer of its own. Unlike `slice`, this does not fill that with zeros first. */
export function copyOfBytes(bytes: Uint8Array): Uint8Array<ArrayBuffer> {
  return new Uint8Array(bytes);
}

/** Rounds a byte count up to a multiple of 8. */
export function align(size: number): number {
  return size + (-size & 7);
}
