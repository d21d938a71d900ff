/** Between pulls and async iterables. */
import * as Cause from "effect/Cause";
import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Pulls from "effect/Pull";
import * as Scope from "effect/Scope";
import type { Pull, Pulled } from "./pulled.ts";

const DONE: IteratorReturnResult<undefined> = { done: true, value: undefined };

/** An iterator's `return` may wait for its `next`, so it is awaited only when none is under way. */
export function fromAsyncIterable<A>(iterable: AsyncIterable<A>): Pulled<A> {
  let isPulling = false;
  const open = Effect.acquireRelease(
    Effect.sync(() => iterable[Symbol.asyncIterator]()),
    (iterator) =>
      Effect.promise(async () => isPulling ? void iterator.return?.().catch(() => {}) : await iterator.return?.()),
  );
  return Effect.map(open, (iterator): Pull<A> => {
    const next = async (): Promise<IteratorResult<A>> => {
      isPulling = true;
      return await Promise.resolve(iterator.next()).finally(() => isPulling = false);
    };
    const step = Effect.tryPromise({ try: next, catch: (error) => error });
    return Effect.flatMap(step, ({ done, value }) => done ? Cause.done() : Effect.succeed([value]));
  });
}

/** One pass over a pull. Leaving it interrupts the pull that is under way, which an async generator would wait for. */
export class PullIterator<A> implements AsyncIterator<A> {
  readonly #context: Context.Context<never>;
  readonly #reasonOf: (cause: Cause.Cause<unknown>) => unknown;
  readonly #scope = Scope.makeUnsafe();
  #pull: Pull<A>;
  #chunk: ReadonlyArray<A> = [];
  #taken = 0;
  #fiber: Fiber.Fiber<unknown, unknown> | undefined;
  /** Later calls of `next` wait for this. */
  #pulling: Promise<unknown> | undefined;
  #closed: Promise<IteratorResult<A>> | undefined;

  constructor(pulled: Pulled<A>, context: Context.Context<never>, reasonOf: (cause: Cause.Cause<unknown>) => unknown) {
    this.#context = context;
    this.#reasonOf = reasonOf;
    this.#pull = Effect.flatMap(Scope.provide(pulled, this.#scope), (pull) => this.#pull = pull);
  }

  next(): Promise<IteratorResult<A>> {
    if (this.#closed !== undefined) return Promise.resolve(DONE);
    if (this.#pulling !== undefined) return this.#pulling.then(() => this.next(), () => DONE);
    if (this.#taken < this.#chunk.length) return Promise.resolve({ done: false, value: this.#chunk[this.#taken++] });
    return this.#pulling = this.#refill();
  }

  return(): Promise<IteratorResult<A>> {
    return this.#close(Exit.void);
  }

  async #refill(): Promise<IteratorResult<A>> {
    const fiber = this.#fiber = Effect.runForkWith(this.#context)(this.#pull);
    const exit = await new Promise<Exit.Exit<ReadonlyArray<A>, unknown>>((resolve) => fiber.addObserver(resolve));
    this.#fiber = this.#pulling = undefined;
    // A failure that the pull has given counts as seen, so it is shown even if the iterator has been left since.
    if (this.#closed !== undefined && (Exit.isSuccess(exit) || Cause.hasInterrupts(exit.cause))) return this.#closed;
    if (Exit.isSuccess(exit)) {
      this.#taken = 1;
      return { done: false, value: (this.#chunk = exit.value)[0] };
    }
    if (Pulls.isDoneCause(exit.cause)) return this.#close(Exit.void);
    await this.#close(exit);
    throw this.#reasonOf(exit.cause);
  }

  #close(exit: Exit.Exit<unknown, unknown>): Promise<IteratorResult<A>> {
    const stop = this.#fiber === undefined ? Effect.void : Fiber.interrupt(this.#fiber);
    const close = Effect.as(Effect.andThen(stop, Scope.close(this.#scope, exit)), DONE);
    return this.#closed ??= Effect.runPromiseWith(this.#context)(close);
  }
}
