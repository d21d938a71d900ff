import * as Effect from "effect/Effect";
import * as Queue from "effect/Queue";
import * as Stream from "effect/Stream";
import type { Pool } from "./core.ts";
import type { PoolEvent } from "./stats.ts";

/** A subscriber that falls this many events behind loses the oldest. */
const EVENT_BUFFER = 4096;

/** The pool's current state, then what happens to it, until it has terminated. */
export function events(pool: Pool): Stream.Stream<PoolEvent> {
  return Stream.callback<PoolEvent>((queue) => {
    const listener = (event: PoolEvent): void => {
      Queue.offerUnsafe(queue, event);
      if (event._tag === "StateChanged" && event.state === "TERMINATED") Queue.endUnsafe(queue);
    };
    return Effect.acquireRelease(
      Effect.sync(() => {
        pool.listeners.add(listener);
        listener({ _tag: "StateChanged", state: pool.ctl.state });
      }),
      () => Effect.sync(() => pool.listeners.delete(listener)),
    );
  }, { bufferSize: EVENT_BUFFER, strategy: "sliding" });
}
