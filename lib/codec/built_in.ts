/**
 * The codecs that every task set has. Each turns its value into a list of parts. Stored jobs hold these names and
 * lists, and a stored list may be damaged, so a codec checks every part that it hands to a constructor.
 */
import type { TypeCodec } from "../definition.ts";
import { Buffer } from "../platform/bytes.ts";
import { effectCodecName, type EffectKind, openRedacted } from "../platform/effect/effect_ids.ts";
import { IS_BROWSER } from "../platform/process.ts";
import { isBuffer } from "../platform/realms.ts";
import { VIEW_CLASSES } from "./format.ts";

/** No class has a name that starts with this. */
export const BUILT_IN = "@";

/** Which part of Effect a value needs. `ConfigError` comes with all of Schema, so it is loaded apart. */
export type EffectPart = "values" | "config";

/** Thrown on reading one of Effect's data types in a thread that has not loaded it. Load it and try again. */
export class NeedsEffect extends Error {
  readonly part: EffectPart;

  constructor(part: EffectPart = "values") {
    super();
    this.part = part;
  }
}

/** If an error of decoding says that a part of Effect must be loaded first: that part. */
export function needsEffect(error: unknown): EffectPart | undefined {
  return error instanceof NeedsEffect ? error.part : undefined;
}

// deno-lint-ignore no-explicit-any
type Any = any;

const byName = new Map<string, TypeCodec>();
const byPrototype = new Map<object, TypeCodec>();

/** Adds a codec. Without `prototype`, its values are recognised in some other way. */
function addBuiltIn(
  name: string,
  encode: (value: Any) => Array<unknown>,
  decode: (parts: Array<Any>) => unknown,
  prototype?: object,
): TypeCodec {
  const codec = { name: BUILT_IN + name, prototype: prototype ?? Object.prototype, encode, decode };
  byName.set(codec.name, codec);
  if (prototype !== undefined) byPrototype.set(prototype, codec);
  return codec;
}

/** The codec that a stored name stands for. */
export function builtInNamed(name: string): TypeCodec {
  const codec = byName.get(name);
  if (codec !== undefined) return codec;
  throw new RangeError(`The encoded value has the type ${JSON.stringify(name.slice(0, 80))}, which this runtime lacks`);
}

/** The codec for a value, if there is one. */
export function builtInFor(value: object, prototype: object): TypeCodec | undefined {
  const name = effectCodecName(value);
  if (name === undefined) return addGlobals(), byPrototype.get(prototype);
  if (name === "ConfigError" && Object.getPrototypeOf(prototype) === Object.prototype) {
    ConfigError ??= value.constructor as new () => object;
  }
  noteUse(name === "ConfigError" ? "config" : "values");
  return builtInNamed(BUILT_IN + name);
}

/** A part that must be a primitive of this type. */
export function checked(type: "string" | "number" | "bigint", part: unknown): Any {
  const found = typeof part;
  if (found !== type) throw new RangeError(`The encoded value has no ${type} where one belongs`);
  return part;
}

/** A list of keys and values in turn, as entries. */
export function pairsOf<T>(parts: ReadonlyArray<T>): Array<[T, T]> {
  return Array.from({ length: parts.length >> 1 }, (_, i) => [parts[2 * i], parts[2 * i + 1]]);
}

/** A view of the class `name`. Without `byteLength`, it follows the length of its buffer. */
export function viewOf(name: string, buffer: ArrayBuffer, offset: number, byteLength?: number): ArrayBufferView {
  if (name === "Buffer") return Buffer.from(buffer, offset, byteLength);
  if (!VIEW_CLASSES.includes(name)) throw new RangeError(`The encoded value has the unknown view ${name}`);
  const View = (globalThis as unknown as Record<string, Uint8ArrayConstructor>)[name];
  return new View(buffer, offset, byteLength === undefined ? undefined : byteLength / (View.BYTES_PER_ELEMENT ?? 1));
}

/** For a view that follows the length of a resizable buffer. */
export const trackingView: TypeCodec = addBuiltIn(
  "TrackingView",
  (view) => [view instanceof DataView ? "DataView" : view[Symbol.toStringTag], view.buffer, view.byteOffset],
  ([name, buffer, offset]) => {
    if (!isBuffer(buffer)) throw new RangeError("The encoded value has a view without a buffer");
    return viewOf(checked("string", name), buffer, checked("number", offset));
  },
);

/** For a `DOMException` that has a cause. */
export const causedException: TypeCodec = addBuiltIn(
  "DOMException",
  (error) => [error.name, error.message, error.stack, error.cause, ...Object.entries(error).flat()],
  ([name, message, stack, cause, ...fields]) => {
    const error = new DOMException(checked("string", message), checked("string", name));
    for (const [i, [key, value]] of [["stack", stack], ["cause", cause], ...pairsOf(fields)].entries()) {
      Object.defineProperty(error, checked("string", key), {
        value,
        enumerable: i > 1,
        writable: true,
        configurable: true,
      });
    }
    return error;
  },
);

