/** A child process's side of its pipes. Their modules are loaded on demand, since the host imports this too. */
import type { Socket } from "node:net";
import process from "node:process";

let writeSync: ((descriptor: number, bytes: Uint8Array, offset: number) => number) | undefined;

/** Deno lets only the main thread use an inherited descriptor as a file, but any thread use it as a socket. */
export function openPipe(fd: number): Socket {
  return new (process.getBuiltinModule("node:net").Socket)({ fd }).on("error", killSelf);
}

/** Blocks until the pipe has taken all of the bytes. */
export function writeAll(descriptor: number, bytes: Uint8Array): void {
  writeSync ??= process.getBuiltinModule("node:fs").writeSync;
  try {
    for (let at = 0; at < bytes.length;) at += writeSync(descriptor, bytes, at);
  } catch {
    killSelf(); // The host has gone.
  }
}

/** Works from any thread, whatever the others are doing, and needs no permission. */
export function killSelf(): void {
  process.kill(process.pid, "SIGKILL");
}
