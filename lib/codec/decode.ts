import type { Classes, TypeCodec } from "../definition.ts";
import { isBuffer, isSharedBuffer } from "../platform/realms.ts";
import { stacklessError } from "../platform/stacks.ts";
import type { EffectKind } from "../platform/effect/effect_ids.ts";
import { SharedValue } from "../shared.ts";
import { addGlobals, BUILT_IN, builtInNamed, checked, loadedEffect, viewOf } from "./built_in.ts";
import { ERROR_CLASSES, METHODS, Tag, THROWN, YIELDABLE } from "./format.ts";
import { classOf, nameIn, namesMayDiffer } from "./labels.ts";
import { Memory } from "./memory.ts";
import { PutOff } from "./nesting.ts";
import { type Attachments, attachmentsOf, Payload } from "./payload.ts";
import { makeReadOnly } from "./read_only.ts";
import { Reader } from "./reader.ts";
import type { SharedContent } from "./shared_input.ts";
import { countUse, isFarIndex, type ReadShape, readShape } from "./shapes.ts";

/** From this length on, the numbers that an array starts with are read by a loop of their own, which boxes none. */
const MANY = 32;
/** The engine keeps the fields of an object in a table once it has been given this many one by one. */
const MANY_KEYS = 128;
const HIGHEST_INDEX = 2 ** 32 - 2;
/** Hashing an array visits its holes, which take no bytes. A value with more than this many has nothing hashed. */
const MOST_HASHED_HOLES = 2 ** 16;

/** The first value of a payload. */
export function decode(payload: Payload, classes: Classes): unknown {
  return loneNumber(payload) ?? new Decoder(payload, classes).outermost();
}

/** A payload that is only a number is common, and cheaper to read than a decoder is to make. */
export function loneNumber({ memory, start, end }: Payload): number | undefined {
  const tag = memory.bytes[start];
  if (tag === Tag.Int32 && end - start === 5) return memory.view.getInt32(start + 1, true);
  return tag === Tag.Float64 && end - start === 9 ? memory.view.getFloat64(start + 1, true) : undefined;
}

/** True if reading a payload, or describing its value, could run the code of a user's class or codec. */
export function mayRunCode({ memory, start }: Payload, classes: Classes): boolean {
  return memory.bytes[start] > Tag.Utf16 && classes.names.size > 0;
}

/** Reads the values of one payload, in order. */
export class Decoder extends Reader {
  readonly #classes: Classes;
  readonly #attachments: Attachments | undefined;
  readonly #stubFor: ((id: number, classes: Classes) => object) | undefined;
  #objects: Array<unknown> | undefined;
  #shapes: Array<ReadShape> | undefined;
  /** Ranges of `#objects`. */
  #codecParts: Array<[from: number, to: number]> | undefined;
  #holes = 0;
  /** Absent until the first object whose parts come later. */
  #putOff: PutOff | undefined;

  /** `stubFor` makes what a handler is given for a callback. Without it, that is the function itself. */
  constructor(payload: Payload, classes: Classes, stubFor?: (id: number, classes: Classes) => object) {
    super(payload);
    this.#stubFor = stubFor;
    this.#classes = classes;
    this.#attachments = payload.attachments;
  }

  /** A value, with the parts that follow it: one at the top of the payload, or that of a codec. */
  outermost(): unknown {
    const first = this.#putOff?.count ?? 0, value = this.value();
    this.#putOff?.catchUp(first);
    return value;
  }

