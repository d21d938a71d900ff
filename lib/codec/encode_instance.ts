/** Writes the objects that are not plain data, or refuses those that would arrive changed. */
import { Buffer } from "node:buffer";
import { isUncopyableKey } from "../platform/crypto_key.ts";
import { effectContent, EffectId, isEffectId } from "../platform/effect_ids.ts";
import { portableFields } from "../platform/schema_issue.ts";
import { SharedValue } from "../shared.ts";
import { writeAttachment, writeBuffer, writeShared, writeView } from "./encode_bytes.ts";
import { writeSharedBuffer, writeSharedValue } from "./encode_shared.ts";
import { type Encoder, within } from "./encoder.ts";
import { ERROR_CLASSES, Tag, VIEW_CLASSES, YIELDABLE } from "./format.ts";
import { Uncloneable } from "./payload.ts";
import { describeRefusal } from "./remedies.ts";

// deno-lint-ignore no-explicit-any
type Write = (encoder: Encoder, value: any) => void;

const globals = globalThis as unknown as Record<string, { readonly prototype: object } | undefined>;
const errorNames = new Map([...ERROR_CLASSES].map(([name, type]) => [type.prototype, name]));

/** The built-in classes that a listed class may extend. */
const extensible = new Map<object, Write>([
  [Object.prototype, (encoder, value) => encoder.record(value)],
  [Array.prototype, (encoder, value) => encoder.array(value)],
  [Map.prototype, writeMap],
  [Set.prototype, writeSet],
  [Date.prototype, (encoder, date) => writeParts(encoder, Tag.Date, date, [date.getTime()])],
  [RegExp.prototype, (encoder, re) => writeParts(encoder, Tag.RegExp, re, [re.source, re.flags, re.lastIndex])],
]);

const builtIn = new Map<object | undefined, Write>([
  ...extensible,
  ...[Number, String, Boolean, BigInt].map(({ prototype }): [object, Write] => [prototype, writeBoxed]),
  ...VIEW_CLASSES.map((name): [object | undefined, Write] => [
    globals[name]?.prototype,
    (encoder, view) => writeView(encoder, name, view),
  ]),
  [Buffer.prototype, (encoder, view) => writeView(encoder, "Buffer", view)],
  [ArrayBuffer.prototype, writeBuffer],
  [
    SharedArrayBuffer.prototype,
    (encoder, buffer) => (encoder.isInput ? writeSharedBuffer : writeShared)(encoder, buffer),
  ],
  [SharedValue.prototype, writeSharedValue],
]);

/** Writes an object whose prototype is neither Object's nor Array's. */
export function encodeInstance(encoder: Encoder, value: object): void {
  const attachment = encoder.attachmentOf(value);
  if (attachment !== undefined) return writeAttachment(encoder, attachment);
  const prototype = Object.getPrototypeOf(value);
  if (prototype === null) {
    encoder.byte(Tag.NullPrototype);
    return encoder.fields(value, encoder.keysOf(value));
  }
  const write = builtIn.get(prototype);
  if (write !== undefined) return write(encoder, value);
  if (value instanceof Error) return writeError(encoder, value);
  if (encoder.classes.names.has(prototype)) {
    nameClass(encoder, prototype);
    return extensible.get(lineage(prototype).find((base) => extensible.has(base))!)!(encoder, value);
  }
  const effect = effectContent(value);
  if (effect !== undefined) {
    encoder.byte(Tag.Effect);
    encoder.text(effect[0]);
    return encoder.value(effect[1]);
  }
  if (prototype === URL.prototype) {
    encoder.byte(Tag.Url);
    return encoder.text(String(value));
  }
  if (isUncopyableKey(value)) {
    throw new Uncloneable("is a CryptoKey from another thread, which Deno cannot copy again; export it instead");
  }
  if (isClonedByPort(value)) return writeShared(encoder, value);
  throw new Uncloneable(describeRefusal(value));
}

