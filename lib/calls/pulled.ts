import type { NonEmptyReadonlyArray } from "effect/Array";
import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";

/** Gives the next chunk each time that it is run, and in the end fails with `Cause.Done`. */
export type Pull<A = unknown> = Effect.Effect<NonEmptyReadonlyArray<A>, unknown>;

/** What is inside a Stream. The calls give these, so that the promise face need not load `effect/Stream`. */
export type Pulled<A = unknown, R = never> = Effect.Effect<Pull<A>, never, R | Scope.Scope>;
