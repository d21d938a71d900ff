/** Writes buffers and their views: into the payload if they are short, else as attachments. */
import { IS_BROWSER } from "../platform/process.ts";
import { isSharedBuffer } from "../platform/realms.ts";
import { trackingView } from "./built_in.ts";
import { type Encoder, refuseIfTooLarge } from "./encoder.ts";
import { Tag } from "./format.ts";
import { copyOfBytes } from "./memory.ts";
import { INLINE_LIMIT } from "./payload.ts";
import { Uncloneable } from "./refusal.ts";

const SHORT_BYTES = 16 * 1024;

/** A long buffer that would not go through shared memory is copied once and then moved, instead of three times. */
function fitsPayload(encoder: Encoder, bytes: number): boolean {
  return bytes <= SHORT_BYTES || (!encoder.isStored && !IS_BROWSER && encoder.length + bytes <= INLINE_LIMIT - 1024);
}

/** Writes an object that the port carries without copying it. */
export function writeShared(encoder: Encoder, value: object): void {
  encoder.attached(encoder.attach(value, "shared"));
}

function bytesOf(buffer: ArrayBufferLike, offset: number, length: number): Uint8Array {
  try {
    return new Uint8Array(buffer, offset, length);
  } catch {
    throw new Uncloneable("is detached: its buffer was transferred earlier");
  }
}

/** Writes a copy of a buffer. */
export function writeBuffer(encoder: Encoder, buffer: ArrayBuffer): void {
  const bytes = bytesOf(buffer, 0, buffer.byteLength);
  if (encoder.leavesProcess) refuseIfTooLarge(bytes.length);
  const start = encoder.length, { length } = bytes;
  const copy = fitsPayload(encoder, length) || buffer.resizable ? undefined : copyOfBytes(bytes).buffer;
  if (copy !== undefined) encoder.attached(encoder.attach(copy, "moved"));
  else {
    encoder.byte(Tag.ArrayBuffer);
    encoder.value(buffer.resizable ? buffer.maxByteLength : undefined);
    encoder.sized(bytes);
  }
  encoder.notePiece({ buffer, offset: 0, length, view: undefined, start, end: encoder.length, copy });
}

/** True if a view of a resizable buffer was made with no length, which only resizing a copy shows. */
function followsLength(view: ArrayBufferView): boolean {
  const cloneOf = (view: ArrayBufferView): ArrayBufferView | undefined => {
    try {
      return structuredClone(view);
    } catch {
      return undefined;
    }
  };
  const copy = cloneOf(view), buffer = copy?.buffer as ArrayBuffer;
  if (copy === undefined) {
    throw new Uncloneable(
      "is out of the bounds of its buffer, which has shrunk or was transferred; make the view anew",
    );
  }
  const isEmpty = copy.byteLength === 0;
  buffer.resize(isEmpty ? buffer.maxByteLength : copy.byteOffset);
  return isEmpty ? copy.byteLength > 0 : cloneOf(copy) !== undefined;
}

/** Writes a view of the class `name`. Only the viewed bytes are copied. */
export function writeView(encoder: Encoder, name: string, view: ArrayBufferView): void {
  const { buffer } = view;
  // Nothing shows whether a view follows a shared buffer's growth, but the port keeps that.
  if ((buffer as SharedArrayBuffer).growable) return writeShared(encoder, view);
  if ((buffer as ArrayBuffer).resizable && followsLength(view)) return encoder.coded(trackingView, view);
  const { byteOffset, byteLength } = view;
  if (encoder.isInput && isSharedBuffer(buffer)) {
    encoder.byte(Tag.SharedView);
    encoder.text(name);
    encoder.value(buffer);
    encoder.size(byteOffset);
    return encoder.size(byteLength);
  }
  const bytes = bytesOf(buffer, byteOffset, byteLength);
  const whole = isSharedBuffer(buffer) ? encoder.attach(buffer, "shared") : encoder.attachmentOf(buffer);
  if (whole !== undefined) return encoder.attached(whole, name, byteOffset, byteLength);
  if (byteLength === buffer.byteLength) {
    encoder.byte(Tag.WholeView);
    encoder.text(name);
    return encoder.value(buffer);
  }
  const start = encoder.length, copy = fitsPayload(encoder, byteLength) ? undefined : copyOfBytes(bytes).buffer;
  if (copy !== undefined) encoder.attached(encoder.attach(copy, "moved"), name, 0, byteLength);
  else {
    encoder.byte(Tag.View);
    encoder.text(name);
    encoder.sized(bytes);
  }
  const end = encoder.length;
  encoder.notePiece({
    buffer: buffer as ArrayBuffer,
    offset: byteOffset,
    length: byteLength,
    view: name,
    start,
    end,
    copy,
  });
}
