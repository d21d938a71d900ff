import * as Effect from "effect/Effect";

/** Lets one fiber sleep until something has happened. A signal that finds it awake is kept for its next wait. */
export class Wakeup {
  #signalled = false;
  #resume: ((effect: Effect.Effect<void>) => void) | undefined;

  /** Signals that came while the fiber was awake count as one. */
  readonly await: Effect.Effect<void> = Effect.callback((resume) => {
    if (this.#signalled) resume(Effect.void);
    else this.#resume = resume;
    this.#signalled = false;
    return this.#forget;
  });

  readonly #forget = Effect.sync(() => this.#resume = undefined);

  /** Runs the sleeping fiber on the spot. */
  readonly signal = (): void => {
    const resume = this.#resume;
    this.#resume = undefined;
    if (resume === undefined) this.#signalled = true;
    else resume(Effect.void);
  };
}
