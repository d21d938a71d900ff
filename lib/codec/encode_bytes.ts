/** Writes buffers and their views: into the payload if they are short, else as attachments. */
import { trackingView } from "./built_in.ts";
import { type Encoder, refuseIfTooLarge } from "./encoder.ts";
import { Tag } from "./format.ts";
import { copyOfBytes } from "./memory.ts";
import { INLINE_LIMIT, Uncloneable } from "./payload.ts";

const SHORT_BYTES = 16 * 1024;

/** A long buffer that would not go through shared memory is copied once and then moved, instead of three times. */
function fitsPayload(encoder: Encoder, bytes: number): boolean {
  return bytes <= SHORT_BYTES || (!encoder.isStored && encoder.length + bytes <= INLINE_LIMIT - 1024);
}

/** Writes a reference to an attachment. */
export function writeAttachment(encoder: Encoder, number: number): void {
  encoder.byte(Tag.Attachment);
  encoder.size(number);
}

/** Writes an object that the port carries without copying it. */
export function writeShared(encoder: Encoder, value: object): void {
  writeAttachment(encoder, encoder.attach(value, "shared"));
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
  if (!fitsPayload(encoder, bytes.length) && !buffer.resizable) {
    return writeAttachment(encoder, encoder.attach(copyOfBytes(bytes).buffer, "moved"));
  }
  encoder.byte(Tag.ArrayBuffer);
  encoder.value(buffer.resizable ? buffer.maxByteLength : undefined);
  encoder.sized(bytes);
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
  if (encoder.isInput && buffer instanceof SharedArrayBuffer) {
    encoder.byte(Tag.SharedView);
    encoder.text(name);
    encoder.value(buffer);
    encoder.size(byteOffset);
    return encoder.size(byteLength);
  }
  const bytes = bytesOf(buffer, byteOffset, byteLength);
  const whole = buffer instanceof SharedArrayBuffer ? encoder.attach(buffer, "shared") : encoder.attachmentOf(buffer);
  if (whole === undefined && byteLength === buffer.byteLength) {
    encoder.byte(Tag.WholeView);
    encoder.text(name);
    return encoder.value(buffer);
  }
  const inline = whole === undefined && fitsPayload(encoder, byteLength);
  encoder.byte(inline ? Tag.View : Tag.AttachedView);
  encoder.text(name);
  if (inline) return encoder.sized(bytes);
  encoder.size(whole ?? encoder.attach(copyOfBytes(bytes).buffer, "moved"));
  encoder.size(whole === undefined ? 0 : byteOffset);
  encoder.size(byteLength);
}
