/** Between Effects and plain values. */
import * as Cause from "effect/Cause";
import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { withCallers } from "../calls/insight/callers.ts";
import { reasonOf } from "../calls/promised.ts";
import type { CancelOptions, Future, FutureStatus, TaskExit } from "../lifecycle/future.ts";
import { isError } from "../platform/realms.ts";
import type { Handle } from "./types.ts";

/** A call's options, of which only the signal matters here. */
export type Signalled = { readonly signal?: AbortSignal } | undefined;

export function toSettled(exit: TaskExit, options?: Signalled): PromiseSettledResult<unknown> {
  if (Exit.isSuccess(exit)) return { status: "fulfilled", value: exit.value };
  return { status: "rejected", reason: reasonOf(exit.cause, options?.signal) };
}

export async function toPromise<A>(
  effect: Effect.Effect<A, unknown>,
  context: Context.Context<never>,
  options?: Signalled,
  task?: string,
): Promise<A> {
  const exit = await Effect.runPromiseExitWith(context)(effect);
  if (Exit.isSuccess(exit)) return exit.value;
  throw withCallers(reasonOf(exit.cause, options?.signal), options?.signal, task);
}

/** For an operation that never waits. */
export function toValue<A>(effect: Effect.Effect<A, unknown>): A {
  const exit = Effect.runSyncExit(effect);
  if (Exit.isSuccess(exit)) return exit.value;
  throw Cause.squash(exit.cause);
}

/** What a user's function has returned: a value, a promise or an Effect. */
export function toEffect<A>(returned: unknown): Effect.Effect<A> {
  // The pool's errors are Effects too, which fail.
  if (Effect.isEffect(returned) && !isError(returned)) return returned as Effect.Effect<A>;
  const isPromise = typeof (returned as PromiseLike<A> | undefined)?.then === "function";
  return isPromise ? Effect.promise(() => returned as PromiseLike<A>) : Effect.succeed(returned as A);
}

/** A future. Its methods are bound, so that they can be passed on. */
export class FutureHandle<A> implements Handle<A> {
  readonly status: () => FutureStatus;
  readonly cancel: (options?: CancelOptions) => Promise<boolean>;
  readonly #await: () => Promise<A>;
  #result: Promise<A> | undefined;

  constructor(future: Future<A, unknown>, context: Context.Context<never>, submitted: Signalled, task?: string) {
    this.status = () => toValue(future.status);
    this.cancel = (options) => toPromise(future.cancel(options), context);
    this.#await = () => toPromise(future.await, context, submitted, task);
  }

  /** Until this is read nothing waits for the future, which therefore logs its failure. */
  get result(): Promise<A> {
    return this.#result ??= this.#await();
  }
}
