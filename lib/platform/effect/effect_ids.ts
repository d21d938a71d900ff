/**
 * Recognises Effect's values without loading Effect, which would cost each thread 60 ms and 17 MiB. The ids and
 * the fields that this reads are private to Effect.
 */
// deno-lint-ignore-file no-explicit-any

/** The property that marks each of Effect's types. */
export const EffectId = {
  Effect: "~effect/Effect",
  Stream: "~effect/Stream",
  Logger: "~effect/Logger",
  Option: "~effect/Option",
  Result: "~effect/Result",
  Duration: "~effect/Duration",
  DateTime: "~effect/DateTime",
  Chunk: "~effect/Chunk",
  HashMap: "~effect/HashMap",
  HashSet: "~effect/HashSet",
  BigDecimal: "~effect/BigDecimal",
  Redacted: "~effect/Redacted",
  Exit: "~effect/Exit",
  Cause: "~effect/Cause",
  SchemaError: "~effect/Schema/SchemaError",
  SchemaIssue: "~effect/SchemaIssue/Issue",
} as const;

/** True for a value of one of these types. Data may have any key, but no method. */
export function isOfEffect(type: keyof typeof EffectId, value: any): boolean {
  return typeof value?.pipe === "function" && EffectId[type] in value;
}

/** True for a key that Effect uses to mark a type. */
export function isEffectId(key: string): boolean {
  return key.startsWith("~");
}

/** The keys of two references whose modules are too large to load for their sake. */
export const ReferenceKey = {
  ConfigProvider: "effect/ConfigProvider",
  MetricRegistry: "effect/Metric/MetricRegistry",
} as const;

const CODED = ["Chunk", "HashMap", "HashSet", "BigDecimal", "Redacted", "Exit", "Cause"] as const;

/** The name of the built-in codec for one of Effect's data types. */
export function effectCodecName(value: any): string | undefined {
  // A `ConfigError` has no id, and is no `Error`.
  if (value._tag === "ConfigError" && value.name === "ConfigError" && !(value instanceof Error)) return "ConfigError";
  return CODED.find((name) => isOfEffect(name, value));
}

/** The kinds of Effect's data that {@linkcode effectContent} knows. Stored jobs hold these names. */
export type EffectKind = "None" | "Some" | "Success" | "Failure" | "Duration" | "Utc" | "Zoned";

/** What one of Effect's data types holds. */
export function effectContent(value: any): readonly [EffectKind, unknown] | undefined {
  if (isOfEffect("Option", value)) return [value._tag, value.value];
  if (isOfEffect("Result", value)) return [value._tag, value._tag === "Success" ? value.success : value.failure];
  if (isOfEffect("Duration", value)) {
    return ["Duration", value.value.millis ?? value.value.nanos ?? (value.value._tag === "Infinity" ? 1 : -1) / 0];
  }
  if (!isOfEffect("DateTime", value)) return undefined;
  const { _tag, epochMilliseconds, zone } = value;
  return _tag === "Utc" ? [_tag, epochMilliseconds] : [_tag, [epochMilliseconds, zone.id ?? zone.offset]];
}

/** By prototype, since each copy of Effect has its own. */
const registries = new WeakMap<object, WeakMap<object, unknown>>();

/** What a `Redacted` holds. Throws if it has been wiped. */
export function openRedacted(redacted: object): unknown {
  const prototype = Object.getPrototypeOf(redacted), registry = registries.get(prototype) ?? registryOf(redacted);
  if (!registry.has(redacted)) throw new Error("It has been wiped");
  registries.set(prototype, registry);
  return registry.get(redacted);
}

/**
 * Effect keeps the contents in a private `WeakMap`, and to import the module that reads it would take a turn of the
 * event loop, in which they could change. So this watches where the value's hash looks for them.
 */
function registryOf(redacted: any): WeakMap<object, unknown> {
  const { get } = WeakMap.prototype, asked: Array<WeakMap<object, unknown>> = [];
  WeakMap.prototype.get = function (this: WeakMap<object, unknown>): void {
    asked.push(this);
  };
  try {
    redacted["~effect/Hash"]();
  } finally {
    WeakMap.prototype.get = get;
  }
  return asked[0];
}
