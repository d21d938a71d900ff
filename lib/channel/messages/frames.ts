/**
 * What goes through the pipes between the host and a child process: frames, each followed by its attachments.
 *
 * ```text
 * attachment, by byte:  0 type │ 4 length │ 8 bytes
 * ```
 *
 * Each part starts at a multiple of 8.
 */
import { decode } from "../../codec/decode.ts";
import { encodeOwn, reclaim } from "../../codec/encode.ts";
import { align, copyOfBytes, Memory } from "../../codec/memory.ts";
import { attachmentsOf } from "../../codec/payload.ts";
import { NO_CLASSES } from "../../definition.ts";
import { Buffer } from "../../platform/bytes.ts";
import { isBuffer, isSharedBuffer } from "../../platform/realms.ts";
import { bytesFor, readFrame, writeFrame } from "./frame_bytes.ts";
import type { Frame } from "./letters.ts";

const ATTACHMENT_HEADER_BYTES = 8;
/** Shared memory is copied. It is only ever that of a `share`, which nothing writes to. */
const BUFFER = 0, TEXT = 1, SHARED = 2, LEFT_OUT = 3;
/** The kind of a frame whose payload is an object that says what it is. No report has it. */
const LETTER = -1;
const SLAB_BYTES = 64 * 1024;
/** The memory of one large frame, up to this size, is kept for the next. */
const SPARE_BYTES = 512 * 1024;

/** A child's file descriptors. The first is written to while the child's main thread blocks, and so has its own. */
export const Pipe = { Reports: 3, Requests: 4, Guard: 5 } as const;

interface Place {
  readonly memory: Memory;
  readonly start: number;
  readonly size: number;
}

/** Gives frames their memory. Each stays good for as long as it is kept, unless it is given back. */
class Slabs {
  #memory = Memory.allocate(0);
  #used = 0;
  #spare: Memory | undefined;

  giveBack({ buffer, length }: Uint8Array): void {
    if (length > SLAB_BYTES / 2 && buffer.byteLength <= SPARE_BYTES) this.#spare = new Memory(buffer);
  }

  cut(size: number): Place {
    if (size > SLAB_BYTES / 2) {
      const spare = this.#spare;
      this.#spare = undefined;
      return {
        memory: spare !== undefined && spare.bytes.length >= size ? spare : Memory.allocate(size),
        start: 0,
        size,
      };
    }
    if (this.#used + size > this.#memory.bytes.length) [this.#memory, this.#used] = [Memory.allocate(SLAB_BYTES), 0];
    return { memory: this.#memory, start: (this.#used += size) - size, size };
  }
}

/** Lays frames out for a pipe. */
export class FrameWriter {
  readonly #slabs = new Slabs();

  frame(frame: Frame): Uint8Array {
    const parts = frame.payload.attachments?.values.map(partOf) ?? [];
    let size = bytesFor(frame);
    for (const [, bytes] of parts) size += ATTACHMENT_HEADER_BYTES + align(bytes.length);
    const { memory, start } = this.#slabs.cut(size);
    writeFrame(memory, start, frame, size);
    let at = start + bytesFor(frame);
    for (const [type, bytes] of parts) {
      memory.words.set([type, bytes.length], at / 4);
      memory.bytes.set(bytes, at += ATTACHMENT_HEADER_BYTES);
      at += align(bytes.length);
    }
    return memory.bytes.subarray(start, start + size);
  }

  /** For a frame that the pipe has taken. */
  giveBack(frame: Uint8Array): void {
    this.#slabs.giveBack(frame);
  }

  letter(content: object): Uint8Array {
    const payload = encodeOwn(content),
      frame = this.frame({ kind: LETTER, first: 0, second: 0, third: 0, time: 0, payload });
    reclaim(payload);
    return frame;
  }
}

/** What a frame holds, if `FrameWriter.letter` made it. */
export function letterIn({ kind, payload }: Frame): unknown {
  return kind === LETTER ? decode(payload, NO_CLASSES) : undefined;
}

/** Puts frames together from the chunks of a pipe. */
export class FrameReader {
  /** The start of a size that a chunk has cut short. */
  #rest: Uint8Array | undefined;
  /** Where the frame that is being read goes, and how much of it is there. */
  #frame: Place | undefined;
  #filled = 0;
  readonly #slabs = new Slabs();

  read(chunk: Uint8Array, onFrame: (frame: Frame) => void): void {
    if (this.#rest !== undefined) chunk = Buffer.concat([this.#rest, chunk]);
    this.#rest = undefined;
    for (let at = 0; at < chunk.length;) {
      if (this.#frame === undefined && chunk.length - at < 4) {
        return void (this.#rest = copyOfBytes(chunk.subarray(at)));
      }
      const { memory, start, size } = this.#frame ??= this.#slabs.cut(sizeAt(chunk, at));
      const part = chunk.subarray(at, at + size - this.#filled);
      memory.bytes.set(part, start + this.#filled);
      at += part.length;
      if ((this.#filled += part.length) < size) return;
      [this.#frame, this.#filled] = [undefined, 0];
      onFrame(withAttachments(readFrame(memory, start), start + size));
    }
  }
}

function sizeAt(bytes: Uint8Array, at: number): number {
  return (bytes[at] | bytes[at + 1] << 8 | bytes[at + 2] << 16 | bytes[at + 3] << 24) >>> 0;
}

function partOf(value: unknown): readonly [type: number, bytes: Uint8Array] {
  if (isBuffer(value)) return [BUFFER, new Uint8Array(value)];
  if (isSharedBuffer(value)) return [SHARED, new Uint8Array(value)];
  // A task's values have been refused by now. What else there is can only be a detail of one of the host's errors.
  return typeof value === "string" ? [TEXT, Buffer.from(value, "utf16le")] : [LEFT_OUT, new Uint8Array()];
}

function valueOf(type: number, bytes: Uint8Array): unknown {
  if (type === BUFFER) return copyOfBytes(bytes).buffer;
  if (type === TEXT) return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("utf16le");
  if (type === LEFT_OUT) return undefined;
  const shared = new Uint8Array(new SharedArrayBuffer(bytes.length));
  shared.set(bytes);
  return shared.buffer;
}

function withAttachments(frame: Frame, end: number): Frame {
  const { payload } = frame, { words, bytes } = payload.memory;
  for (let at = align(payload.end); at < end;) {
    const type = words[at / 4], length = words[at / 4 + 1];
    at += ATTACHMENT_HEADER_BYTES;
    (payload.attachments ??= attachmentsOf([])).values.push(valueOf(type, bytes.subarray(at, at + length)));
    at += align(length);
  }
  return frame;
}
