import { callbacks, type Classes, type Movable, NO_CLASSES, transfers, type TypeCodec } from "../definition.ts";
import { IS_BROWSER } from "../platform/process.ts";
import { isBuffer, isError, isSharedBuffer } from "../platform/realms.ts";
import { HAS_SHARED_MEMORY, NEEDS_ISOLATION } from "../platform/shared_memory.ts";
import { BUILT_IN } from "./built_in.ts";
import { describe } from "./describe.ts";
import { ERROR_DEPTH, MAX_RECURSION, Tag, THROWN } from "./format.ts";
import { labelOf } from "./labels.ts";
import { Nesting } from "./nesting.ts";
import { joinOverlaps, type Piece } from "./overlaps.ts";
import { type Attachments, attachmentsOf, INLINE_LIMIT, movedAway, type Payload, replaceIn, SPENT } from "./payload.ts";
import { Numbering } from "./numbering.ts";
import { stepTo, symbolRefused, Uncloneable, within } from "./refusal.ts";
import { describeCode } from "./remedies.ts";
import { nextId, type SharedInput } from "./shared_input.ts";
import { shapeOf } from "./shapes.ts";
import { MANY, WIDE, Writer } from "./writer.ts";

/** The port copies strings into one block. Characters beyond these go into the payload, which has a stated limit. */
const MOST_ATTACHED_TEXT = 2 ** 26;

/** Text that takes more bytes than this is an attachment. A browser posts a string faster than it can encode one. */
const MOST_TEXT_BYTES = IS_BROWSER ? 4096 : INLINE_LIMIT;

const MAX_PIPED_MEBIBYTES = 256;

let payloads = 0;

/** Walks a value once and writes it. It knows plain data, and leaves other objects to `instance`. */
export class Encoder extends Writer {
  classes: Classes = NO_CLASSES;
  /** True for a task's input, which names shared things by number. */
  isInput = false;
  /** True for what was thrown, which must arrive: a part that cannot cross is replaced by a description. */
  isLenient = false;
  /** True for a value that goes through a pipe. What `transfer` marks is then copied, if it can be. */
  leavesProcess = false;
  /** True while no text may become an attachment, as in a trailer, which has none. */
  keepsText = false;
  /** If there is one, the prototypes of all but plain objects and arrays are added to it. */
  prototypesMet: Set<object> | undefined = undefined;
  readonly #instance: (encoder: Encoder, value: object) => void;
  readonly #objects = new Numbering();
  #shapes = 0;
  #payload = ++payloads;
  readonly #nesting = new Nesting();
  /** The copied buffers and views, until the outermost object ends. */
  readonly #pieces: Array<Piece> = [];
  #attachedText = 0;
  #attachments: Attachments | undefined;
  #attached: Map<unknown, number> | undefined;
  #shared: Attachments["shared"];
  #callbacks: Map<number, object> | undefined;
  /** The objects that a codec is taking apart. They will not exist until their parts have been read. */
  readonly #unbuilt: Array<object> = [];
  /** The objects below this number may lack parts that were put off, when the current codec is to read them. */
  #unfinished = 0;

  constructor(instance: (encoder: Encoder, value: object) => void) {
    super();
    this.#instance = instance;
  }

