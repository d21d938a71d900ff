/**
 * The encoding of a value: one tag byte, then what the tag's comment says.
 *
 * `size` is an unsigned LEB128 number. `text` is a value with one of the three string tags. `fields`
 * is a size, then that many pairs of text and value. Fixed-width numbers are little-endian. Objects
 * are numbered from 0 in the order in which they start, and `Ref` names one by that number.
 *
 * BullMQ jobs are stored in this format. Never renumber a tag or change its meaning: add a new one.
 */
import { IS_BROWSER } from "../platform/process.ts";

/** The first byte of each value. */
export const Tag = {
  Undefined: 0,
  Null: 1,
  False: 2,
  True: 3,
  /** 4 bytes */
  Int32: 4,
  /** 8 bytes */
  Float64: 5,
  /** hexadecimal text, with its sign */
  BigInt: 6,
  /** size, bytes. Unless it is stored, it may be Latin-1. */
  Ascii: 7,
  /** size, bytes */
  Utf8: 8,
  /** size, bytes. If it is stored, only for strings with lone surrogates, which UTF-8 would replace. */
  Utf16: 9,
  /** size */
  Ref: 10,
  /** size, values */
  Array: 11,
  /** length as a size, fields. For arrays with holes or named properties. */
  SparseArray: 12,
  /** 4-byte hash, size, the keys as JSON, one value per key. Shapes are numbered like objects. */
  NewShape: 13,
  /** shape number as a size, one value per key */
  SameShape: 14,
  /** fields */
  Dictionary: 15,
  /** fields */
  NullPrototype: 16,
  /** a class's label as text, or its name if stored, then the object as if it were of its built-in base class */
  Instance: 17,
  /** size, pairs of values, fields */
  Map: 18,
  /** size, values, fields */
  Set: 19,
  /** time as a value, fields */
  Date: 20,
  /** source, flags and lastIndex as values, fields */
  RegExp: 21,
  /** the primitive as a value */
  Boxed: 22,
  /** text */
  Url: 23,
  /** base class as text, fields that are not enumerable, fields that are */
  Error: 24,
  /** name, message and stack as values, fields */
  DomException: 25,
  /** maxByteLength or undefined as a value, size, bytes */
  ArrayBuffer: 26,
  /** view class as text, size, bytes */
  View: 27,
  /** view class as text, then attachment number, byte offset and byte length as sizes */
  AttachedView: 28,
  /** attachment number as a size */
  Attachment: 29,
  /** an `EffectKind` as text, its content as a value */
  Effect: 30,
  /** view class as text, then its buffer as a value. For a view of a whole buffer, which may occur again. */
  WholeView: 31,
  /** the number of a shared input as a size, then the label of each of its classes as text. This and the next are never stored. */
  SharedInput: 32,
  /** view class as text, its buffer as a value, then byte offset and byte length as sizes */
  SharedView: 33,
  /** the value of a `share`. A stored value that has this tag is of version 2. */
  SharedCopy: 34,
  /**
   * the name of a codec as text, or its class's label as for `Instance`; the name of the value's class as text, or an empty one if that is the codec's own,
   * after `THROWN` if the value is part of what was thrown;
   * and what the codec made of the value. A stored value that has this tag is of version 2.
   */
  Coded: 35,
  /** the number of an attachment that is a string, as a size. It is never stored. */
  LongText: 36,
  /** An array of strings, as one text of JSON. It is never stored. */
  Texts: 37,
  /** an instance as a value, then its fields that are not enumerable. A stored value that has this tag is of version 4. */
  Hidden: 38,
  /**
   * an object as a value, without its elements, entries and fields. Those follow the outermost value, or that of the
   * codec that the object is in, in the order of these tags. A stored value that has this tag is of version 4.
   */
  Later: 39,
  /** the number of a `callback`, as a size. It is never stored. */
  Callback: 40,
  /** A `Map` whose keys are strings: those as one text of JSON, one value per key, fields. It is never stored. */
  TextMap: 41,
} as const;

/** The base class named for errors that an Effect generator can yield. */
export const YIELDABLE = "Effect.Yieldable";

/** How deep a value may nest. An error counts as four levels, as it takes that much more of the stack. */
export const MAX_DEPTH = 100_000, ERROR_DEPTH = 4;

/**
 * Both directions recurse, but no further than this. Below it, they go on `Later`, from the top of the stack. A browser's
 * Worker has a small stack.
 */
export const MAX_RECURSION: number = IS_BROWSER ? 200 : 1000;

/** The hidden field that lists the methods of an error whose class the reader does not have. */
export const METHODS = "@spindle/methods";

/** The most bytes of one encoded value, its long buffers apart. The runtime reads no string from further in. */
export const MAX_BYTES: number = 2 ** 31 - 64;

const denoErrors = Object.entries(globalThis.Deno?.errors ?? {}).map(([name, type]) => [`Deno.${name}`, type]);
const standardErrors = [Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError, AggregateError];

/** The error classes that every thread has, by their encoded names. */
export const ERROR_CLASSES: ReadonlyMap<string, { readonly prototype: object }> = new Map(
  [...standardErrors.map((type) => [type.name, type]), ...denoErrors] as Array<[string, { prototype: object }]>,
);

/** The kinds of view that cross threads, other than Node's `Buffer`. Each is a global of that name. */
export const VIEW_CLASSES: ReadonlyArray<string> = [
  "Uint8Array",
  "Uint8ClampedArray",
  "Int8Array",
  "Uint16Array",
  "Int16Array",
  "Uint32Array",
  "Int32Array",
  "Float16Array",
  "Float32Array",
  "Float64Array",
  "BigUint64Array",
  "BigInt64Array",
  "DataView",
];

/** Marks a codec's value that is to be described if it cannot be rebuilt. No class has a name that starts with this. */
export const THROWN = "!";
