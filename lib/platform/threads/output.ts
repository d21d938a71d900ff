import { Buffer } from "../bytes.ts";
import { builtIn, process } from "../process.ts";
import { realTimer } from "../time/timers.ts";

let writeSync: ((descriptor: number, bytes: Uint8Array, offset: number) => number) | undefined;
let never: Int32Array | undefined;
let writing: Promise<void> = Promise.resolve();

/**
 * On Node a thread's output goes through the host, and a child's may wait in a buffer: it comes later than the task's
 * result, and not at all if the process ends first.
 * This has it written on the spot, as Deno does.
 */
export function writeOutputDirectly(): void {
  if ("Deno" in globalThis) return;
  const tty = builtIn("node:tty");
  for (const [stream, descriptor] of [[process.stdout, 1], [process.stderr, 2]] as const) {
    if (!stream.isTTY && tty.isatty(descriptor)) {
      // A thread's stream knows nothing of the terminal. Code that sees `isTTY` goes on to use its size and its cursor.
      const terminal = new tty.WriteStream(descriptor), { isTTY, columns, rows } = terminal;
      Object.assign(stream, tty.WriteStream.prototype, { isTTY, columns, rows });
      terminal.destroy();
    }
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
  writeSync ??= builtIn("node:fs").writeSync;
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

/** Never blocks. Writes take turns, since each that waits takes one of the runtime's few threads for files. */
export function writeStderrLater(bytes: Uint8Array): Promise<void> {
  // Deno's `fs.write` to stderr is synchronous.
  const write = async (part: Uint8Array): Promise<number> =>
    "Deno" in globalThis
      ? Deno.stderr.write(part)
      : (await builtIn("node:util").promisify(builtIn("node:fs").write)(2, part))
        .bytesWritten;
  return writing = writing.then(async () => {
    for (let at = 0; at < bytes.length;) {
      try {
        at += await write(bytes.subarray(at));
      } catch (error) {
        if ((error as { code?: string }).code !== "EAGAIN") return;
        await new Promise<void>((resolve) => realTimer(1, resolve));
      }
    }
  });
}
