/** What to tell a user whose value cannot cross. A test follows each of these remedies. */
import { callbacks, type Classes, NO_CLASSES } from "../definition.ts";
import { isOfEffect } from "../platform/effect/effect_ids.ts";
import { isMovableObject } from "../platform/realms.ts";
import { hiddenStateOf, isOfRuntime } from "./classes.ts";

const STREAM_IT = "collect it into an array, or run its handler with 'stream'";
const PLAIN = `set 'instances: "plain"' to send only its data fields`;

/** For an Effect or a Stream, which is code: what it is, and what to do instead. */
export function describeEffect(value: object): string | undefined {
  if (isOfEffect("Effect", value)) {
    return "is an Effect; a handler may return one, but not inside a promise or another value";
  }
  return isOfEffect("Stream", value) ? `is a Stream; ${STREAM_IT}` : undefined;
}

/** The same for a function or a symbol. */
export function describeCode(value: unknown, isInput: boolean): string {
  if (callbacks.has(value as object)) {
    return "is a callback, which can only be in the input of a task for a pool on this machine, outside any 'share'";
  }
  const remedy = isInput && typeof value === "function" ? ", or wrap it in 'callback' to have it run on the host" : "";
  return `is a ${typeof value}; send plain data in its place${remedy}`;
}

/** Says what an instance that cannot cross is, and what to do instead. */
export function describeRefusal(value: object, classes: Classes): string {
  const prototype = Object.getPrototypeOf(value);
  return `is an instance of ${prototype.constructor?.name || "a class"}; ${remedyFor(value, prototype, classes)}`;
}

function remedyFor(value: object, prototype: object, classes: Classes): string {
  if (isMovableObject(value)) return "move it with 'transfer'";
  if (value instanceof Promise) return "await it first";
  if (isOfRuntime(prototype)) return "next" in value ? STREAM_IT : "send what you need of it as plain data";
  if (classes === NO_CLASSES) return "send plain data";
  if (!Object.hasOwn(prototype, "constructor") || prototype.constructor.name === "") return PLAIN;
  const codec = "add a 'codec' for its class to the task set's 'codecs'";
  if (hiddenStateOf(value, prototype) !== undefined) return codec;
  const hasCode = Reflect.ownKeys(value).some((key) => {
    const { enumerable, value: field } = Object.getOwnPropertyDescriptor(value, key)!;
    return enumerable && (typeof key === "symbol" || typeof field === "function");
  });
  return hasCode
    ? `${codec}, or ${PLAIN}`
    : `list the class in the task set's 'classes' if its own fields are all of it, or ${PLAIN}`;
}
