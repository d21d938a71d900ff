/** Values that are read and rebuilt in one thread. */
import type { Classes } from "../definition.ts";
import { transfer } from "../task.ts";
import { decode } from "./decode.ts";
import { encodeHeld } from "./encode.ts";
import type { Payload } from "./payload.ts";

/** The value of a payload that this thread has made, marked with `transfer` as it was. Throws what decoding throws. */
export function rebuild(payload: Payload, classes: Classes): unknown {
  const value = decode(payload, classes);
  return payload.usesTransfer ? transfer(value as object, payload.attachments!.marked) : value;
}

/**
 * Reads a value with a `Redacted`, which cannot be opened until Effect has been loaded, before its owner can change
 * it. Returns the way to a copy after that, or to the value itself if it cannot cross, for the encoder to say why.
 */
export function hold(value: unknown, classes: Classes): () => unknown {
  const payload = attempt(() => encodeHeld(value, classes));
  return () => (payload && attempt(() => rebuild(payload, classes))) ?? value;
}

function attempt<T>(step: () => T): T | undefined {
  try {
    return step();
  } catch {
    return undefined;
  }
}
