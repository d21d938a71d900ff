/** Users' hooks, which may fail or never end. */
import * as Effect from "effect/Effect";
import type * as Fiber from "effect/Fiber";
import { graceTimer } from "../platform/time/timers.ts";
import { Validator } from "../validate.ts";

const check = new Validator("run the hook");

/** A hook whose failure is logged and goes no further. */
export function guardHook(
  name: string,
  hook: () => Effect.Effect<void>,
  annotations: Record<string, unknown>,
): Effect.Effect<void> {
  return Effect.catchCause(
    Effect.suspend(() => check.returned(name, hook())),
    (cause) => Effect.annotateLogs(Effect.logError(`The ${name} hook failed`, cause), annotations),
  );
}

/** After `shutdownNow`: interrupts a hook that outlasts the grace, so that termination does not hang on it. */
export function limitHook(hook: Fiber.Fiber<unknown, unknown>, grace: number, onOverdue?: () => void): void {
  hook.addObserver(graceTimer(grace, () => {
    onOverdue?.();
    hook.interruptUnsafe();
  }));
}
