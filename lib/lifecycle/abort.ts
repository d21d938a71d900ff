/** A signal that many tasks share has one listener: adding one more takes time in proportion to those that it has. */
const callbacksBySignal = new WeakMap<AbortSignal, Set<() => void>>();

function callAll(this: AbortSignal): void {
  const callbacks = callbacksBySignal.get(this)!;
  // Last first, or the threads of the tasks that are interrupted would take the ones behind them.
  for (const callback of [...callbacks].reverse()) if (callbacks.has(callback)) callback();
}

/** Calls back when a signal that has not aborted does. Returns the way to stop, after which the signal holds nothing. */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  const callbacks = callbacksBySignal.get(signal) ?? new Set();
  callbacksBySignal.set(signal, callbacks);
  if (callbacks.add(callback).size === 1) signal.addEventListener("abort", callAll);
  // A signal from `AbortSignal.any` or `timeout` is kept alive for as long as it has a listener.
  return () => callbacks.delete(callback) && callbacks.size === 0 && signal.removeEventListener("abort", callAll);
}
