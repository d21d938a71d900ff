import { builtIn, IS_BROWSER } from "./process.ts";

/** True where a `Map` is filled faster with keys that come from JSON. Under Bun and Node 24, it can be far slower. */
export const PARSES_KEYS_FAST: boolean = "Deno" in globalThis;

let serialize: ((value: unknown) => Uint8Array) | undefined;

/**
 * A long text as UTF-16, or as Latin-1 if it has a byte per character. Deno's `Buffer` takes thirty times as long as
 * V8's serializer, whose output ends with the string as the engine holds it. A browser has no way to these bytes.
 */
export function rawBytesOf(text: string): Uint8Array | undefined {
  if (IS_BROWSER) return undefined;
  const bytes = (serialize ??= builtIn("node:v8").serialize)(text);
  const length = bytes.length > 2 * text.length ? 2 * text.length : text.length;
  return new Uint8Array(bytes.buffer, bytes.byteOffset + bytes.length - length, length);
}
