/** What closing the scope does, to a pool and to a scheduler alike. */
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type { Timers } from "./timers.ts";

/** How long closing waits by default when the scope ends by interruption. */
const INTERRUPTED_CLOSE_MILLIS = 5000;

/** A pool or a scheduler, as its closing sees it. */
export interface Closable {
  readonly timers: Timers;
  readonly closeTimeout: number | undefined;
  readonly terminated: Deferred.Deferred<void>;
  shutdown(): void;
  force(): void;
}

/** Shuts down and waits. When the time limit passes, or the wait is itself interrupted, it uses force and waits on. */
export function close(target: Closable, scopeExit: Exit.Exit<unknown, unknown>): Effect.Effect<void> {
  return Effect.suspend(() => {
    const interrupted = Exit.hasInterrupts(scopeExit), wait = Deferred.await(target.terminated);
    target.shutdown();
    const limit = target.closeTimeout ?? (interrupted ? INTERRUPTED_CLOSE_MILLIS : Infinity);
    const cancel = target.timers.after(limit, target.force);
    // A fiber that was interrupted already would take a second interruptible wait as interrupted too.
    const patiently = interrupted
      ? wait
      : Effect.onInterrupt(Effect.interruptible(wait), () => Effect.andThen(Effect.sync(target.force), wait));
    return Effect.ensuring(patiently, Effect.sync(cancel));
  });
}
