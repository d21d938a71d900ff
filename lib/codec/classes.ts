/** What an instance inherits from, and whether a copy of its own fields is known to lose some of its state. */
import { inThisRealm, isError, isNative } from "../platform/realms.ts";
import { ERROR_CLASSES } from "./format.ts";
import { Uncloneable } from "./refusal.ts";

/** The built-in classes whose state the codec carries, even for an instance of a subclass. */
const CARRIED = new Set<object>([
  ...[Object, Array, Map, Set, Date, RegExp].map(({ prototype }) => prototype),
  ...[...ERROR_CLASSES.values()].map(({ prototype }) => prototype),
]);

const verdicts = new WeakMap<object, string | undefined>();

/** A prototype and all that it inherits from, with this realm's built-in ones in place of another's. */
export function lineage(prototype: object | null): Array<object> {
  const bases: Array<object> = [];
  for (let base = prototype; base !== null; base = Object.getPrototypeOf(base)) bases.push(inThisRealm(base));
  return bases;
}

/** Those of a lineage that come before the built-in class that it extends. */
function ownLineage(prototype: object): Array<object> {
  const all = lineage(prototype), end = all.findIndex((base) => CARRIED.has(base));
  return end < 0 ? all : all.slice(0, end);
}

/** The built-in class at the bottom of a lineage. */
export function baseOf(prototype: object): object {
  return lineage(prototype).find((base) => CARRIED.has(base)) ?? Object.prototype;
}

/** True if the prototype is, or extends, one of the runtime's own whose state is out of reach, such as `Response`. */
export function isOfRuntime(prototype: object): boolean {
  return ownLineage(prototype).some((base) => {
    const type = Object.getOwnPropertyDescriptor(base, "constructor")?.value;
    // Iterators and generators have no class of their own.
    if (typeof type !== "function") return Object.hasOwn(base, Symbol.toStringTag) || Object.hasOwn(base, "next");
    const global = Object.getOwnPropertyDescriptor(globalThis, type.name);
    // A program's own globals are enumerable.
    return (global?.enumerable === false && Reflect.get(globalThis, type.name) === type) ||
      Reflect.get(globalThis, "Deno")?.[type.name as never] === type ||
      isNative(type);
  });
}

/** The name of the class that keeps state of `value` hidden, if one does. The first instance decides for its class. */
export function hiddenStateOf(value: object, prototype: object): string | undefined {
  if (!verdicts.has(prototype)) {
    const keeper = ownLineage(prototype).find((base) => isOfRuntime(base) || hasSecretGetter(base, value));
    verdicts.set(prototype, keeper && (keeper.constructor.name || "a class"));
  }
  return verdicts.get(prototype);
}

/** For an instance of a listed class. Throws `Uncloneable`. */
export function refuseHiddenState(value: object, prototype: object): void {
  const keeper = hiddenStateOf(value, prototype);
  if (keeper === undefined) return;
  throw new Uncloneable(`has private state, from ${keeper}; move its class from 'classes' to 'codecs', with a 'codec'`);
}

/** True for a getter that finds something in the instance, and nothing in a copy of it. */
function hasSecretGetter(prototype: object, value: object): boolean {
  if (baseOf(prototype) !== Object.prototype && !isError(value)) return false;
  const copy = Object.create(Object.getPrototypeOf(value), Object.getOwnPropertyDescriptors(value));
  const finds = (get: () => unknown, target: object): boolean => {
    try {
      return get.call(target) !== undefined;
    } catch {
      return false;
    }
  };
  const getters = Object.values(Object.getOwnPropertyDescriptors(prototype)).flatMap(({ get }) => get ?? []);
  return getters.some((get) => !finds(get, copy) && finds(get, value));
}
