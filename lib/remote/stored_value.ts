/** Values as JSON, in the encoding that they have between threads. */
import { decode } from "../codec/decode.ts";
import "../codec/config_error.ts";
import "../codec/effect_values.ts";
import { encodeInstance } from "../codec/encode_instance.ts";
import { cannotLeave, Encoder } from "../codec/encoder.ts";
import { Payload } from "../codec/payload.ts";
import { Uncloneable, within } from "../codec/refusal.ts";
import { type Classes, transfers, type TypeCodec } from "../definition.ts";
import { Buffer } from "../platform/bytes.ts";
import { isOfEffect } from "../platform/effect/effect_ids.ts";
import { isMovableObject } from "../platform/realms.ts";
import { SharedValue } from "../shared.ts";

/** A value that can be kept outside the process. */
export interface StoredValue {
  /** The encoded value, in base64. */
  readonly bytes: string;
  /** The long byte arrays that `bytes` refers to by number, in base64. */
  readonly buffers?: ReadonlyArray<string>;
  /** The first version of the format that can hold it, unless that is 1. */
  readonly version?: 2 | 4;
}

/** Keeps bytes elsewhere, and gives the text that stands for them. Undefined leaves them to base64. */
export type KeepBytes = (bytes: ArrayBuffer) => string | undefined;

/** Gives the bytes for a text from {@linkcode KeepBytes}, and undefined for any other. */
export type FindBytes = (text: string) => ArrayBuffer | undefined;

/** How to store values. */
export interface StoreOptions {
  /** Stores a `Redacted` in the clear. Otherwise it is refused, or blanked in what was thrown. Default: false. */
  readonly storeRedacted?: boolean;
  /** Default: all bytes go into base64. */
  readonly keep?: KeepBytes;
}

/** Refuses what only a port can carry, during the walk, so that the error has the path to it. */
class StoringEncoder extends Encoder {
  /** The first version of the format that has all that was written. */
  version: StoredValue["version"];
  storeRedacted = false;
  override readonly isStored: boolean = true;

  constructor() {
    super((encoder, value) => {
      if (value instanceof SharedValue) this.version ??= 2;
      if (isMovableObject(value)) throw cannotLeave(value);
      encodeInstance(encoder, value);
    });
  }

  override value(value: unknown): void {
    if (typeof value === "object" && value !== null && transfers.marks?.has(value)) {
      throw new Uncloneable("uses 'transfer', which cannot leave the process; let it be copied");
    }
    if (this.storeRedacted || !isOfEffect("Redacted", value)) return super.value(value);
    if (this.isLenient) return super.value("<redacted>");
    throw new Uncloneable(
      "is Redacted, and would be stored in the clear; read the secret from Config where it is needed, or set 'storeRedacted'",
    );
  }

  override labelOf(prototype: object): string {
    const name = this.classes.names.get(prototype)!;
    if (this.classes.prototypes.has(name)) return name;
    const remedy = "a class is stored by name; rename one, or have the minifier keep names";
    throw new Uncloneable(`is of one of two classes named ${JSON.stringify(name)}, and ${remedy}`);
  }

  override coded(codec: TypeCodec, value: object): void {
    super.coded(codec, value);
    this.version ??= 2;
  }

  override newTag(tag: number): void {
    super.newTag(tag);
    this.version = 4;
  }

  override attach(value: unknown, how: "shared" | "moved"): number {
    if (how === "shared") throw cannotLeave(value as object);
    return super.attach(value, how);
  }
}

/** Throws `Uncloneable` for a value that is longer than `maxBytes`, or that would not arrive equal and was not thrown. */
export function storeValue(
  value: unknown,
  classes: Classes,
  maxBytes: number,
  { storeRedacted = false, keep }: StoreOptions = {},
  wasThrown = false,
): StoredValue {
  const encoder = new StoringEncoder();
  encoder.isLenient = wasThrown;
  encoder.storeRedacted = storeRedacted;
  encoder.classes = classes;
  try {
    encoder.value(value);
  } catch (error) {
    throw within("", error);
  }
  const payload = encoder.end();
  if (payload.weight > maxBytes) {
    throw new Uncloneable(
      `takes ${payload.weight} bytes and 'maxBytes' is ${maxBytes}; keep large data elsewhere and send its address`,
    );
  }
  const { bytes, values } = payload.toPort(), write = (part: ArrayBuffer): string => keep?.(part) ?? toBase64(part);
  const buffers = (values as Array<ArrayBuffer> | undefined)?.map(write), { version } = encoder;
  return { bytes: write(bytes), ...buffers && { buffers }, ...version && { version } };
}

/** Throws if `stored` is damaged, or names a class that is not in `classes`. */
export function loadValue(stored: StoredValue, classes: Classes, find?: FindBytes): unknown {
  const read = (text: string): ArrayBuffer => find?.(text) ?? fromBase64(text);
  return decode(Payload.fromPort({ bytes: read(stored?.bytes), values: stored.buffers?.map(read) }), classes);
}

function toBase64(buffer: ArrayBuffer): string {
  return Buffer.from(buffer).toString("base64");
}

function fromBase64(text: unknown): ArrayBuffer {
  if (typeof text !== "string") throw new TypeError("The stored value has no base64 text where its bytes belong");
  const bytes = new Uint8Array(Buffer.byteLength(text, "base64"));
  // `Buffer` skips over damaged text.
  if (Buffer.from(bytes.buffer).write(text, "base64") < bytes.length) {
    throw new RangeError("The stored value is not base64");
  }
  return bytes.buffer;
}
