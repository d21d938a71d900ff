import { IS_BROWSER, process } from "./process.ts";

/** Calls back as the process exits, perhaps twice: `Deno.exit` fires only `unload`, and Node has only `exit`. */
export function onExit(callback: () => void): void {
  if (IS_BROWSER) return addEventListener("pagehide", callback);
  globalThis.addEventListener?.("unload", callback);
  process.on("exit", callback);
}

const beforeExit = new Set<() => void>();
const runAll = (): void => beforeExit.forEach((callback) => callback());

/** Calls back whenever the process has nothing left to do. What the callback starts keeps it alive. */
export function onIdleProcess(callback: () => void): () => void {
  if (beforeExit.add(callback).size === 1) process.on("beforeExit", runAll);
  return () => void (beforeExit.delete(callback) && beforeExit.size === 0 && process.off("beforeExit", runAll));
}
