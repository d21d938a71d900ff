import process from "node:process";

/** Those that have a failure to log. An idle pool lets the process exit without ever terminating. */
const inArrears = new Set<UnseenFailures>();
const logArrears = (): void => inArrears.forEach((failures) => failures.logAll());
// `Deno.exit` fires only the first of these, and Node has only the second.
globalThis.addEventListener?.("unload", logArrears);
process.on("exit", logArrears);

/** Failures that no fiber has received yet. Each is logged when its future is collected, or at termination or exit. */
export class UnseenFailures {
  readonly #pending = new Set<() => void>();
  readonly #registry = new FinalizationRegistry<() => void>((log) => this.#log(log));

  /** `log` must not refer to `future`, or the future would never be collected. */
  add(future: object, log: () => void): void {
    this.#pending.add(log);
    this.#registry.register(future, log, log);
    inArrears.add(this);
  }

  /** Notes that a waiter has received the failure. */
  seen(log: () => void): void {
    this.#pending.delete(log);
    this.#registry.unregister(log);
    if (this.#pending.size === 0) inArrears.delete(this);
  }

  /** Logs all that are left. */
  logAll(): void {
    for (const log of this.#pending) this.#log(log);
  }

  #log(log: () => void): void {
    if (!this.#pending.has(log)) return;
    this.seen(log);
    log();
  }
}
