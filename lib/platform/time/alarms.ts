import type { Cancel } from "./timers.ts";

/** Hears that an alarm has rung. That can still be cleared until `take` is called, which then gives false. */
export type OnRing<Name> = (name: Name, take: () => boolean) => void;

/** Named timers, which are acted on some time after they ring. */
export class Alarms<Name> {
  readonly #onRing: OnRing<Name>;
  readonly #cancels = new Map<Name, Cancel>();

  constructor(onRing: OnRing<Name>) {
    this.#onRing = onRing;
  }

  has(name: Name): boolean {
    return this.#cancels.has(name);
  }

  /** Replaces any alarm of that name with the timer that `start` starts. */
  set(name: Name, start: (ring: () => void) => Cancel): void {
    this.clear(name);
    const cancel = start(() => this.#onRing(name, take));
    const take = (): boolean => this.#cancels.get(name) === cancel && this.#cancels.delete(name);
    this.#cancels.set(name, cancel);
  }

  clear(name: Name): void {
    this.#cancels.get(name)?.();
    this.#cancels.delete(name);
  }

  clearAll(): void {
    for (const name of this.#cancels.keys()) this.clear(name);
  }
}