  /** The objects that have been read, except the parts that a user's codec was given and may have kept. */
  ownObjects(): Array<unknown> {
    const objects = [...this.#objects ?? []];
    for (const [from, to] of this.#codecParts ?? []) objects.fill(undefined, from, to);
    return objects;
  }

  value(): unknown {
    const tag = this.byte();
    switch (tag) {
      case Tag.Int32:
        return this.int32();
      case Tag.Float64:
        return this.float64();
      case Tag.Ascii:
      case Tag.Utf8:
      case Tag.Utf16:
        return this.text(tag);
      case Tag.NewShape: {
        const shape = readShape(this);
        this.#shapes = append(this.#shapes, shape);
        return this.#record(shape);
      }
      case Tag.SameShape:
        return this.#record(item(this.#shapes, this.size()));
      case Tag.Array: {
        const length = this.count(), array = this.keep(new Array(length));
        if (this.#putOff?.isOn) return this.#elementsLater(array);
        for (let i = length < MANY ? 0 : this.numbers(array); i < length; i++) array[i] = this.value();
        return array;
      }
      case Tag.Undefined:
        return undefined;
      case Tag.Null:
        return null;
      case Tag.False:
        return false;
      case Tag.True:
        return true;
      default:
        return this.#uncommon(tag);
    }
  }

  #uncommon(tag: number): unknown {
    switch (tag) {
      case Tag.BigInt: {
        const hex = this.text();
        return hex[0] === "-" ? -BigInt(`0x${hex.slice(1)}`) : BigInt(`0x${hex}`);
      }
      case Tag.Ref:
        return item(this.#objects, this.size());
      case Tag.SparseArray: {
        const length = this.size();
        this.#holes += length;
        return this.#fields(this.keep(length < 64 ? new Array(length) : Object.assign(sparse([]), { length })));
      }
      case Tag.Coded:
        return this.#coded(this.text(), this.text());
      case Tag.Dictionary:
        return this.#fields(this.keep({}));
      case Tag.NullPrototype:
        return this.#fields(this.keep(Object.create(null)));
      case Tag.Instance: {
        const prototype = found(this.#classes, this.text());
        return Object.setPrototypeOf(this.value(), prototype);
      }
      case Tag.Hidden:
        return this.#fields(this.value() as object, false);
      case Tag.Later:
        return (this.#putOff ??= new PutOff()).during(() => this.value());
      case Tag.Map: {
        const map = this.keep(new Map()), size = this.size(), { set } = map;
        this.#parts(() => {
          for (let left = size; left > 0; left--) set.call(map, this.value(), this.value());
        });
        return this.#fields(map);
      }
      case Tag.TextMap: {
        const map = this.keep(new Map()), keys: Array<string> = JSON.parse(this.text()), { set } = map;
        this.#parts(() => {
          for (let i = 0; i < keys.length; i++) set.call(map, keys[i], this.value());
        });
        return this.#fields(map);
      }
      case Tag.Set: {
        const set = this.keep(new Set()), size = this.size(), { add } = set;
        this.#parts(() => {
          for (let left = size; left > 0; left--) add.call(set, this.value());
        });
        return this.#fields(set);
      }
      case Tag.Date:
        return this.#fields(this.keep(new Date(checked("number", this.value()))));
      case Tag.RegExp: {
        const pattern = this.keep(new RegExp(checked("string", this.value()), this.text()));
        pattern.lastIndex = this.value() as number;
        return this.#fields(pattern);
      }
      case Tag.Boxed:
        return this.keep(Object(this.value()));
      case Tag.Url:
        return this.keep(new URL(this.text()));
      case Tag.Error:
        return this.#error(this.text());
      case Tag.DomException: {
        const name = checked("string", this.value());
        const exception = this.keep(new DOMException(checked("string", this.value()), name));
        Object.defineProperty(exception, "stack", { value: this.value(), writable: true, configurable: true });
        return this.#fields(exception);
      }
      case Tag.ArrayBuffer:
        return this.keep(bufferOf(this.value(), this.raw()));
      case Tag.View: {
        const name = this.text(), bytes = this.raw();
        return this.keep(name === "Uint8Array" ? bytes : viewOf(name, bytes.buffer, 0, bytes.length));
      }
      case Tag.WholeView:
      case Tag.SharedView:
        return this.#viewOfValue(tag === Tag.WholeView);
      case Tag.AttachedView:
        return this.keep(viewOf(this.text(), this.#attachment() as ArrayBuffer, this.size(), this.size()));
      case Tag.Attachment:
        return this.keep(this.#attachment());
      case Tag.Texts:
        return this.keep(JSON.parse(this.text()));
      case Tag.LongText:
        return checked("string", this.#attachment());
      case Tag.Effect: {
        const number = this.#reserveNumber(), objects = this.#objects!;
        loadedEffect().build(this.text() as EffectKind, () => this.value(), (value) => objects[number] = value);
        return objects[number];
      }
      case Tag.SharedInput: {
        const input = this.#attachments?.shared?.get(this.size());
        if (input === undefined) throw new RangeError("The encoded value refers to a missing part");
        const classes = this.#classes,
          listed = input.content.encoded?.classes.map(() => found(classes, this.text())) ?? [];
        return this.keep(input.open(classes, listed, (content) => openValue(content, classes, listed)));
      }
      case Tag.SharedCopy: {
        const box = { value: undefined as unknown }, shared = this.keep(new SharedValue(box, false));
        box.value = this.value();
        return shared;
      }
      case Tag.Callback: {
        const id = this.size(), found = this.#stubFor?.(id, this.#classes) ?? this.#attachments?.callbacks?.get(id);
        if (found === undefined) throw new RangeError("The encoded value refers to a missing part");
        return found;
      }
      default:
        throw new RangeError(`The encoded value has the unknown tag ${tag}`);
    }
  }

  /** Gives an object its number. */
  keep<T>(object: T): T {
    this.#objects = append(this.#objects, object);
    return object;
  }

  /** For an object that can be made only once its parts have been read. */
  #reserveNumber(): number {
    return (this.#objects ??= []).push(undefined) - 1;
  }

  #viewOfValue(isWhole: boolean): unknown {
    const number = this.#reserveNumber(), name = this.text(), buffer = this.value() as ArrayBuffer;
    if (!(isWhole ? isBuffer : isSharedBuffer)(buffer)) {
      throw new RangeError("The encoded value has a view without a buffer");
    }
    const offset = isWhole ? 0 : this.size();
    return this.#objects![number] = viewOf(name, buffer, offset, isWhole ? buffer.byteLength : this.size());
  }

  #attachment(): unknown {
    return item(this.#attachments?.values, this.size());
  }

  #coded(name: string, className: string): unknown {
    const number = this.#reserveNumber(), objects = this.#objects!;
    if (!name.startsWith(BUILT_IN)) {
      const encoded = this.outermost();
      this.#codecParts = append(this.#codecParts, [number, objects.length]);
      return objects[number] = this.#codedByUser(name, className, encoded);
    }
    addGlobals();
    const codec = builtInNamed(name);
    // A list that was read before could be handed to any number of codecs, each of which would copy it.
    if (this.peek(this.peek(0) === Tag.Later ? 1 : 0) !== Tag.Array) {
      throw new RangeError("The encoded value has a codec without its parts");
    }
    const parts = this.outermost();
    if (this.#holes > MOST_HASHED_HOLES && name.includes("Hash")) {
      throw new RangeError("The encoded value has too many holes in its arrays to be hashed");
    }
    return objects[number] = codec.decode(parts);
  }

  #codedByUser(name: string, className: string, encoded: unknown): unknown {
    if (!className.startsWith(THROWN)) return this.#rebuild(name, className, encoded);
    try {
      return this.#rebuild(name, className.slice(1), encoded);
    } catch {
      return `[${className.slice(1) || (this.#codecFor(name)?.name ?? name)}]`;
    }
  }

