import { Buffer } from "node:buffer";
import process from "node:process";

let writeSync: ((descriptor: number, bytes: Uint8Array, offset: number) => number) | undefined;
let never: Int32Array | undefined;

/**
 * On Node a thread's output goes through the host, and a child's may wait in a buffer: it comes later than the task's
 * result, and not at all if the process ends first.
 * This has it written on the spot, as Deno does.
 */
export function writeOutputDirectly(): void {
  if ("Deno" in globalThis) return;
  for (const [stream, descriptor] of [[process.stdout, 1], [process.stderr, 2]] as const) {
    stream.write = (chunk: string | Uint8Array, ...rest: Array<unknown>): true => {
      const encoding = typeof rest[0] === "string" ? rest[0] as BufferEncoding : undefined, done = rest.at(-1);
      writeAll(descriptor, typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk);
      if (typeof done === "function") process.nextTick(done);
      return true;
    };
  }
}

/** Blocks until a file or a pipe has taken the bytes. False if it has no reader. */
export function writeAll(descriptor: number, bytes: Uint8Array): boolean {
  writeSync ??= process.getBuiltinModule("node:fs").writeSync;
  for (let at = 0; at < bytes.length;) {
    try {
      at += writeSync(descriptor, bytes, at);
    } catch (error) {
      // A pipe that the host has made non-blocking is full.
      if ((error as { code?: string }).code !== "EAGAIN") return false;
      Atomics.wait(never ??= new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
  }
  return true;
}
