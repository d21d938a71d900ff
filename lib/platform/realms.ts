/**
 * `node:vm`, and test runners that use it, give a program several realms, each with built-in classes of its own.
 * `instanceof` knows only those of this one.
 */

const BUILT_IN =
  /^(Object|Array|Map|Set|Date|RegExp|Number|String|Boolean|BigInt|DataView|\w*(Error|Array|ArrayBuffer))$/;

/** This realm's counterpart of a built-in prototype of any realm. Any other prototype is given back. */
export function inThisRealm(prototype: object): object {
  if (prototype instanceof Object || prototype === Object.prototype) return prototype;
  const type = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value;
  const isBuiltIn = typeof type === "function" && BUILT_IN.test(type.name) && isNative(type);
  return isBuiltIn && Reflect.get(globalThis, type.name)?.prototype || prototype;
}

/** True for a function of the engine's own. */
export function isNative(code: () => unknown): boolean {
  return /\{\s*\[native code\]\s*\}$/.test(Function.prototype.toString.call(code));
}

export function isError(value: unknown): value is Error {
  return value instanceof Error || Object.prototype.toString.call(value) === "[object Error]";
}

export function isBuffer(value: unknown): value is ArrayBuffer {
  return (value as ArrayBuffer | undefined)?.[Symbol.toStringTag] === "ArrayBuffer";
}

export function isSharedBuffer(value: unknown): value is SharedArrayBuffer {
  return (value as SharedArrayBuffer | undefined)?.[Symbol.toStringTag] === "SharedArrayBuffer";
}

/** The last four are a browser's. */
const MOVABLE =
  "MessagePort ReadableStream WritableStream TransformStream OffscreenCanvas ImageBitmap VideoFrame AudioData";

/** True for an object, other than a buffer, that `transfer` can move. */
export function isMovableObject(value: unknown): boolean {
  return MOVABLE.split(" ").some((name) => name in globalThis && value instanceof Reflect.get(globalThis, name));
}
