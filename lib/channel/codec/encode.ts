import type { Classes } from "../../definition.ts";
import { encodeInstance } from "./encode_instance.ts";
import { Encoder, within } from "./encoder.ts";
import type { Payload } from "./payload.ts";

/** Absent while in use: a getter may submit a task of its own, which then needs another encoder. */
let spare: Encoder | undefined = new Encoder(encodeInstance);

/**
 * Reads `value` once into a payload, followed by `trailer` if there is one. Throws `Uncloneable`
 * for a value that would not arrive equal.
 */
export function encode(value: unknown, classes: Classes, trailer?: unknown): Payload {
  const encoder = spare ?? new Encoder(encodeInstance);
  spare = undefined;
  try {
    encoder.classes = classes;
    encoder.value(value);
    if (trailer !== undefined) encoder.value(trailer);
    return encoder.end();
  } catch (error) {
    encoder.reclaim(encoder.end());
    throw within("", error);
  } finally {
    spare = encoder;
  }
}

/** Offers the memory of a payload that has been sent to the next `encode`. */
export function reclaim(payload: Payload): void {
  spare?.reclaim(payload);
}
