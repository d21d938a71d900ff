/**
 * Effect resumes a fiber inside an `AsyncResource`, and makes a new one there when the fiber next suspends.
 * On Deno each of those holds on to the one that it was made in: about 460 bytes a suspension, until the
 * fiber ends. A forked fiber inherits its parent's chain.
 */
import { AsyncLocalStorage, type AsyncResource } from "node:async_hooks";

/** Runs a function outside every fiber's chain. */
export const inCleanContext: <A>(run: () => A) => A = AsyncLocalStorage.snapshot();

const chains = "Deno" in globalThis;
const firstContexts = new WeakMap<object, AsyncResource>();

/**
 * Makes a suspended fiber resume in the first context that it was seen in, which frees those since.
 * Effect has no public way to do so. This is the only private field of a fiber that the library touches.
 */
export function cutChain(fiber: object): void {
  const holder = fiber as { _asyncContext?: AsyncResource }, latest = holder._asyncContext;
  if (latest === undefined || !chains) return;
  const first = firstContexts.get(fiber);
  if (first === undefined) return void firstContexts.set(fiber, latest);
  holder._asyncContext = first;
  if (latest !== first) latest.emitDestroy();
}
