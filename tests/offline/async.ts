/** Stands in for `jsr:@std/async` where JSR cannot be reached. Only its real names and signatures belong here. */
import { setTimeout } from "node:timers/promises";

export function delay(ms: number, options: { signal?: AbortSignal } = {}): Promise<void> {
  return setTimeout(ms, undefined, options);
}

export function deadline<T>(p: Promise<T>, ms: number): Promise<T> {
  const done = new AbortController();
  const expired = delay(ms, done).then(() => Promise.reject(new DOMException("Signal timed out.", "TimeoutError")));
  return Promise.race([p, expired]).finally(() => done.abort());
}
