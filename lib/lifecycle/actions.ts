/** Something to do once a decision is complete. It may run users' code, which may decide again. */
export type Action = (() => void) | { act(): void };

/** Decisions made from within actions nest on the stack up to this depth, and then take turns. */
const MAX_NESTING = 8;

/**
 * What a decision puts off. Waking a fiber runs it on the spot, so each change to a pool is one synchronous
 * decision, and whatever could run other code waits here until that is complete.
 */
export class Actions {
  readonly #pending: Array<Action> = [];
  #isDeciding = false;
  #nesting = 0;

  get isDeciding(): boolean {
    return this.#isDeciding;
  }

  /** Starts a decision. Pass the result to `end`. */
  begin(): number {
    this.#isDeciding = true;
    return this.#pending.length;
  }

  /** Ends a decision, and runs its actions. */
  end(first: number): void {
    const pending = this.#pending;
    this.#isDeciding = false;
    if (pending.length === first || this.#nesting === MAX_NESTING) return;
    this.#nesting++;
    for (let i = first; i < pending.length; i++) {
      const action = pending[i];
      try {
        if (typeof action === "function") action();
        else action.act();
      } catch (error) {
        // A fiber's observer threw. That is its owner's uncaught error, and no reason to strand the other actions.
        queueMicrotask(() => {
          throw error;
        });
      }
    }
    while (pending.length > first) pending.pop();
    this.#nesting--;
  }

  /** Puts off an action until the current decision is complete. Outside one, it runs now. */
  later(action: Action): void {
    const count = this.#pending.push(action);
    if (!this.#isDeciding) this.end(count - 1);
  }
}
