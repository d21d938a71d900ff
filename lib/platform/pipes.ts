/** A child process's side of its pipes. `node:net` is loaded on demand, since the host imports this too. */
import type { Socket } from "node:net";
import process from "node:process";

/** Deno lets only the main thread use an inherited descriptor as a file, but any thread use it as a socket. */
export function openPipe(fd: number): Socket {
  return new (process.getBuiltinModule("node:net").Socket)({ fd }).on("error", killSelf);
}

/** Works from any thread, whatever the others are doing, and needs no permission. */
export function killSelf(): void {
  process.kill(process.pid, "SIGKILL");
}
