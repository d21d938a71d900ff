/** Failures that no fiber has received yet. Each is logged when its future is collected, or at termination. */
export class UnseenFailures {
  readonly #pending = new Set<() => void>();
  readonly #registry = new FinalizationRegistry<() => void>((log) => this.#pending.delete(log) && log());

  /** `log` must not refer to `future`, or the future would never be collected. */
  add(future: object, log: () => void): void {
    this.#pending.add(log);
    this.#registry.register(future, log, log);
  }

  /** Notes that a waiter has received the failure. */
  seen(log: () => void): void {
    this.#pending.delete(log);
    this.#registry.unregister(log);
  }

  /** Logs all that are left. */
  logAll(): void {
    for (const log of this.#pending) {
      this.seen(log);
      log();
    }
  }
}