/** What only Effect's own code can do with its data types. */
export interface EffectValues {
  readonly yieldable: object;
  /** Tells `keep` of the value before reading its content if it can, since the content may refer back to it. */
  build(kind: EffectKind, content: () => unknown, keep: (value: unknown) => void): void;
  readonly fromParts: Record<keyof typeof effectParts, (parts: Array<Any>) => unknown>;
}

let effectValues: EffectValues | undefined;
let ConfigError: (new (cause: string) => object) | undefined;
const usedParts = new Set<EffectPart>();
const onFirstUse = new Set<(part: EffectPart) => void>();

export function isLoaded(part: EffectPart): boolean {
  return (part === "config" ? ConfigError : effectValues) !== undefined;
}

/** For a value that is being written, and that its reader cannot rebuild without this part. */
export function noteUse(part: EffectPart): void {
  if (!usedParts.has(part) && usedParts.add(part)) onFirstUse.forEach((listener) => listener(part));
}

/** For a thread, which must warn its host in time, and for a host, which may have to read its own inputs back. */
export function watchUses(listener: (part: EffectPart) => void): void {
  onFirstUse.add(listener);
  usedParts.forEach((part) => listener(part));
}

export function installEffectValues(values: EffectValues): void {
  effectValues = values;
}

/** Throws `NeedsEffect`. */
export function loadedEffect(): EffectValues {
  if (effectValues === undefined) throw new NeedsEffect();
  return effectValues;
}

/** These do without Effect, as a value may be changed while that loads. */
const effectParts = {
  Chunk: (chunk: Any): Array<unknown> => [...chunk],
  HashSet: (set: Any): Array<unknown> => [...set],
  HashMap: (map: Any): Array<unknown> => [...map].flat(),
  BigDecimal: ({ value, scale }: Any): Array<unknown> => [value, scale],
  Redacted: (redacted: Any): Array<unknown> => [openRedacted(redacted), redacted.label ?? ""],
  Exit: (exit: Any): Array<unknown> =>
    exit._tag === "Success" ? ["Success", exit.value] : effectParts.Cause(exit.cause),
  /** A reason's annotations, which say where in its thread it arose, are left behind. */
  Cause: ({ reasons }: Any): Array<unknown> =>
    reasons.flatMap((it: Any) => [it._tag, it._tag === "Fail" ? it.error : it._tag === "Die" ? it.defect : it.fiberId]),
};

for (const name of Object.keys(effectParts) as Array<keyof typeof effectParts>) {
  addBuiltIn(name, effectParts[name], (parts) => loadedEffect().fromParts[name](parts));
}

export function installConfigError(type: NonNullable<typeof ConfigError>): void {
  ConfigError = type;
}

addBuiltIn("ConfigError", ({ message, cause }) => [message, cause], ([message, cause]) => {
  if (ConfigError === undefined) throw new NeedsEffect("config");
  // It takes its message from its cause, which may no longer give the same.
  return Object.assign(new ConfigError(checked("string", message)), { cause });
});

const TEMPORAL = [
  "Instant",
  "ZonedDateTime",
  "PlainDate",
  "PlainTime",
  "PlainDateTime",
  "PlainYearMonth",
  "PlainMonthDay",
  "Duration",
];
const DURATION_UNITS = "years months weeks days hours minutes seconds milliseconds microseconds nanoseconds".split(" ");

let hasGlobals = false;

/** Only on demand, since naming some of these makes the runtime load them. */
export function addGlobals(): void {
  if (hasGlobals) return;
  hasGlobals = true;
  for (const type of [Headers, URLSearchParams]) {
    const decode = (parts: Array<unknown>): unknown => new type(pairsOf(parts.map((part) => checked("string", part))));
    addBuiltIn(type.name, (entries) => [...entries].flat(), decode, type.prototype);
  }
  const { ImageData, Temporal } = globalThis as Any;
  if (IS_BROWSER) {
    addBuiltIn(
      "ImageData",
      ({ data, width, height, colorSpace, pixelFormat }) => [data, width, height, { colorSpace, pixelFormat }],
      (parts) => new ImageData(...parts),
      ImageData.prototype,
    );
  }
  for (const name of Temporal === undefined ? [] : TEMPORAL) {
    const type = Temporal[name];
    const [encode, decode]: [TypeCodec["encode"], TypeCodec["decode"]] = name === "Duration"
      // Its text would balance the units below a second.
      ? [
        (it) => DURATION_UNITS.map((unit) => it[unit]),
        (parts) => new type(...parts.slice(0, 10).map(checked.bind(null, "number"))),
      ]
      : name === "ZonedDateTime"
      // Its text would fail where the rules of its zone have changed.
      ? [
        (it) => [it.epochNanoseconds, it.timeZoneId, it.calendarId],
        ([time, zone, calendar]) =>
          new type(checked("bigint", time), checked("string", zone), checked("string", calendar)),
      ]
      : [(it) => [it.toString({ calendarName: "always" })], ([text]) => type.from(checked("string", text))];
    addBuiltIn(`Temporal.${name}`, encode as never, decode, type.prototype);
  }
}
