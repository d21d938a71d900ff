import { IS_BROWSER, process } from "./process.ts";
import { setImmediate } from "./time/runtime_timers.ts";

const EVENT = "unhandledRejection";
const holds = new Set<{ isHarmless(reason: unknown): boolean }>();

/** Lets the process live through unhandled rejections of one kind, until the function that this returns is called. */
export function ignoreRejections(isHarmless: (reason: unknown) => boolean): () => void {
  if (IS_BROWSER) {
    const hide = (event: PromiseRejectionEvent): unknown => isHarmless(event.reason) && event.preventDefault();
    addEventListener("unhandledrejection", hide);
    return () => removeEventListener("unhandledrejection", hide);
  }
  const hold = { isHarmless };
  if (holds.add(hold).size === 1) update();
  return () => holds.delete(hold) && holds.size === 0 && update();
}

/** It comes first, while the program's own `once` listeners can still be counted. */
function update(): void {
  process.off(EVENT, listener);
  if (holds.size > 0) process.prependListener(EVENT, listener);
}

/** A listener takes every rejection. So for any other this steps aside, and has the runtime meet it again. */
function listener(reason: unknown): void {
  if ([...holds].some(({ isHarmless }) => isHarmless(reason)) || process.listenerCount(EVENT) > 1) return;
  process.off(EVENT, listener);
  Promise.reject(reason);
  setImmediate(update);
}