  #rebuild(name: string, className: string, encoded: unknown): unknown {
    const codec = this.#codecFor(name);
    if (codec === undefined) throw notListed(name, "codecs");
    const value = codec.decode(encoded), made = Object(value).constructor?.name;
    if (className === "" || made === className) return value;
    if (
      namesMayDiffer(name) && Object.prototype.isPrototypeOf.call(codec.prototype, Object.getPrototypeOf(Object(value)))
    ) return value;
    const label = JSON.stringify(codec.name);
    throw new RangeError(`The codec for ${label} made a ${made} of a ${className}; add a codec for that class`);
  }

  #codecFor(label: string): TypeCodec | undefined {
    return this.#classes.codecs.get(classOf(this.#classes, label)!);
  }

  #record(shape: ReadShape): object {
    if (shape.read !== undefined) return shape.read(this);
    countUse(shape);
    const { keys, hasFarIndex } = shape;
    const record = this.keep<Record<string, unknown>>(hasFarIndex ? sparse({}) : {});
    for (let i = 0; i < keys.length; i++) record[keys[i]] = this.value();
    return record;
  }

  /** Calls `read`, which reads the parts of the current object, now or where they follow. */
  #parts(read: () => void): void {
    if (this.#putOff?.isOn) this.#putOff.add(read);
    else read();
  }

  #elementsLater(array: Array<unknown>): object {
    this.#parts(() => {
      for (let i = 0; i < array.length; i++) array[i] = this.value();
    });
    return array;
  }

  #fieldsLater(target: object, enumerable: boolean): object {
    this.#parts(() => this.#fields(target, enumerable));
    return target;
  }

  #fields(target: object, enumerable = true): object {
    if (this.#putOff?.isOn) return this.#fieldsLater(target, enumerable);
    const isPlain = Object.getPrototypeOf(target) === Object.prototype;
    const count = this.count();
    if (isPlain && enumerable && count >= MANY_KEYS) makeTable(target);
    for (let left = count, isSparse = false; left > 0; left--) {
      const key = this.text(), value = this.value();
      if (!isSparse && isFarIndex(key, count)) isSparse = Boolean(sparse(target));
      // Assigning to the length of an array would convert any value, however long that takes.
      if (key === "length" && Array.isArray(target)) {
        throw new RangeError("The encoded value has an array with two lengths");
      }
      if (key === METHODS && !enumerable) addMissingMethods(target, value as Array<string>);
      // Assigning to an inherited key could reach a setter, such as that of __proto__.
      else if (enumerable && (isPlain ? key !== "__proto__" : !(key in target))) {
        (target as Record<string, unknown>)[key] = value;
      } else Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });
    }
    return target;
  }

  #error(base: string): object {
    const prototype = base === YIELDABLE ? loadedEffect().yieldable : (ERROR_CLASSES.get(base) ?? Error).prototype;
    const error = this.keep(stacklessError());
    return Object.setPrototypeOf(this.#fields(this.#fields(error, false)), prototype);
  }
}