  /** Ends the payload, and lets go of the objects that were in it. */
  end(): Payload {
    if (this.#shared !== undefined) (this.#attachments ??= attachmentsOf()).shared = this.#shared;
    if (this.#callbacks !== undefined) (this.#attachments ??= attachmentsOf()).callbacks = this.#callbacks;
    const payload = this.finish(this.#attachments);
    this.#attachedText = 0;
    if (this.#objects.count === 0 && this.#attachments === undefined) return payload;
    this.#objects.truncate(0);
    this.#attachments =
      this.#attached =
      this.#shared =
      this.#callbacks =
        undefined;
    if (this.#nesting.depth > 0) this.#backTo(0, 0, 0, 0, 0);
    this.#shapes = 0;
    this.#payload = ++payloads;
    return payload;
  }

  value(value: unknown): void {
    if (typeof value === "number") return this.number(value);
    if (typeof value === "string") return value.length > MOST_TEXT_BYTES / 2 ? this.#hugeText(value) : this.text(value);
    if (typeof value === "object") {
      return value === null ? this.byte(Tag.Null) : this.isLenient ? this.#leniently(value) : this.#object(value);
    }
    if (typeof value === "boolean") return this.byte(value ? Tag.True : Tag.False);
    if (value === undefined) return this.byte(Tag.Undefined);
    if (typeof value !== "bigint") return this.#code(value);
    this.byte(Tag.BigInt);
    this.text(value.toString(16));
  }

  /** Writes the format's `fields`. */
  fields(value: object, keys: ReadonlyArray<string>): void {
    if (this.#nesting.isOn) return this.#fieldsLater(value, keys);
    this.size(keys.length);
    for (const key of keys) {
      try {
        this.text(key);
        this.value((value as Record<string, unknown>)[key]);
      } catch (error) {
        throw within(stepTo(key), error);
      }
    }
  }

  #fieldsLater(value: object, keys: ReadonlyArray<string>): void {
    this.parts(() => this.fields(value, keys));
  }

  /** Calls `write`, which writes the parts of the current object, now or when the stack has room again. */
  parts(write: () => void): void {
    if (this.#nesting.isOn) this.#nesting.add(write);
    else write();
  }

  /** Notes bytes of a buffer that have been copied, which other views may show too. */
  notePiece(piece: Piece): void {
    if (piece.length > 0) this.#pieces.push(piece);
  }

  /** The keys that make up an object. Throws if a symbol is among them. */
  keysOf(value: object): Array<string> {
    if (!this.classes.arePlain && !this.isLenient) refuseSymbols(value);
    const keys = Object.keys(value);
    return this.classes.arePlain && hasCode(value)
      ? keys.filter((key) => typeof value[key as never] !== "function" || callbacks.has(value[key as never]))
      : keys;
  }

  record(value: object): void {
    const keys = this.keysOf(value), shape = this.#nesting.isOn ? undefined : shapeOf(keys, this.isStored);
    if (shape === undefined) {
      this.byte(Tag.Dictionary);
      return this.fields(value, keys);
    }
    if (shape.payload === this.#payload) {
      this.byte(Tag.SameShape);
      this.size(shape.number);
    } else {
      shape.payload = this.#payload;
      shape.number = this.#shapes++;
      this.byte(Tag.NewShape);
      this.int32(shape.hash);
      this.words(shape.words);
    }
    let i = 0;
    try {
      // In a for-in loop V8 reads each property by its position, whatever the shape.
      for (const key in value) {
        if (key !== keys[i]) break;
        this.value((value as Record<string, unknown>)[key]);
        i++;
      }
      // A getter has changed the object meanwhile.
      for (; i < keys.length; i++) this.value((value as Record<string, unknown>)[keys[i]]);
    } catch (error) {
      throw within(stepTo(keys[i]), error);
    }
  }

  array(value: ReadonlyArray<unknown>): void {
    const length = value.length;
    if (!isDense(value)) {
      this.byte(Tag.SparseArray);
      this.size(length);
      return this.fields(value, Object.keys(value));
    }
    // A codec's parts must stay a list.
    if (length >= MANY && this.#unbuilt.length === 0 && this.texts(Tag.Texts, value)) return;
    this.byte(Tag.Array);
    this.size(length);
    if (this.#nesting.isOn) this.#elementsLater(value, length);
    else this.#elements(value, length);
  }

  #elementsLater(value: ReadonlyArray<unknown>, length: number): void {
    this.parts(() => this.#elements(value, length));
  }

  #elements(value: ReadonlyArray<unknown>, length: number): void {
    let i = length >= MANY && typeof value[0] === "number" ? this.numbers(value, length) : 0;
    try {
      for (; i < length; i++) this.value(value[i]);
    } catch (error) {
      throw within(`[${i}]`, error);
    }
  }

  /** Writes what a codec makes of a value. */
  coded(codec: TypeCodec, value: object): void {
    const isBuiltIn = codec.name.startsWith(BUILT_IN), prototype = Object.getPrototypeOf(value);
    this.byte(Tag.Coded);
    this.text(isBuiltIn ? codec.name : this.labelOf(codec.prototype));
    const subclass = prototype === codec.prototype ? "" : String(prototype.constructor.name);
    this.text(isBuiltIn ? "" : this.isLenient ? THROWN + subclass : subclass);
    const putOff = this.#nesting.count, unfinished = this.#unfinished;
    if (putOff > 0) this.#unfinished = this.#objects.count;
    this.#unbuilt.push(value);
    try {
      this.value(codec.encode(value));
      this.#nesting.catchUp(putOff);
    } catch (error) {
      // The path and the reason could quote the secret.
      if (codec.name !== `${BUILT_IN}Redacted`) throw within(`.<${codec.name}>`, error);
      throw new Uncloneable("is Redacted, and holds what cannot cross or has been wiped; redact plain data");
    }
    this.#unbuilt.pop();
    this.#unfinished = unfinished;
  }

  /** Makes `value` an attachment, and returns its number. */
  attach(value: unknown, how: "shared" | "moved"): number {
    if (this.leavesProcess && how === "shared") throw cannotLeave(value as object);
    // WebAssembly can make such memory on any page.
    if (!HAS_SHARED_MEMORY && isSharedBuffer(Object(value).buffer ?? value)) throw notIsolated();
    const attachments = this.#attachments ??= { values: [], moved: [], marked: [], state: "owned", shared: undefined };
    const attached = this.#attached ??= new Map();
    if (!attached.has(value)) {
      attached.set(value, attachments.values.push(value) - 1);
      if (how === "moved") attachments.moved.push(value as Movable);
    }
    return attached.get(value)!;
  }

  /** Writes the number of a shared input. */
  share(input: SharedInput): void {
    const { id } = input.content;
    const shared = this.#shared ??= input.alone;
    if (!shared.has(id)) {
      // The first is borrowed, and must stay as it is.
      const own = shared.size === 1 ? new Map(shared) : shared as Map<number, SharedInput>;
      this.#shared = own.set(id, input);
    }
    this.byte(Tag.SharedInput);
    this.size(id);
  }

  /** Starts an instance of a listed class. */
  instance(prototype: object): void {
    this.byte(Tag.Instance);
    this.text(this.labelOf(prototype));
  }

  /** What stands for a listed class. */
  labelOf(prototype: object): string {
    return labelOf(this.classes, prototype);
  }

  /** An encoder for another payload, with the same classes. */
  sibling(): Encoder {
    return Object.assign(new Encoder(this.#instance), { classes: this.classes });
  }

  /** The number of `value`, if it is an attachment already. */
  attachmentOf(value: unknown): number | undefined {
    return this.#attached?.get(value);
  }

  #object(value: object): void {
    const number = this.#objects.add(value);
    if (number >= 0) {
      if (this.#unbuilt.length > 0 && this.#unbuilt.includes(value)) {
        throw new Uncloneable("refers back to a value that its codec can only rebuild afterwards; leave the cycle out");
      }
      if (number < this.#unfinished) {
        throw new Uncloneable(`is both in a codec's value and in one that is over ${MAX_RECURSION} deep; copy it`);
      }
      this.byte(Tag.Ref);
      return this.size(number);
    }
    transfers.marks?.get(value)?.forEach((item) => this.#borrow(item));
    const prototype = Object.getPrototypeOf(value), nesting = this.#nesting, depth = nesting.depth++;
    if (depth >= MAX_RECURSION) this.#withoutParts(value);
    else if (prototype === Object.prototype) this.record(value);
    else if (prototype === Array.prototype) this.array(value as Array<unknown>);
    else {
      if (!ArrayBuffer.isView(value) && isError(value)) nesting.depth += ERROR_DEPTH - 1;
      this.#instance(this, value);
    }
    if (depth === 0 && nesting.count + this.#pieces.length > 0) this.#endOutermost();
    nesting.depth = depth;
  }

  #withoutParts(value: object): void {
    this.#nesting.check();
    this.newTag(Tag.Later);
    this.#nesting.during(() => this.#instance(this, value));
  }

  /** Writes what was put off, and has the pieces that overlap refer to one copy of their bytes. */
  #endOutermost(): void {
    this.#nesting.catchUp(0);
    const joined = this.#pieces.length > 1 ? joinOverlaps(this.#pieces, this.written) : undefined;
    this.#pieces.length = 0;
    if (joined === undefined || joined.length === 0) return;
    const written = this.written.slice(), emptied = new Map<unknown, ArrayBuffer>();
    this.truncate(0);
    let done = 0;
    for (const { buffer, view, offset, length, start, end, copy } of joined) {
      if (copy !== undefined) emptied.set(copy, new ArrayBuffer(0));
      this.raw(written.subarray(done, start));
      this.attached(this.attach(buffer, "moved"), view, offset, length);
      done = end;
    }
    this.raw(written.subarray(done));
    replaceIn(this.#attachments!, emptied);
  }

  /** Writes a tag that stored values have only from version 4 on. */
  newTag(tag: number): void {
    this.byte(tag);
  }

  /** Writes a reference to an attachment, or a view of the class `view` on one. */
  attached(number: number, view?: string, offset = 0, length = 0): void {
    this.byte(view === undefined ? Tag.Attachment : Tag.AttachedView);
    if (view !== undefined) this.text(view);
    for (const size of view === undefined ? [number] : [number, offset, length]) this.size(size);
  }

  /** Writes an object, or takes back what it has written of it and describes it instead. */
  #leniently(value: object): void {
    const { length } = this, objects = this.#objects.count, shapes = this.#shapes, { depth, count } = this.#nesting;
    const unbuilt = this.#unbuilt.length, unfinished = this.#unfinished, pieces = this.#pieces.length;
    try {
      this.#object(value);
    } catch {
      this.truncate(length);
      this.#objects.truncate(objects, value);
      this.#backTo(depth, count, unbuilt, unfinished, pieces);
      this.#shapes = shapes;
      this.#payload = ++payloads; // Shapes are spelt out anew.
      this.text(describe(value));
    }
  }

  /** After a refusal. */
  #backTo(depth: number, putOff: number, unbuilt: number, unfinished: number, pieces: number): void {
    this.#nesting.depth = depth;
    this.#unbuilt.length = unbuilt;
    this.#unfinished = unfinished;
    this.#pieces.length = pieces;
    this.#nesting.truncate(putOff);
  }

  /** A string that does not fit shared memory takes the port as it is, since it cannot change meanwhile. */
  #hugeText(text: string): void {
    if (this.isStored || this.keepsText || (text.length < MOST_TEXT_BYTES && !WIDE.test(text))) return this.text(text);
    if ((this.#attachedText += text.length) > MOST_ATTACHED_TEXT) return this.text(text);
    this.byte(Tag.LongText);
    this.size(this.attach(text, "shared"));
  }

  /** For a function or a symbol. A plain tree drops a function, which in a list leaves `undefined`. */
  #code(value: unknown): void {
    const callback = callbacks.get(value as object);
    if (this.isLenient) this.text(describe(value));
    else if (callback !== undefined && this.isInput) {
      (this.#callbacks ??= new Map()).set(callback.id ??= nextId(), value);
      this.byte(Tag.Callback);
      this.size(callback.id);
    } else if (this.classes.arePlain && typeof value === "function" && !callback && this.#nesting.depth > 0) {
      this.byte(Tag.Undefined);
    } else throw new Uncloneable(describeCode(value, this.isInput));
  }

  #borrow(item: Movable): void {
    if (this.attachmentOf(item) !== undefined) return;
    if (movedAway.has(item)) throw new Uncloneable(SPENT);
    if (ArrayBuffer.isView(item)) throw new Uncloneable("has a view in its transfer list; list the view's 'buffer'");
    if (isSharedBuffer(item)) return; // It is not copied in any case.
    if (this.leavesProcess) {
      if (isBuffer(item)) return;
      throw cannotLeave(Object(item));
    }
    this.attach(item, "moved");
    this.#attachments!.marked.push(item);
    this.#attachments!.state = "lent";
  }
}

export function cannotLeave(value: object): Uncloneable {
  return new Uncloneable(`holds a ${value.constructor.name}, which cannot leave the process; send its content`);
}

export function notIsolated(): Uncloneable {
  return new Uncloneable(`cannot be shared, as ${NEEDS_ISOLATION}`);
}

/** For the bytes of a value that goes through a pipe. */
export function refuseIfTooLarge(bytes: number): void {
  if (bytes <= MAX_PIPED_MEBIBYTES * 2 ** 20) return;
  throw new Uncloneable(
    `passes the limit of ${MAX_PIPED_MEBIBYTES} MiB between processes; send it in parts, or in a file`,
  );
}

function refuseSymbols(value: object): void {
  const symbols = Object.getOwnPropertySymbols(value);
  for (let i = 0; i < symbols.length; i++) {
    if (Object.prototype.propertyIsEnumerable.call(value, symbols[i])) throw symbolRefused(symbols[i]);
  }
}

/** True if a function is among the fields. It may be an inherited one. */
function hasCode(value: object): boolean {
  for (const key in value) if (typeof value[key as never] === "function") return true;
  return false;
}

/** True if the array has its elements and nothing else. */
function isDense(array: ReadonlyArray<unknown>): boolean {
  // Listing keys is the quicker for a short array, but makes a string per element of a long one.
  if ((array.length < 1024 ? Object.keys(array) : Object.values(array)).length !== array.length) return false;
  // As many holes as named properties would pass that count.
  for (let i = 0; i < array.length; i++) if (array[i] === undefined && !(i in array)) return false;
  return true;
}
