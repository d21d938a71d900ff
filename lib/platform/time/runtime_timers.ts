/** The runtime's own timers, which test libraries do not replace. A browser's get the shape of Node's. */
import { builtIn, IS_BROWSER } from "../process.ts";

export interface Timer {
  ref(): unknown;
  unref(): unknown;
}

interface Timers {
  setTimeout(callback: () => void, millis: number): Timer;
  clearTimeout(timer: Timer | undefined): void;
  setImmediate(callback: () => void): Timer;
  clearImmediate(timer: Timer): void;
}

/** Nothing keeps a page open, so there is nothing to `ref`. */
class BrowserTimer implements Timer {
  callback: (() => void) | undefined;
  id: number | undefined;

  constructor(callback: () => void) {
    this.callback = callback;
  }

  ref(): void {}
  unref(): void {}
}

function browserTimers(): Timers {
  const { setTimeout, clearTimeout } = globalThis as unknown as {
    setTimeout(callback: () => void, millis: number): number;
    clearTimeout(id: number | undefined): void;
  };
  const due: Array<BrowserTimer> = [], { port1, port2 } = new MessageChannel();
  port1.onmessage = (): void => {
    for (const timer of due.splice(0)) {
      try {
        timer.callback?.();
      } catch (error) {
        reportError(error);
      }
    }
  };
  const post = (timer: BrowserTimer): BrowserTimer => (due.push(timer) === 1 && port2.postMessage(0), timer);
  const clear = (timer: BrowserTimer | undefined): void => {
    if (timer?.id !== undefined) clearTimeout(timer.id);
    if (timer !== undefined) timer.callback = undefined;
  };
  return {
    // Timers that start one another are slowed, in a hidden tab to one a minute. A message in between breaks the chain.
    setTimeout(callback, millis): Timer {
      const timer = new BrowserTimer(callback);
      timer.id = setTimeout(() => post(timer), millis);
      return timer;
    },
    setImmediate: (callback) => post(new BrowserTimer(callback)),
    clearTimeout: clear,
    clearImmediate: clear as Timers["clearImmediate"],
  };
}

const timers = IS_BROWSER ? browserTimers() : builtIn("node:timers") as unknown as Timers;

export const setTimeout: Timers["setTimeout"] = timers.setTimeout;
export const clearTimeout: Timers["clearTimeout"] = timers.clearTimeout;
export const setImmediate: Timers["setImmediate"] = timers.setImmediate;
export const clearImmediate: Timers["clearImmediate"] = timers.clearImmediate;
