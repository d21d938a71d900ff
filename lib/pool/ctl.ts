import * as MutableRef from "effect/MutableRef";
import * as Ref from "effect/Ref";

/**
 * Where a pool or a scheduler is in its life. States only move forward.
 *
 * | From              | To         | When                                                          |
 * | ----------------- | ---------- | ------------------------------------------------------------- |
 * | RUNNING           | SHUTDOWN   | `shutdown`: nothing new is accepted; what was accepted runs   |
 * | RUNNING, SHUTDOWN | STOP       | `shutdownNow`: the queue is handed back; tasks are interrupted |
 * | SHUTDOWN          | TIDYING    | the queue is empty and no thread is left                      |
 * | STOP              | TIDYING    | no thread is left                                             |
 * | TIDYING           | TERMINATED | the `terminated` hook has finished                            |
 */
export type RunState = "RUNNING" | "SHUTDOWN" | "STOP" | "TIDYING" | "TERMINATED";

const ORDER: ReadonlyArray<RunState> = ["RUNNING", "SHUTDOWN", "STOP", "TIDYING", "TERMINATED"];

/** Something to do once a decision is complete. It may run users' code, which may decide again. */
export type Action = (() => void) | { act(): void };

/** Decisions made from within actions nest on the stack up to this depth, and then take turns. */
const MAX_NESTING = 8;

/**
 * The run state and the worker count, in one `Ref`, and the discipline for changing them.
 *
 * A fiber can yield between any two steps, and waking one runs it on the spot. So each change, with
 * its queue change, is one synchronous decision, and whatever could run other code is put off until
 * it is complete. This is `Ref.modify` without the Effect around it, since timers and shared-memory
 * wake-ups decide too.
 */
export class Ctl {
  readonly #ref = Ref.makeUnsafe<{ readonly state: RunState; readonly workers: number }>({
    state: "RUNNING",
    workers: 0,
  });
  readonly #review: () => void;
  readonly #actions: Array<Action> = [];
  #deciding = false;
  #nesting = 0;

  /** `review` ends every decision, and restores whatever must hold between them. */
  constructor(review: () => void) {
    this.#review = review;
  }

  get state(): RunState {
    return Ref.getUnsafe(this.#ref).state;
  }

  get workers(): number {
    return Ref.getUnsafe(this.#ref).workers;
  }

  /** The state's place in the order, from 0. */
  get rank(): number {
    return ORDER.indexOf(this.state);
  }

  hasReached(state: RunState): boolean {
    return this.rank >= ORDER.indexOf(state);
  }

  /** False if the state was there already, or beyond. */
  advance(state: RunState): boolean {
    if (this.hasReached(state)) return false;
    MutableRef.set(this.#ref.ref, { state, workers: this.workers });
    return true;
  }

  count(change: 1 | -1): void {
    MutableRef.set(this.#ref.ref, { state: this.state, workers: this.workers + change });
  }

  /** Makes a decision, then runs its actions. One made inside another is part of it. */
  decide<A>(decision: () => A): A {
    if (this.#deciding) return decision();
    const first = this.#actions.length;
    this.#deciding = true;
    try {
      const result = decision();
      this.#review();
      return result;
    } finally {
      this.#deciding = false;
      if (this.#actions.length > first && this.#nesting < MAX_NESTING) this.#act(first);
    }
  }

  /** Puts off an action until the current decision is complete. */
  later(action: Action): void {
    this.#actions.push(action);
  }

  #act(first: number): void {
    const actions = this.#actions;
    this.#nesting++;
    for (let i = first; i < actions.length; i++) {
      const action = actions[i];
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
    while (actions.length > first) actions.pop();
    this.#nesting--;
  }
}
