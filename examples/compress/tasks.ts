import { createHash } from "node:crypto";
import { brotliCompressSync } from "node:zlib";
import { defineTasks } from "@spindle/executor/task";

/** A file is compressed in blocks of this size, so that a large one needs no more memory than a small one. */
const BLOCK_BYTES = 4 * 1024 * 1024;
const block = new Uint8Array(BLOCK_BYTES);

export const tasks = defineTasks(import.meta, {
  /** Compresses and hashes one file. It writes nothing. */
  squeeze(path: string, { threadName }) {
    using file = Deno.openSync(path);
    const hash = createHash("sha256");
    let size = 0, packed = 0;
    for (let length; (length = file.readSync(block)) !== null; size += length) {
      hash.update(block.subarray(0, length));
      packed += brotliCompressSync(block.subarray(0, length)).length;
    }
    return { size, packed, sha256: hash.digest("hex"), threadName };
  },
});
