/** A child process's side of its pipes. `node:net` is loaded on demand, since the host imports this too. */
import type { Socket } from "node:net";
import { builtIn, process } from "../process.ts";

/** Deno lets only the main thread use an inherited descriptor as a file, but any thread use it as a socket. */
export function openPipe(fd: number): Socket {
  return new (builtIn("node:net").Socket)({ fd }).on("error", killSelf);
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
