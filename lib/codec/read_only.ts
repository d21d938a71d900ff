/** Keeps the tasks of a thread from changing the one copy of a `share` that they all have. */
import type { Classes } from "../definition.ts";
import { isSharedBuffer } from "../platform/realms.ts";
import { baseOf } from "./classes.ts";

/** Stands in for a method that would change a `share`. */
function refuseChange(): never {
  throw new TypeError("Cannot change the value of a 'share', as other tasks read it too; change a copy of it");
}

const guards = (names: ReadonlyArray<string>): PropertyDescriptorMap =>
  Object.fromEntries(names.map((name) => [name, { value: refuseChange }]));

/** Freezing leaves the contents of these open to their methods. */
const GUARDS = new Map<object, PropertyDescriptorMap>([
  [Map.prototype, guards(["set", "delete", "clear", "getOrInsert", "getOrInsertComputed"])],
  [Set.prototype, guards(["add", "delete", "clear"])],
  [Date.prototype, guards(Object.getOwnPropertyNames(Date.prototype).filter((name) => name.startsWith("set")))],
]);
/** The elements of a typed array cannot be frozen at all. */
const VIEW_GUARDS = guards(["set", "fill", "sort", "reverse", "copyWithin"]);

/** Leaves alone what may change itself as it is read: a `RegExp`, Effect's types, and whatever a codec has made. */
export function makeReadOnly(object: object, { names, codecs }: Classes): void {
  const prototype = Object.getPrototypeOf(object);
  if (prototype === Object.prototype || prototype === Array.prototype || prototype === null) Object.freeze(object);
  else if (ArrayBuffer.isView(object)) {
    if (!isSharedBuffer(object.buffer)) Object.defineProperties(object, VIEW_GUARDS);
  } else if ((GUARDS.has(prototype) || names.has(prototype)) && !codecs.has(prototype)) {
    const base = baseOf(prototype);
    if (base !== RegExp.prototype) Object.freeze(Object.defineProperties(object, GUARDS.get(base) ?? {}));
  }
}
