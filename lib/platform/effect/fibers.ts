/** Starting, suspending and resuming fibers so that they neither leak nor starve the event loop. */
import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import type { OnDemand } from "../on_demand.ts";
import { cutChain, inCleanContext } from "./async_context.ts";
import { now, recently } from "../time/clock.ts";
import { nextTurn, othersWait, soon, turnIsOver } from "../time/turns.ts";

/** The Clock of a program that provides none. */
export const liveClock: Clock.Clock = Context.get(Context.empty(), Clock.Clock);

/** A test's Clock must find every fiber at rest after each step, so its fibers give way only once in so many times. */
const CHANCES_PER_TURN_IN_TESTS = 10_000;
let chancesPassed = 0;

type AnyFiber = Fiber.Fiber<unknown, unknown>;

/** Goes on with a suspended fiber. Calls after the first do nothing. */
export type Resume<A = unknown, E = unknown> = (effect: Effect.Effect<A, E>) => void;

/** Starts a fiber that holds on to nothing of the current one. It runs at once, until it first suspends. */
export function fork<A, E, R>(context: Context.Context<R>, effect: Effect.Effect<A, E, R>): Fiber.Fiber<A, E> {
  return inCleanContext(() => Effect.runForkWith(context)(effect));
}

/** It waits only if the part has yet to be imported. */
export function loaded<T>(part: OnDemand<T>): Effect.Effect<T> {
  return Effect.suspend(() =>
    part.value === undefined ? Effect.promise(() => part.load()) : Effect.succeed(part.value)
  );
}

function takesChance(clock: Clock.Clock): boolean {
  return clock === liveClock || ++chancesPassed % CHANCES_PER_TURN_IN_TESTS === 0;
}

/** True if work that goes by `clock` is to wait for `nextTurn`. */
export function mustGiveWay(clock: Clock.Clock): boolean {
  return turnIsOver() && takesChance(clock);
}

/** False for a fiber under `runSync`, or one that has asked Effect never to make it yield. */
function mayGiveWay(fiber: AnyFiber): boolean {
  return !fiber.cache.preventYield && fiber.cache.scheduler.executionMode === "async" &&
    takesChance(fiber.getRef(Clock.Clock));
}

/**
 * `Effect.callback` for every wait of the library. The fiber goes on only after the event loop's turn, if that
 * is due. `register` returns what to do if the fiber is interrupted before it has gone on.
 */
export function suspend<A, E>(
  register: (resume: Resume<A, E>, fiber: AnyFiber) => (() => unknown) | void,
): Effect.Effect<A, E> {
  return Effect.callback<A, E>((resume) => {
    const fiber = Fiber.getCurrent()!;
    let isSuspended = false, hasGoneOn = false;
    const onInterrupt = register((effect) => {
      const isDue = isSuspended ? othersWait() || turnIsOver() : turnIsOver(recently());
      if (isDue && mayGiveWay(fiber)) return nextTurn(() => resume(effect));
      hasGoneOn = true;
      resume(effect);
    }, fiber);
    isSuspended = true;
    if (hasGoneOn) return;
    cutChain();
    return onInterrupt && Effect.sync(onInterrupt);
  });
}

/** Lets the event loop have a turn, if that is due. */
export const giveWay: Effect.Effect<void> = suspend((resume) => {
  now();
  resume(Effect.void);
});

/** Suspends until the code that is running has returned. */
export const microtask: Effect.Effect<void> = suspend((resume) => soon(() => resume(Effect.void)));

/** Lets one fiber sleep until something has happened. A signal that finds it awake is kept for its next wait. */
export class Wakeup {
  #signalled = false;
  #resume: Resume<void, never> | undefined;
  readonly #forget = Effect.sync(() => this.#resume = undefined);

  /** Signals that came while the fiber was awake count as one. */
  readonly await: Effect.Effect<void> = Effect.callback<void>((resume) => {
    cutChain();
    if (this.#signalled) resume(Effect.void);
    else this.#resume = resume;
    this.#signalled = false;
    return this.#forget;
  });

  /** Runs the sleeping fiber on the spot, whether or not the event loop is due for a turn. */
  readonly signal = (): void => {
    const resume = this.#resume;
    if (resume === undefined) return void (this.#signalled = true);
    this.#resume = undefined;
    resume(Effect.void);
  };
}
