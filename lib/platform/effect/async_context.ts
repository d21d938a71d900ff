/**
 * Effect resumes a fiber inside an `AsyncResource`, and makes a new one there when the fiber next suspends.
 * On Deno each of those holds on to the one that it was made in: about 460 bytes a suspension, until the
 * fiber ends. A forked fiber inherits its parent's chain.
 */
import { builtIn, IS_BROWSER } from "../process.ts";

const { AsyncLocalStorage, AsyncResource, executionAsyncResource } = builtIn("node:async_hooks");

/** Runs a function outside every fiber's chain. */
export const inCleanContext: <A>(run: () => A) => A = currentContext();

/** Gives the way to run a function in the async context of this moment. A browser has only one. */
export function currentContext(): <A>(run: () => A) => A {
  return IS_BROWSER ? (run) => run() : AsyncLocalStorage.snapshot();
}

/** Deno's own record of the context: an entry for each `AsyncLocalStorage`, and one for the current resource. */
const currentEntries: (() => Record<string, unknown>) | undefined = "Deno" in globalThis
  ? Reflect.get(Deno, Reflect.get(Deno, "internal")).core.getAsyncContext
  : undefined;

const resourceKey = currentEntries && keyOfResource(currentEntries);

/** Entering a resource changes that entry alone. */
function keyOfResource(entries: () => Record<string, unknown>): string | undefined {
  const outside = entries(), inside = new AsyncResource("probe").runInAsyncScope(entries);
  return Object.keys(inside).find((key) => inside[key] !== outside?.[key]);
}

/** Makes the running fiber's next resource forget its earlier ones. Every `AsyncLocalStorage` keeps its value. */
export function cutChain(): void {
  if (resourceKey === undefined || Reflect.get(executionAsyncResource(), "type") !== "effect/Fiber") return;
  delete currentEntries!()[resourceKey];
}
