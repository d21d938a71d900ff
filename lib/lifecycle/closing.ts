/** What closing the scope does, to a pool and to a scheduler alike. */
import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { ClockTimers } from "../platform/time/clock_timers.ts";
import { fork } from "../platform/effect/fibers.ts";

/** How long closing waits by default when the scope ends by interruption. */
const INTERRUPTED_CLOSE_MILLIS = 5000;

/** A pool or a scheduler, as its closing sees it. */
export interface Closable {
  /** The services that it was made with. */
  readonly context: Context.Context<never>;
  readonly closeTimeout: number | undefined;
  readonly shutdown: Effect.Effect<void>;
  readonly force: Effect.Effect<void>;
  readonly terminated: Effect.Effect<void>;
}

/** Shuts down and waits. When the time limit passes, or the wait is itself interrupted, it uses force and waits on. */
export function close(
  { context, closeTimeout, shutdown, force, terminated }: Closable,
  scopeExit: Exit.Exit<unknown, unknown>,
): Effect.Effect<void> {
  return Effect.flatMap(shutdown, () => {
    const interrupted = Exit.hasInterrupts(scopeExit);
    const limit = closeTimeout ?? (interrupted ? INTERRUPTED_CLOSE_MILLIS : Infinity);
    const cancel = new ClockTimers(context).after(limit, () => fork(context, force));
    // A fiber that was interrupted already would take a second interruptible wait as interrupted too.
    const wait = interrupted
      ? terminated
      : Effect.onInterrupt(Effect.interruptible(terminated), () => Effect.andThen(force, terminated));
    return Effect.ensuring(wait, Effect.sync(cancel));
  });
}
