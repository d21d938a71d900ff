/** Users' hooks, which may fail or never end. */
import type { Cause } from "effect/Cause";
import * as Effect from "effect/Effect";
import type * as Fiber from "effect/Fiber";
import { graceTimer } from "../platform/time/timers.ts";
import { Validator } from "../validate.ts";

type Annotations = Record<string, unknown>;

const check = new Validator("run the hook");

/** One call of a hook, which has yet to be made. */
export interface Hook {
  readonly name: string;
  call(): Effect.Effect<void>;
}

/** It may throw. */
export function callHook({ name, call }: Hook): Effect.Effect<void> {
  return check.returned(name, call());
}

export function logFailure({ name }: Hook, cause: Cause<unknown>, annotations: Annotations): Effect.Effect<void> {
  return Effect.annotateLogs(Effect.logError(`The ${name} hook failed`, cause), annotations);
}

/** A hook whose failure is logged and goes no further. */
export function guardHook(name: string, call: Hook["call"], annotations: Annotations): Effect.Effect<void> {
  const hook = { name, call };
  return Effect.catchCause(Effect.suspend(() => callHook(hook)), (cause) => logFailure(hook, cause, annotations));
}

/** After `shutdownNow`: interrupts a hook that outlasts the grace, so that termination does not hang on it. */
export function limitHook(hook: Fiber.Fiber<unknown, unknown>, grace: number, onOverdue?: () => void): void {
  hook.addObserver(graceTimer(grace, () => {
    onOverdue?.();
    hook.interruptUnsafe();
  }));
}
