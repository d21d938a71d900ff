/** A child process's side of its pipes. `node:net` is loaded on demand, since the host imports this too. */
import type { Socket } from "node:net";
import { builtIn, process } from "../process.ts";

const CHUNK_BYTES = 256 * 1024;

/**
 * Deno lets only the main thread use an inherited descriptor as a file, but any thread use it as a socket.
 * Each chunk is overwritten by the next. The child ends when the pipe closes, since its host has then gone.
 */
export function openPipe(fd: number, read: (chunk: Uint8Array) => void): Socket {
  const buffer = new Uint8Array(CHUNK_BYTES);
  const onread = { buffer, callback: (length: number): true => (read(buffer.subarray(0, length)), true) };
  return new (builtIn("node:net").Socket)({ fd, onread }).on("error", killSelf).on("close", killSelf);
}

/** Ends a child and all that its tasks have started. Works from any thread, whatever the others are doing. */
export function killSelf(): void {
  killGroup(process.pid);
  process.kill(process.pid, "SIGKILL");
}

/** Ends the process group that a child leads. Deno allows that only with all of `--allow-run`, and would prompt for it. */
export function killGroup(pid: number): void {
  if ("Deno" in globalThis && Deno.permissions.querySync({ name: "run" }).state !== "granted") return;
  try {
    process.kill(-pid, "SIGKILL");
  } catch { /* It is empty, or this is Windows, which has none. */ }
}
