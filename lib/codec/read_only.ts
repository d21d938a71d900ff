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
/** For `Headers`, `URLSearchParams` and `FormData`, which cannot be frozen as they keep notes in their fields. */
const LIST_GUARDS = guards(["append", "set", "delete", "sort"]);
const URL_PARTS = "href protocol username password host hostname port pathname search hash".split(" ") as Array<
  keyof URL
>;

/** Leaves alone what may change itself as it is read: a `RegExp`, and Effect's types. */
export function makeReadOnly(object: object, { names }: Classes): void {
  const prototype = Object.getPrototypeOf(object);
  if (prototype === Object.prototype || prototype === Array.prototype || prototype === null) Object.freeze(object);
  else if (ArrayBuffer.isView(object)) {
    if (!isSharedBuffer(object.buffer)) Object.defineProperties(object, VIEW_GUARDS);
  } else if (prototype === URL.prototype) {
    const url = object as URL;
    Object.defineProperties(url.searchParams, LIST_GUARDS);
    for (const part of URL_PARTS) {
      Object.defineProperty(url, part, { get: () => Reflect.get(prototype, part, url), set: refuseChange });
    }
  } else if (["Headers", "URLSearchParams", "FormData"].includes(prototype[Symbol.toStringTag])) {
    Object.defineProperties(object, LIST_GUARDS);
  } else if (GUARDS.has(prototype) || names.has(prototype)) {
    const base = baseOf(prototype);
    if (base !== RegExp.prototype) Object.freeze(Object.defineProperties(object, GUARDS.get(base) ?? {}));
  }
}
