// Preloaded into a program, this prints the largest live heap that the host had. It needs --v8-flags=--expose-gc.
import { isMainThread } from "node:worker_threads";

declare const gc: () => void;

if (isMainThread) {
  let peak = 0;
  Deno.unrefTimer(setInterval(() => {
    gc();
    const { heapUsed, external } = Deno.memoryUsage();
    peak = Math.max(peak, heapUsed + external);
  }, 200));
  addEventListener("unload", () => console.error(peak / 1e6));
}
