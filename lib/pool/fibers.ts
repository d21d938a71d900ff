/**
 * Fibers that do not leak. On Deno each suspension of a fiber holds on to the one before, about 460
 * bytes apiece, and a forked fiber inherits its parent's chain. So the library forks from a clean
 * asynchronous context, and its loops move to a new fiber now and then.
 */
import { AsyncLocalStorage } from "node:async_hooks";
import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";

/** Few enough that a fiber's chain dies in the young generation. */
const ROUNDS_PER_FIBER = 32;

const inCleanContext = AsyncLocalStorage.snapshot();

/** Starts a fiber that holds on to nothing of the current one. It runs at once, until it first suspends. */
export function fork<A, E, R>(context: Context.Context<R>, effect: Effect.Effect<A, E, R>): Fiber.Fiber<A, E> {
  return inCleanContext(() => Effect.runForkWith(context)(effect));
}

/** Repeats `round` while `goOn()` holds, in flat memory however often it suspends. */
export function repeatWhile<E, R>(goOn: () => boolean, round: Effect.Effect<unknown, E, R>): Effect.Effect<void, E, R> {
  return Effect.contextWith((context: Context.Context<R>) => {
    // A shift that has forked children outstays its rounds, since its end would interrupt them.
    const shifts = new Set<Fiber.Fiber<unknown, unknown>>();
    let over = false;
    const repeat = Effect.callback<void, E>((resume) => {
      const handOver = (exit: Exit.Exit<void, E>): void => {
        if (Exit.isFailure(exit) || !goOn()) resume(exit);
        else queueMicrotask(() => over || fork(context, shift));
      };
      const shift: Effect.Effect<void, E, R> = Effect.withFiber((fiber) => {
        let rounds = 0;
        shifts.add(fiber);
        fiber.addObserver(() => shifts.delete(fiber));
        return Effect.whileLoop({ while: () => rounds++ < ROUNDS_PER_FIBER && goOn(), body: () => round, step() {} })
          .pipe(
            Effect.onExit((exit) => Effect.sync(() => handOver(exit))),
            Effect.awaitAllChildren,
          );
      });
      fork(context, shift);
    });
    const stop = Effect.suspend(() => {
      over = true;
      return Fiber.interruptAll([...shifts]);
    });
    return Effect.ensuring(repeat, stop);
  });
}
