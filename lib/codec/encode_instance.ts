/** Writes the objects that are not plain data, or refuses those that would arrive changed. */
import type { Classes, TypeCodec } from "../definition.ts";
import { Buffer } from "../platform/bytes.ts";
import { isUncopyableKey } from "../platform/crypto_key.ts";
import { effectContent } from "../platform/effect/effect_ids.ts";
import { IS_BROWSER } from "../platform/process.ts";
import { PARSES_KEYS_FAST } from "../platform/raw_text.ts";
import { inThisRealm, isError, isSharedBuffer } from "../platform/realms.ts";
import { HAS_SHARED_MEMORY } from "../platform/shared_memory.ts";
import { SharedValue } from "../shared.ts";
import { builtInFor, noteUse } from "./built_in.ts";
import { writeBuffer, writeShared, writeView } from "./encode_bytes.ts";
import { writeError } from "./encode_error.ts";
import { writeSharedBuffer, writeSharedValue } from "./encode_shared.ts";
import { type Encoder, notIsolated } from "./encoder.ts";
import { Tag, VIEW_CLASSES } from "./format.ts";
import { baseOf, hiddenStateOf, isOfRuntime, lineage, refuseHiddenState } from "./classes.ts";
import { symbolRefused, Uncloneable, within } from "./refusal.ts";
import { describeEffect, describeRefusal } from "./remedies.ts";

// deno-lint-ignore no-explicit-any
type Write = (encoder: Encoder, value: any) => void;

const MOST_FLAT_FIELDS = 8;
const CLONED = ["Blob", "File", "CryptoKey", "FileSystemFileHandle", "FileSystemDirectoryHandle"];

const globals = globalThis as unknown as Record<string, { readonly prototype: object } | undefined>;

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
  ...[Number, String, Boolean, BigInt].map(({ prototype }): [object, Write] => [prototype, withoutFields(writeBoxed)]),
  ...VIEW_CLASSES.map((name): [object | undefined, Write] => [
    globals[name]?.prototype,
    name === "DataView" ? withoutFields(viewWriter(name)) : viewWriter(name),
  ]),
  [Buffer?.prototype, viewWriter("Buffer")],
  [ArrayBuffer.prototype, withoutFields(writeBuffer)],
  [
    globals.SharedArrayBuffer?.prototype,
    withoutFields((encoder, buffer) => (encoder.isInput ? writeSharedBuffer : writeShared)(encoder, buffer)),
  ],
  [SharedValue.prototype, writeSharedValue],
]);

/** Writes an object whose prototype is neither Object's nor Array's. */
export function encodeInstance(encoder: Encoder, value: object): void {
  const attachment = encoder.attachmentOf(value);
  if (attachment !== undefined) return encoder.attached(attachment);
  const prototype = Object.getPrototypeOf(value), { classes } = encoder;
  if (prototype === null) {
    encoder.byte(Tag.NullPrototype);
    return encoder.fields(value, encoder.keysOf(value));
  }
  encoder.prototypesMet?.add(prototype);
  let write = builtIn.get(prototype);
  if (write === undefined || classes.codecs.size > 0) {
    const known = writersOf.get(classes) ?? writersOf.set(classes, new WeakMap()).get(classes)!;
    write = known.get(prototype) ??
      known.set(prototype, writerFor(value, inThisRealm(prototype), classes)).get(prototype)!;
  }
  write(encoder, value);
}

const writersOf = new WeakMap<Classes, WeakMap<object, Write>>();

/** How a task set's values with this prototype are written, judging by the first. Throws `Uncloneable`. */
function writerFor(first: object, prototype: object, classes: Classes): Write {
  const viaCodec = (codec: TypeCodec): Write => (encoder, value) => encoder.coded(codec, value);
  const own = classes.codecs.get(prototype);
  if (own !== undefined) return viaCodec(own);
  if (builtIn.has(prototype)) return builtIn.get(prototype)!;
  const inherited = classes.codecs.get(lineage(prototype).find((base) => classes.codecs.has(base))!);
  if (isError(first)) {
    if (inherited === undefined || classes.names.has(prototype)) return writeError;
    // What was thrown must arrive, whether or not that codec knows the subclass.
    return (encoder, error) => encoder.isLenient ? writeError(encoder, error) : encoder.coded(inherited, error);
  }
  const writeBase = extensible.get(baseOf(prototype))!;
  if (classes.names.has(prototype)) {
    refuseHiddenState(first, prototype);
    return (encoder, value) => {
      const hidden = hiddenKeysOf(value, classes);
      if (hidden.length > 0) encoder.newTag(Tag.Hidden);
      encoder.instance(prototype);
      writeBase(encoder, value);
      if (hidden.length > 0) encoder.fields(value, hidden);
    };
  }
  if (effectContent(first) !== undefined) return writeEffectValue;
  if (prototype === URL.prototype) return withoutFields(writeUrl);
  if (isSharedBuffer(first) && !HAS_SHARED_MEMORY) throw notIsolated();
  if (prototype === globals.ImageBitmap?.prototype && IS_BROWSER) return withoutFields(writeBitmap);
  if (isClonedByPort(first)) return withoutFields(writeCloned);
  const codec = builtInFor(first, prototype);
  if (codec !== undefined) return codec.prototype === prototype ? withoutFields(viaCodec(codec)) : viaCodec(codec);
  if (inherited !== undefined) return viaCodec(inherited);
  const effect = describeEffect(first);
  if (effect !== undefined) throw new Uncloneable(effect);
  if (classes.arePlain && !isOfRuntime(prototype)) return writeBase;
  return (encoder, value) => {
    if (!encoder.isLenient || !isFlat(value, prototype)) throw new Uncloneable(describeRefusal(value, classes));
    encoder.record(value);
  };
}

