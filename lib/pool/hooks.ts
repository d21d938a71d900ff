import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type * as Fiber from "effect/Fiber";
import { callHook, type Hook, limitHook, logFailure } from "../lifecycle/hook.ts";
import { inCleanContext } from "../platform/effect/async_context.ts";
import { mustGiveWay, type Wakeup } from "../platform/effect/fibers.ts";
import { recently } from "../platform/time/clock.ts";
import { nextTurn } from "../platform/time/turns.ts";
import { Fifo, type Positioned } from "../queue/fifo.ts";

/** With this many hooks behind, a thread's reports are left unread, which in time holds the thread back. */
const MAX_PENDING = 1024;
/** With many more, Effect would make the fiber yield. */
const HOOKS_PER_FIBER = 128;
/** Reading the clock costs as much as a small hook, so while hooks are this quick, it is read after every fourth. */
const QUICK_MILLIS = 0.02, QUICK_HOOKS_PER_READING = 4;

/** V8 would come to make an object literal in the old generation, where it keeps its job alive. */
class WaitingHook implements Hook, Positioned {
  readonly name: string;
  readonly call: Hook["call"];
  position = 0;

  constructor(name: string, call: Hook["call"]) {
    this.name = name;
    this.call = call;
  }
}

/** One worker's `beforeExecute` and `afterExecute` hooks, which run in order. */
export class Hooks {
  readonly #context: Context.Context<never>;
  readonly #wakeup: Wakeup;
  readonly #pool: string;
  readonly #pending = new Fifo<WaitingHook>(Infinity);
  #current: Hook | undefined;
  #running: Fiber.Fiber<unknown, unknown> | undefined;
  /** How long each may run. There is a limit after `shutdownNow`, and none of it is left once one has passed it. */
  #grace = Infinity;

  /** `wakeup` is signalled when a hook has ended. */
  constructor(context: Context.Context<never>, pool: string, wakeup: Wakeup) {
    this.#pool = pool;
    this.#context = context;
    this.#wakeup = wakeup;
  }

  get areDone(): boolean {
    return this.#running === undefined && this.#pending.size === 0;
  }

  get areFarBehind(): boolean {
    return this.#pending.size >= MAX_PENDING;
  }

  get isOneRunning(): boolean {
    return this.#running !== undefined;
  }

  /** The fiber of a hook, while it runs. */
  fiberOf(hook: Hook | undefined): Fiber.Fiber<unknown, unknown> | undefined {
    return hook === this.#current ? this.#running : undefined;
  }

  add(name: string, call: Hook["call"]): Hook {
    const hook = new WaitingHook(name, call);
    this.#pending.offer(hook);
    return hook;
  }

  /** How many wait to start. */
  get waiting(): number {
    return this.#pending.size;
  }

  /** Runs hooks until one suspends. A slow hook must delay neither results nor the thread's replacement. */
  run(): void {
    if (this.#running === undefined && this.#pending.size > 0) inCleanContext(this.#runSome);
  }

  /** From now on, interrupts a hook that outlasts `grace`. */
  limit(grace: number): void {
    this.#grace = Math.min(this.#grace, grace);
    this.#limit();
  }

  /** Hooks that do not suspend share a fiber, since making one costs more than a small hook does. */
  readonly #runSome = (): void => {
    const start = Effect.runForkWith(this.#context), clock = Context.get(this.#context, Clock.Clock);
    let left = 0, isTurnOver = false, untilReading = 1;
    const readClock = (): void => {
      const before = recently();
      isTurnOver = this.#pending.size > 0 && mustGiveWay(clock);
      untilReading = recently() - before < QUICK_MILLIS ? QUICK_HOOKS_PER_READING : 1;
    };
    const some = Effect.whileLoop({
      while: () => left-- > 0 && !isTurnOver && this.#pending.size > 0,
      body: () => callHook(this.#current = this.#pending.poll()!),
      step: () => --untilReading > 0 || readClock(),
    });
    // A hook may cancel its own task before `start` returns, and its fiber must be known by then.
    const known = Effect.withFiber((fiber) => {
      this.#running = fiber;
      return Effect.catchCause(some, (cause) => logFailure(this.#current!, cause, { pool: this.#pool }));
    });
    do {
      left = HOOKS_PER_FIBER;
      const fiber = start(known);
      if (fiber.pollUnsafe() === undefined) {
        left = 0;
        this.#limit();
        return void fiber.addObserver(this.#onEnd);
      }
      this.#running = this.#current = undefined;
      if (this.#pending.size > 0 && mustGiveWay(clock)) isTurnOver = true;
      if (isTurnOver) return nextTurn(this.#wakeup.signal);
    } while (this.#pending.size > 0);
    this.#wakeup.signal();
  };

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
