/** Where `map` gets its inputs: an iterable, read on demand, or a Stream, read by a fiber of its own. */
import type * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Pull from "effect/Pull";
import type * as Scope from "effect/Scope";
import { Wakeup } from "../../platform/effect/fibers.ts";
import { Validator } from "../../validate.ts";
import type { Pulled } from "../pulled.ts";

/** Returned by a source that has no input now. */
export const NONE: unique symbol = Symbol("no input");

/** What a `map` is given. */
export type Inputs<In, R = never> = { readonly iterable: Iterable<In> } | { readonly pulled: Pulled<In, R> };

/** Inputs, one at a time and without waiting. */
export interface Source<In> {
  /** Set once no more inputs will come: how the source ended. */
  readonly end: Exit.Exit<void, unknown> | undefined;
  next(): In | typeof NONE;
}

/** Opens a source for the current scope. `onChange` is called when one that had no input has some, or has ended. */
export function openSource<In, R>(
  given: Inputs<In, R>,
  onChange: () => void,
): Effect.Effect<Source<In>, never, R | Scope.Scope> {
  if ("pulled" in given) return fromStream(given.pulled, onChange);
  const inputs = given.iterable;
  if (!(Symbol.iterator in Object(inputs))) {
    new Validator("map").refuse("inputs", "be an iterable or an Effect Stream (see Stream.fromAsyncIterable)", inputs);
  }
  return Effect.acquireRelease(
    Effect.sync(() => new IteratorSource(inputs[Symbol.iterator]())),
    (source) => Effect.sync(() => source.close()),
  );
}

class IteratorSource<In> implements Source<In> {
  end: Source<In>["end"];
  readonly #iterator: Iterator<In>;
  /** Looked up once, as a loop does, since each generator function has a prototype of its own. */
  readonly #next: Iterator<In>["next"];

  constructor(iterator: Iterator<In>) {
    this.#iterator = iterator;
    this.#next = iterator.next;
  }

  next(): In | typeof NONE {
    try {
      const step = this.#next.call(this.#iterator);
      if (!step.done) return step.value;
      this.end = Exit.void;
    } catch (error) {
      this.end = Exit.die(error);
    }
    return NONE;
  }

  close(): void {
    if (this.end === undefined) this.#iterator.return?.();
  }
}

/** A slow source must not hold back the results that are ready, so the consumer's fiber never waits on it. */
const fromStream = Effect.fnUntraced(function* <In, R>(inputs: Pulled<In, R>, onChange: () => void) {
  const pull = yield* inputs, demand = new Wakeup();
  let chunk: ReadonlyArray<In> = [], taken = 0, asked = false;
  const source: { end: Source<In>["end"]; next: Source<In>["next"] } = {
    end: undefined,
    next() {
      if (taken === chunk.length && !asked) {
        asked = true;
        demand.signal();
      }
      return taken < chunk.length ? chunk[taken++] : NONE;
    },
  };
  const round = Effect.map(Effect.andThen(demand.await, pull), (next) => {
    chunk = next;
    taken = 0;
    asked = false;
    onChange();
  });
  const finish = (cause: Cause.Cause<unknown>): void => {
    source.end = Pull.isDoneCause(cause) ? Exit.void : Exit.failCause(cause);
    onChange();
  };
  const feed = Effect.catchCause(
    Effect.forever(round, { disableYield: true }),
    (cause) => Effect.sync(() => finish(cause)),
  );
  yield* Effect.forkScoped(feed, { startImmediately: true });
  return source;
});
