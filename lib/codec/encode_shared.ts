/** Writes a `SharedArrayBuffer` or a `share`: in a task's input by number, and elsewhere in full. */
import type { SharedValue } from "../shared.ts";
import { cannotLeave, type Encoder, refuseIfTooLarge, within } from "./encoder.ts";
import { Tag } from "./format.ts";
import { type Payload, Uncloneable } from "./payload.ts";
import { type Known, known, nextId, type SharedContent, SharedInput } from "./shared_input.ts";

const NONE: ReadonlySet<object> = new Set();
const collected = new FinalizationRegistry<SharedInput>((input) => input.markUnwanted());

/** Only for an input. */
export function writeSharedBuffer(encoder: Encoder, buffer: SharedArrayBuffer): void {
  if (encoder.leavesProcess) throw cannotLeave(buffer);
  let entry = known.get(buffer);
  if (entry === undefined) {
    known.set(buffer, entry = { input: new SharedInput({ id: nextId(), buffer }), classes: NONE });
  }
  encoder.share(entry.input);
}

/** Reads the value the first time that it is in an input. */
export function writeSharedValue(encoder: Encoder, shared: SharedValue<unknown>): void {
  if (shared.isDisposed) throw new Uncloneable("is a 'share' that has been disposed of");
  if (!encoder.isInput) {
    encoder.byte(Tag.SharedCopy);
    return writeContent(encoder, shared);
  }
  const { input, classes } = known.get(shared) ?? read(encoder.sibling(), shared);
  for (const prototype of classes) {
    if (encoder.classes.names.has(prototype)) continue;
    throw new Uncloneable(
      `holds an instance of ${prototype.constructor.name}; list the class in this task set's 'classes' too`,
    );
  }
  if (encoder.leavesProcess) refuseIfBound(input.content);
  encoder.share(input);
  for (const prototype of classes) encoder.text(encoder.labelOf(prototype));
}

/** A `share` is read once, for any kind of pool. */
function refuseIfBound({ buffer, encoded }: SharedContent): void {
  let bytes = buffer.byteLength;
  for (const [i, value] of encoded!.values.entries()) {
    if (typeof value === "string") bytes += 2 * value.length;
    else if (encoded!.isCopied[i]) bytes += (value as SharedArrayBuffer).byteLength;
    else throw cannotLeave(value as object);
  }
  refuseIfTooLarge(bytes);
}

function writeContent(encoder: Encoder, shared: SharedValue<unknown>): void {
  try {
    encoder.value(shared.value);
  } catch (error) {
    throw within(".value", error);
  }
}

function read(encoder: Encoder, shared: SharedValue<unknown>): Known {
  const classes = encoder.recordClasses();
  writeContent(encoder, shared);
  const payload = encoder.end();
  if (payload.isLent) throw new Uncloneable("is a 'share' that uses 'transfer', though every thread gets a copy");
  const entry = { input: inputOf(payload, [...classes].map((it) => encoder.labelOf(it))), classes };
  known.set(shared, entry);
  collected.register(shared, entry.input, shared);
  shared.onDispose(() => {
    known.delete(shared);
    collected.unregister(shared);
    entry.input.markUnwanted();
  });
  return entry;
}

function inputOf({ memory, start, end, attachments }: Payload, classes: Array<string>): SharedInput {
  const copied = new Set<unknown>(attachments?.moved), attached = attachments?.values ?? [];
  const isCopied = attached.map((value) => copied.has(value));
  const values = attached.map((value, i) => isCopied[i] ? inSharedMemory(new Uint8Array(value as ArrayBuffer)) : value);
  return new SharedInput({
    id: nextId(),
    buffer: inSharedMemory(memory.bytes.subarray(start, end)),
    encoded: { values, isCopied, classes },
  });
}

function inSharedMemory(bytes: Uint8Array): SharedArrayBuffer {
  const buffer = new SharedArrayBuffer(bytes.length);
  new Uint8Array(buffer).set(bytes);
  return buffer;
}
