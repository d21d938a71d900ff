import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type * as Fiber from "effect/Fiber";
import { limitHook } from "../lifecycle/hook.ts";
import { inCleanContext } from "../platform/effect/async_context.ts";
import { mustGiveWay, type Wakeup } from "../platform/effect/fibers.ts";
import { nextTurn } from "../platform/time/turns.ts";

/** With this many hooks behind, a thread's reports are left unread, which in time holds the thread back. */
const MAX_PENDING = 1024;

/** One worker's `beforeExecute` and `afterExecute` hooks, which run in order. */
export class Hooks {
  readonly #context: Context.Context<never>;
  readonly #wakeup: Wakeup;
  readonly #pending: Array<Effect.Effect<void>> = [];
  #current: Effect.Effect<void> | undefined;
  #running: Fiber.Fiber<unknown, unknown> | undefined;
  /** How long each may run. There is a limit after `shutdownNow`, and none of it is left once one has passed it. */
  #grace = Infinity;

  /** `wakeup` is signalled when a hook has ended. */
  constructor(context: Context.Context<never>, wakeup: Wakeup) {
    this.#context = context;
    this.#wakeup = wakeup;
  }

  get areDone(): boolean {
    return this.#running === undefined && this.#pending.length === 0;
  }

  get areFarBehind(): boolean {
    return this.#pending.length >= MAX_PENDING;
  }

  get isOneRunning(): boolean {
    return this.#running !== undefined;
  }

  /** The fiber of a hook, while it runs. */
  fiberOf(hook: Effect.Effect<void> | undefined): Fiber.Fiber<unknown, unknown> | undefined {
    return hook === this.#current ? this.#running : undefined;
  }

  /** True if it is the only one that waits to start. */
  add(hook: Effect.Effect<void>): boolean {
    return this.#pending.push(hook) === 1;
  }

  /** Runs hooks until one suspends. A slow hook must delay neither results nor the thread's replacement. */
  run(): void {
    if (this.#running === undefined && this.#pending.length > 0) inCleanContext(this.#runSome);
  }

  /** From now on, interrupts a hook that outlasts `grace`. */
  limit(grace: number): void {
    this.#grace = Math.min(this.#grace, grace);
    this.#limit();
  }

  readonly #runSome = (): void => {
    const start = Effect.runForkWith(this.#context), clock = Context.get(this.#context, Clock.Clock);
    do {
      const hook = start(this.#next);
      if (hook.pollUnsafe() === undefined) {
        this.#limit();
        return void hook.addObserver(this.#onEnd);
      }
      this.#running = this.#current = undefined;
      if (this.#pending.length > 0 && mustGiveWay(clock)) return nextTurn(this.#wakeup.signal);
    } while (this.#pending.length > 0);
    this.#wakeup.signal();
  };

  // The hook may cancel its own task before `fork` returns, and its fiber must be known by then.
  readonly #next = Effect.withFiber((fiber) => {
    this.#running = fiber;
    return this.#current = this.#pending.shift()!;
  });

  readonly #onEnd = (): void => {
    this.#running = this.#current = undefined;
    this.#wakeup.signal();
  };

  #limit(): void {
    const hook = this.#running;
    if (this.#grace === Infinity || hook === undefined) return;
    if (this.#grace === 0) hook.interruptUnsafe();
    else limitHook(hook, this.#grace, () => this.#grace = 0);
  }
}
