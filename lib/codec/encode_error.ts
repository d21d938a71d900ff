/** Writes errors, which keep more than other objects do: their hidden fields, and what their class says of them. */
import { isEffectId, isOfEffect } from "../platform/effect/effect_ids.ts";
import { portableFields } from "../platform/effect/schema_issue.ts";
import { causedException, noteUse } from "./built_in.ts";
import { describe } from "./describe.ts";
import type { Encoder } from "./encoder.ts";
import { ERROR_CLASSES, METHODS, Tag, YIELDABLE } from "./format.ts";
import { hiddenStateOf, lineage, refuseHiddenState } from "./classes.ts";

const errorNames = new Map([...ERROR_CLASSES].map(([name, type]) => [type.prototype, name]));

/** What stood in for one of these would be called. */
const CALLED = ["toString", "toJSON", "valueOf", "constructor", "then"];

/** A getter may make a new error of its own class each time. Below this many of a class, getters give no objects. */
const MOST_NESTED = 3;
/** The prototypes of the errors that are being written. */
const unfinished: Array<object> = [];
/** An object with this prototype inherits no setter. One with none at all is much slower to fill. */
const BARE = Object.create(null);

export function writeError(encoder: Encoder, error: Error): void {
  const prototype = Object.getPrototypeOf(error), nesting = unfinished.filter((it) => it === prototype).length;
  unfinished.push(prototype);
  try {
    write(encoder, error, lineage(prototype), nesting < MOST_NESTED);
  } finally {
    unfinished.pop();
  }
}

function write(encoder: Encoder, error: Error, bases: Array<object>, followsGetters: boolean): void {
  let listed = bases.find((base) => encoder.classes.names.has(base) && !encoder.classes.codecs.has(base));
  if (error instanceof DOMException) {
    if (listed !== undefined) encoder.instance(listed);
    return writeException(encoder, error);
  }
  const known = bases.find((base) => errorNames.has(base))!;
  if (listed !== undefined && encoder.isLenient && hiddenStateOf(error, listed) !== undefined) listed = undefined;
  if (listed !== undefined) {
    refuseHiddenState(error, listed);
    encoder.instance(listed);
  }
  encoder.byte(Tag.Error);
  const isYieldable = isOfEffect("Effect", error), methods: Array<string> = [];
  if (listed === undefined && isYieldable) noteUse("values");
  encoder.text(listed === undefined && isYieldable ? YIELDABLE : errorNames.get(known)!);

  const shown = new Set(encoder.isLenient ? Object.keys(error) : encoder.keysOf(error));
  const keys = new Set(Object.getOwnPropertyNames(error));
  keys.add("stack"); // Firefox has a getter for it.
  // The receiver lacks this class, and with it whatever the prototype says about the error.
  for (const base of bases.slice(0, bases.indexOf(listed ?? known))) {
    for (const key of Object.getOwnPropertyNames(base)) if (!isEffectId(key)) keys.add(key);
  }
  const portable = portableFields(error), hidden = Object.create(BARE), visible = Object.create(BARE);
  for (const key of keys) {
    const isOwn = Object.hasOwn(error, key), value = read(encoder, shown.has(key) ? portable : error, key, isOwn);
    const isMethod = typeof value === "function" && (!shown.has(key) || CALLED.includes(key));
    const isKept = isOwn || (value !== undefined && (followsGetters || Object(value) !== value));
    if (!isMethod && isKept) (shown.has(key) ? visible : hidden)[key] = value;
    else if (isMethod && !CALLED.includes(key) && !(isYieldable && key === "pipe")) methods.push(key);
  }
  // What was thrown has no type that promises them.
  if (methods.length > 0 && !encoder.isLenient) hidden[METHODS] = methods;
  for (const symbol of encoder.isLenient ? Object.getOwnPropertySymbols(error) : []) {
    if (Object.prototype.propertyIsEnumerable.call(error, symbol)) {
      visible[String(symbol)] = read(encoder, error, symbol, true);
    }
  }
  for (const fields of [hidden, visible]) encoder.fields(fields, Object.keys(fields));
}

/** A getter of the class may not apply to this error, and says so by throwing. */
function read(encoder: Encoder, error: object, key: PropertyKey, isOwn: boolean): unknown {
  try {
    return Reflect.get(error, key);
  } catch (thrown) {
    if (isOwn && !encoder.isLenient) throw thrown;
    return isOwn ? describe(thrown) : undefined;
  }
}

function writeException(encoder: Encoder, error: DOMException): void {
  if (Object.hasOwn(error, "cause") && !Object.keys(error).includes("cause")) {
    return encoder.coded(causedException, error);
  }
  encoder.byte(Tag.DomException);
  for (const part of [error.name, error.message, error.stack]) encoder.value(part);
  encoder.fields(error, Object.keys(error));
}