/** The one copy of a `share` that a thread's tasks are given. */
function openValue(
  { buffer, encoded }: SharedContent,
  listed: Classes,
  prototypes: ReadonlyArray<object>,
): SharedValue<unknown> {
  const { values, isCopied, classes: labels } = encoded!;
  const classes = { ...listed, prototypes: new Map(labels.map((label, i) => [label, prototypes[i]])) };
  const own = values.map((value, i) => isCopied[i] ? new Uint8Array(value as SharedArrayBuffer).slice().buffer : value);
  const payload = new Payload(new Memory(buffer), 0, buffer.byteLength, attachmentsOf(own));
  const decoder = new Decoder(payload, classes), value = decoder.outermost();
  for (const object of decoder.ownObjects()) if (Object(object) === object) makeReadOnly(object as object, listed);
  return new SharedValue({ value }, true);
}

/** An error's type promises its methods, so one that cannot be had says why. */
function addMissingMethods(error: object, names: ReadonlyArray<string>): void {
  for (const name of names) {
    const value = (): never => {
      const reason = "the error crossed threads without its class; list that in the task set's 'classes'";
      throw new TypeError(`Cannot call ${JSON.stringify(name)} as ${reason}`);
    };
    Object.defineProperty(error, checked("string", name), { value, writable: true, configurable: true });
  }
}

/** Most lists here hold one item, and pushing to an empty array would make room for seventeen. */
function append<T>(list: Array<T> | undefined, item: T): Array<T> {
  if (list === undefined) return [item];
  list.push(item);
  return list;
}

function item<T>(list: ReadonlyArray<T> | undefined, index: number): T {
  if (list === undefined || index >= list.length) throw new RangeError("The encoded value refers to a missing part");
  return list[index];
}

function found(classes: Classes, label: string): object {
  const prototype = classOf(classes, label);
  if (prototype === undefined) throw notListed(label, "classes");
  return prototype;
}

function notListed(label: string, list: "classes" | "codecs"): RangeError {
  return new RangeError(`The class ${JSON.stringify(nameIn(label) || label)} is not in the task's '${list}'`);
}

function bufferOf(maxByteLength: unknown, bytes: Uint8Array<ArrayBuffer>): ArrayBuffer {
  if (maxByteLength === undefined) return bytes.buffer;
  const buffer = new ArrayBuffer(bytes.length, { maxByteLength: checked("number", maxByteLength) });
  new Uint8Array(buffer).set(bytes);
  return buffer;
}

/** Keeps an object from making room for every index below its highest, which would let a few bytes take megabytes. */
function sparse<T extends object>(target: T): T {
  const length = Array.isArray(target) ? target.length : undefined;
  // An index as high as this makes the engine keep the elements in a table from now on.
  if (!Object.hasOwn(target, HIGHEST_INDEX) && Reflect.set(target, HIGHEST_INDEX, 0)) {
    delete (target as Array<0>)[HIGHEST_INDEX];
  }
  return length === undefined ? target : Object.assign(target, { length });
}

/** Spares an empty object the hidden class for each of its first keys. */
function makeTable(target: object): void {
  const fields: { a?: 0; b?: 0 } = Object.assign(target, { a: 0, b: 0 } as const);
  delete fields.a;
  delete fields.b;
}