/** Objects that cannot change or are shared, so posting them later is as good as copying them now. */
function isClonedByPort(value: object): boolean {
  if (value instanceof WebAssembly.Memory) return value.buffer instanceof SharedArrayBuffer;
  const prototype = Object.getPrototypeOf(value);
  return value instanceof WebAssembly.Module ||
    ["Blob", "File", "CryptoKey"].some((name) => globals[name]?.prototype === prototype);
}

function lineage(prototype: object | null): Array<object> {
  return prototype === null ? [] : [prototype, ...lineage(Object.getPrototypeOf(prototype))];
}

const transparent = new WeakSet<object>();

/** Starts an instance of a listed class, unless it has state that its properties do not show. */
function nameClass(encoder: Encoder, prototype: object): void {
  if (!transparent.has(prototype)) {
    for (const base of lineage(prototype)) {
      if (extensible.has(base) || errorNames.has(base)) break;
      if (/\.#[\p{ID_Start}_$]|\[native code\]/u.test(Function.prototype.toString.call(base.constructor))) {
        throw new Uncloneable(
          `has private state, from ${base.constructor.name}; use public fields, or send plain data`,
        );
      }
    }
    transparent.add(prototype);
  }
  encoder.instance(prototype);
}

function writeError(encoder: Encoder, error: Error): void {
  if (error instanceof DOMException) {
    encoder.byte(Tag.DomException);
    for (const part of [error.name, error.message, error.stack]) encoder.value(part);
    return encoder.fields(error, Object.keys(error));
  }
  const bases = lineage(Object.getPrototypeOf(error));
  const listed = bases.find((base) => encoder.classes.names.has(base));
  if (listed !== undefined) nameClass(encoder, listed);
  const known = bases.find((base) => errorNames.has(base))!;
  encoder.byte(Tag.Error);
  encoder.text(listed === undefined && EffectId.Effect in error ? YIELDABLE : errorNames.get(known)!);
  const shown = Object.keys(error);
  const hidden = new Set(Object.getOwnPropertyNames(error));
  // The receiver lacks this class, and with it whatever the prototype says about the error.
  for (const base of bases.slice(0, bases.indexOf(listed ?? known))) {
    for (const key of Object.getOwnPropertyNames(base)) if (isInheritedFact(error, key)) hidden.add(key);
  }
  for (const key of shown) hidden.delete(key);
  encoder.fields(error, [...hidden]);
  encoder.fields(portableFields(error), shown);
}

/** True for a primitive such as `name`, `_tag` or a `code` getter, as against a method or one of Effect's type ids. */
function isInheritedFact(error: Error, key: string): boolean {
  try {
    const value = Reflect.get(error, key);
    return !isEffectId(key) && ["string", "number", "boolean", "bigint"].includes(typeof value);
  } catch {
    return false;
  }
}

function writeMap(encoder: Encoder, map: Map<unknown, unknown>): void {
  const keys = [...Map.prototype.keys.call(map)], values = [...Map.prototype.values.call(map)];
  encoder.byte(Tag.Map);
  encoder.size(keys.length);
  let i = 0;
  try {
    for (; i < keys.length; i++) {
      encoder.value(keys[i]);
      encoder.value(values[i]);
    }
  } catch (error) {
    throw within(typeof keys[i] === "string" ? `.get(${JSON.stringify(keys[i])})` : `.entries()[${i}]`, error);
  }
  encoder.fields(map, encoder.keysOf(map));
}

function writeSet(encoder: Encoder, set: Set<unknown>): void {
  const values = [...Set.prototype.values.call(set)];
  encoder.byte(Tag.Set);
  encoder.size(values.length);
  let i = 0;
  try {
    for (; i < values.length; i++) encoder.value(values[i]);
  } catch (error) {
    throw within(`.values()[${i}]`, error);
  }
  encoder.fields(set, encoder.keysOf(set));
}

function writeParts(encoder: Encoder, tag: number, value: object, parts: ReadonlyArray<unknown>): void {
  encoder.byte(tag);
  for (const part of parts) encoder.value(part);
  encoder.fields(value, encoder.keysOf(value));
}

function writeBoxed(encoder: Encoder, boxed: object): void {
  encoder.byte(Tag.Boxed);
  encoder.value(boxed.valueOf());
}