/** The own fields that are not enumerable, but for methods, and those that every array or pattern has. */
function hiddenKeysOf(value: object, { arePlain }: Classes): Array<string> {
  const keys = Reflect.ownKeys(value);
  if (keys.length === Object.keys(value).length) return [];
  return keys.filter((key): key is string => {
    const { enumerable, value: field } = Object.getOwnPropertyDescriptor(value, key)!;
    const isBuiltIn = key === "length" ? Array.isArray(value) : key === "lastIndex" && value instanceof RegExp;
    if (enumerable || isBuiltIn || typeof field === "function") return false;
    if (typeof key === "string" || arePlain) return typeof key === "string";
    throw symbolRefused(key);
  });
}

/** True for the like of a position in a parser's error, whose fields say more than a description would. */
function isFlat(value: object, prototype: object): boolean {
  const fields = Object.values(value);
  return fields.length > 0 && fields.length <= MOST_FLAT_FIELDS && fields.every((it) => Object(it) !== it) &&
    baseOf(prototype) === Object.prototype && hiddenStateOf(value, prototype) === undefined;
}

/** For a type whose encoding has no room for fields that were added to the value. */
function withoutFields(write: Write): Write {
  return (encoder, value) => {
    const key = Object.keys(value)[countGivenKeys(value)];
    if (key === undefined || encoder.isLenient) return write(encoder, value);
    throw new Uncloneable(`has the field ${JSON.stringify(key)} added to it, which would be lost; send that beside it`);
  };
}

/** A boxed string has a key for each character, and Chromium's `ImageData` one for its pixels. */
function countGivenKeys(value: object): number {
  if (value instanceof String) return value.length;
  return Object.getPrototypeOf(value) === globals.ImageData?.prototype && Object.hasOwn(value, "data") ? 1 : 0;
}

function viewWriter(name: string): Write {
  return (encoder, view) => writeView(encoder, name, view);
}

function writeEffectValue(encoder: Encoder, value: object): void {
  const [kind, content] = effectContent(value)!;
  noteUse("values");
  encoder.byte(Tag.Effect);
  encoder.text(kind);
  encoder.value(content);
}

function writeUrl(encoder: Encoder, url: URL): void {
  encoder.byte(Tag.Url);
  encoder.text(url.href);
}

function writeCloned(encoder: Encoder, value: object): void {
  if (isUncopyableKey(value)) {
    throw new Uncloneable("is a CryptoKey from another thread, which Deno cannot copy again; export it instead");
  }
  if (!isClonedByPort(value)) throw new Uncloneable(describeRefusal(value, encoder.classes));
  writeShared(encoder, value);
}

/** Its holder may close it, so it is copied now, and that copy is moved. */
function writeBitmap(encoder: Encoder, bitmap: object): void {
  encoder.attached(encoder.attach(structuredClone(bitmap), "moved"));
}

/** Objects that cannot change or are shared, so posting them later is as good as copying them now. */
function isClonedByPort(value: object): boolean {
  if (value instanceof WebAssembly.Memory) return isSharedBuffer(value.buffer);
  const prototype = Object.getPrototypeOf(value);
  return value instanceof WebAssembly.Module ||
    CLONED.some((name) => globals[name]?.prototype === prototype);
}

function writeMap(encoder: Encoder, map: Map<unknown, unknown>): void {
  const keys = [...Map.prototype.keys.call(map)], values = [...Map.prototype.values.call(map)];
  const hasKeysAhead = PARSES_KEYS_FAST && encoder.texts(Tag.TextMap, keys);
  if (!hasKeysAhead) {
    encoder.byte(Tag.Map);
    encoder.size(keys.length);
  }
  encoder.parts(() => {
    let i = 0;
    try {
      for (; i < keys.length; i++) {
        if (!hasKeysAhead) encoder.value(keys[i]);
        encoder.value(values[i]);
      }
    } catch (error) {
      throw within(typeof keys[i] === "string" ? `.get(${JSON.stringify(keys[i])})` : `.entries()[${i}]`, error);
    }
  });
  encoder.fields(map, encoder.keysOf(map));
}

function writeSet(encoder: Encoder, set: Set<unknown>): void {
  const values = [...Set.prototype.values.call(set)];
  encoder.byte(Tag.Set);
  encoder.size(values.length);
  encoder.parts(() => {
    let i = 0;
    try {
      for (; i < values.length; i++) encoder.value(values[i]);
    } catch (error) {
      throw within(`.values()[${i}]`, error);
    }
  });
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
