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

/** One of the first that is among the second, or with `writes` is even a part of the same buffer as one of those. */
export function commonTo(
  first: ReadonlyArray<Bytes>,
  second: ReadonlyArray<Bytes>,
  writes: boolean,
): Bytes | undefined {
  // Node cuts small Buffers that have nothing to do with one another from one block.
  const wholeOf = (it: Bytes): unknown => writes && it.constructor.name !== "Buffer" ? bufferOf(it) : it;
  const others = new Set(second.map(wholeOf));
  return first.find((it) => others.has(wholeOf(it)));
}

const bufferOf = (bytes: Bytes): ArrayBufferLike => ArrayBuffer.isView(bytes) ? bytes.buffer : bytes;
