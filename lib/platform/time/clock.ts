/** Real time. Test libraries replace `performance.now`, and a wait that read the replacement would never end. */
import { builtIn, IS_BROWSER } from "../process.ts";

const { performance } = IS_BROWSER ? globalThis : builtIn("node:perf_hooks");

/** How long work may go on before the event loop gets a turn. */
export const TURN_MILLIS = 1;

/** The prototype's method is the one that fakes leave alone. Bun has none there. */
const read: () => number = (Object.getPrototypeOf(performance).now ?? performance.now).bind(performance);
const latest = new Float64Array(1);

/** Milliseconds since this thread started. */
export function now(): number {
  return latest[0] = read();
}

/** What {@linkcode now} last gave. A new reading costs a twentieth of a tiny task's round trip. */
export function recently(): number {
  return latest[0];
}
