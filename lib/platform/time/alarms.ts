import type { Wakeup } from "../effect/fibers.ts";
import type { Cancel } from "./timers.ts";

/** Named timers for one fiber. One that rings wakes the fiber, and can still be cleared until it is taken. */
export class Alarms<Name> {
  readonly #wakeup: Pick<Wakeup, "signal">;
  readonly #cancels = new Map<Name, Cancel>();
  #rung: Array<Name> = [];

  constructor(wakeup: Pick<Wakeup, "signal">) {
    this.#wakeup = wakeup;
  }

  get haveRung(): boolean {
    return this.#rung.length > 0;
  }

  has(name: Name): boolean {
    return this.#cancels.has(name);
  }

  /** Replaces any alarm of that name with the timer that `start` starts. */
  set(name: Name, start: (ring: () => void) => Cancel): void {
    this.clear(name);
    this.#cancels.set(
      name,
      start(() => {
        this.#rung.push(name);
        this.#wakeup.signal();
      }),
    );
  }

  clear(name: Name): void {
    this.#cancels.get(name)?.();
    if (this.#cancels.delete(name) && this.haveRung) this.#rung = this.#rung.filter((rung) => rung !== name);
  }

  clearAll(): void {
    if (this.#cancels.size > 0) { for (const name of this.#cancels.keys()) this.clear(name); }
  }

  /** Removes the first alarm that has rung. */
  take(): Name | undefined {
    const name = this.#rung.shift();
    if (name !== undefined) this.#cancels.delete(name);
    return name;
  }
}
