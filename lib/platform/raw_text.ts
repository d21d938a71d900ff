import { process } from "./process.ts";

/** True where `Buffer` writes Latin-1 and UTF-16 at the speed of a copy. */
export const WRITES_TEXT_FAST: boolean = !("Deno" in globalThis);

/**
 * A long text as UTF-16, or as Latin-1 if it has a byte per character. Deno's `Buffer` takes thirty times as long as
 * V8's serializer, whose output ends with the string as the engine holds it.
 */
export function rawBytesOf(text: string): Uint8Array {
  const bytes = process.getBuiltinModule("node:v8").serialize(text);
  const length = bytes.length > 2 * text.length ? 2 * text.length : text.length;
  return new Uint8Array(bytes.buffer, bytes.byteOffset + bytes.length - length, length);
}
