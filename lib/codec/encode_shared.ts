/** Writes a `SharedArrayBuffer` or a `share`: in a task's input by number, and elsewhere in full. */
import { type Classes, NO_CLASSES } from "../definition.ts";
import { newSharedBuffer } from "../platform/shared_memory.ts";
import type { SharedValue } from "../shared.ts";
import { cannotLeave, type Encoder, refuseIfTooLarge } from "./encoder.ts";
import { Tag } from "./format.ts";
import { lineage } from "./classes.ts";
import type { Payload } from "./payload.ts";
import { Uncloneable, within } from "./refusal.ts";
import { nextId, type Reading, readings, type SharedContent, SharedInput } from "./shared_input.ts";

const collected = new FinalizationRegistry<SharedInput>((input) => input.markUnwanted());

/** Only for an input. */
export function writeSharedBuffer(encoder: Encoder, buffer: SharedArrayBuffer): void {
  if (encoder.leavesProcess) throw cannotLeave(buffer);
  let known = readings.get(buffer);
  if (known === undefined) {
    const input = new SharedInput({ id: nextId(), buffer });
    readings.set(buffer, known = [{ input, classes: NO_CLASSES, listed: [] }]);
  }
  encoder.share(known[0].input);
}

/** Reads the value the first time that it is in an input, and again for a task set that would write it otherwise. */
export function writeSharedValue(encoder: Encoder, shared: SharedValue<unknown>): void {
  if (shared.isDisposed) throw new Uncloneable("is a 'share' that has been disposed of");
  if (!encoder.isInput) {
    encoder.byte(Tag.SharedCopy);
    return writeContent(encoder, shared);
  }
  const { input, listed } = readings.get(shared)?.find(suits, encoder.classes) ?? read(encoder.sibling(), shared);
  if (encoder.leavesProcess) refuseIfBound(input.content);
  encoder.share(input);
  for (const prototype of listed) encoder.text(encoder.labelOf(prototype));
}

/** True if these classes would write the value as it was written. */
function suits(this: Classes, { classes, prototypes, listed }: Reading): boolean {
  return this === classes || (this.arePlain || !classes.arePlain) &&
      (prototypes ?? [...listed, ...this.codecs.keys()]).every((it) =>
        this.names.has(it) === classes.names.has(it) && this.codecs.get(it) === classes.codecs.get(it)
      );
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

function read(encoder: Encoder, shared: SharedValue<unknown>): Reading {
  const { classes } = encoder, met = encoder.prototypesMet = new Set<object>();
  writeContent(encoder, shared);
  const payload = encoder.end();
  if (payload.isLent) throw new Uncloneable("is a 'share' that uses 'transfer', though every thread gets a copy");
  const prototypes = [...new Set([...met].flatMap(lineage))], listed = prototypes.filter((it) => classes.names.has(it));
  const reading = { input: inputOf(payload, listed.map((it) => encoder.labelOf(it))), classes, prototypes, listed };
  const all = [...readings.get(shared) ?? [], reading];
  readings.set(shared, all);
  collected.register(shared, reading.input, shared);
  shared.onDispose(() => {
    readings.delete(shared);
    collected.unregister(shared);
    for (const { input } of all) input.markUnwanted();
  });
  return reading;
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
  const buffer = newSharedBuffer(bytes.length);
  new Uint8Array(buffer).set(bytes);
  return buffer;
}
