/** Something to do once a decision is complete. It may run users' code, which may decide again. */
export type Action = (() => void) | { act(): void };

/** Decisions made from within actions nest on the stack up to this depth, and then take turns. */
const MAX_NESTING = 8;
const KEPT_SLOTS = 8192;

/**
 * What a decision puts off. Waking a fiber runs it on the spot, so each change to a pool is one synchronous
 * decision, and whatever could run other code waits here until that is complete.
 */
export class Actions {
  /** It keeps its length, since growing it again for each batch of results would cost more than running them. */
  readonly #pending: Array<Action | undefined> = [];
  readonly #reviews: Array<() => void> = [];
  #count = 0;
  #isDeciding = false;
  #nesting = 0;

  get isDeciding(): boolean {
    return this.#isDeciding;
  }

  /** The last steps of every decision. */
  get reviews(): ReadonlyArray<() => void> {
    return this.#reviews;
  }

  addReview(review: () => void): void {
    this.#reviews.push(review);
  }

  /** Starts a decision. Pass the result to `end`. */
  begin(): number {
    this.#isDeciding = true;
    return this.#count;
  }

  /** Ends a decision, and runs its actions. */
  end(first: number): void {
    const pending = this.#pending;
    this.#isDeciding = false;
    if (this.#count === first || this.#nesting === MAX_NESTING) return;
    this.#nesting++;
    for (let i = first; i < this.#count; i++) {
      const action = pending[i]!;
      pending[i] = undefined;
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
    this.#count = first;
    if (first === 0 && pending.length > KEPT_SLOTS) pending.length = KEPT_SLOTS;
    this.#nesting--;
  }

  /** Puts off an action until the current decision is complete. Outside one, it runs now. */
  later(action: Action): void {
    this.#pending[this.#count++] = action;
    if (!this.#isDeciding) this.end(this.#count - 1);
  }
}
