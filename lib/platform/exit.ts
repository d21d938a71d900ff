import { process } from "./process.ts";

/** Calls back as the process exits, perhaps twice: `Deno.exit` fires only `unload`, and Node has only `exit`. */
export function onExit(callback: () => void): void {
  globalThis.addEventListener?.("unload", callback);
  process.on("exit", callback);
}
