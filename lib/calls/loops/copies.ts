/** Finds the bytes that every task of a loop would be sent a copy of. */
import { isBuffer } from "../../platform/realms.ts";

type Bytes = ArrayBuffer | ArrayBufferView;

/** The buffers and views in an input that are not in shared memory. A `share` hides its value. */
export function copiedIn(input: unknown): Array<Bytes> {
  const found: Array<Bytes> = [], seen = new Set([input]);
  for (const value of seen) {
    if (typeof value !== "object" || value === null) continue;
    if (isBuffer(value) || ArrayBuffer.isView(value)) {
      if (isBuffer(bufferOf(value))) found.push(value);
      continue;
    }
    const parts = value instanceof Map || value instanceof Set ? value.entries() : Object.values(value);
    for (const part of parts) if (typeof part === "object") seen.add(part);
  }
  return found;
}

/** One of the first that has a byte in common with one of the second, or with `writes` even a buffer. */
export function overlapIn(
  first: ReadonlyArray<Bytes>,
  second: ReadonlyArray<Bytes>,
  writes: boolean,
): Bytes | undefined {
  const byBuffer = new Map<unknown, Array<Bytes>>();
  for (const it of second) (byBuffer.get(bufferOf(it)) ?? byBuffer.set(bufferOf(it), []).get(bufferOf(it))!).push(it);
  const overlap = (a: Bytes, b: Bytes): boolean => Math.max(startOf(a), startOf(b)) < Math.min(endOf(a), endOf(b));
  // Node cuts small Buffers that have nothing to do with one another from one block.
  const isPart = (a: Bytes): boolean => writes && a.constructor.name !== "Buffer";
  return first.find((a) => byBuffer.get(bufferOf(a))?.some((b) => isPart(a) || overlap(a, b)));
}

const bufferOf = (bytes: Bytes): ArrayBufferLike => ArrayBuffer.isView(bytes) ? bytes.buffer : bytes;
const startOf = (bytes: Bytes): number => ArrayBuffer.isView(bytes) ? bytes.byteOffset : 0;
const endOf = (bytes: Bytes): number => startOf(bytes) + bytes.byteLength;
