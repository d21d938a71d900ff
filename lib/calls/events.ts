import type { NonEmptyArray } from "effect/Array";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import type { Ctl } from "../lifecycle/ctl.ts";
import { Wakeup } from "../platform/effect/fibers.ts";
import type { Telemetry } from "../pool/telemetry.ts";
import type { PoolEvent } from "../pool/types.ts";
import type { Pulled } from "./pulled.ts";

/** A subscriber that falls this many events behind loses the oldest. */
const EVENT_BUFFER = 4096;

/** The pool's current state, then what happens to it, until it has terminated. A waiting subscriber hears at once. */
export function events(telemetry: Pick<Telemetry, "subscribe">, ctl: Pick<Ctl, "state">): Pulled<PoolEvent> {
  return Effect.gen(function* () {
    const wakeup = new Wakeup(), unread: Array<PoolEvent> = [];
    let hasEnded = false;
    const listener = (event: PoolEvent): void => {
      if (unread.push(event) > EVENT_BUFFER) unread.shift();
      hasEnded ||= event._tag === "StateChanged" && event.state === "TERMINATED";
      wakeup.signal();
    };
    const subscribe = Effect.sync(() => {
      listener({ _tag: "StateChanged", state: ctl.state });
      return telemetry.subscribe(listener);
    });
    yield* Effect.acquireRelease(subscribe, Effect.sync);
    const pull: Effect.Effect<NonEmptyArray<PoolEvent>, Cause.Done> = Effect.suspend(() => {
      if (unread.length > 0) return Effect.succeed(unread.splice(0) as NonEmptyArray<PoolEvent>);
      return hasEnded ? Cause.done() : Effect.andThen(wakeup.await, pull);
    });
    return pull;
  });
}
