/** Real time. Test libraries replace `performance.now`, and a wait that read the replacement would never end. */
import { performance } from "node:perf_hooks";

/** Milliseconds since this thread started. The prototype's method is the one that fakes leave alone. */
export const now: () => number = Object.getPrototypeOf(performance).now.bind(performance);
