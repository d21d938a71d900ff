/** `map` and `mapExit` for tasks that run elsewhere. */
import type { NonEmptyArray } from "effect/Array";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Stream from "effect/Stream";
import { Wakeup } from "../pool/fibers.ts";
import { NONE, openSource, type Source } from "../pool/map_source.ts";
import type { MapOptions } from "../pool/options.ts";
import { Validator } from "../validate.ts";

const DEFAULT_WINDOW = 256;
/** Results are gathered for up to this long, since each wake-up costs the consumer's fiber memory until it ends. */
const GATHER_MILLIS = 10;

/**
 * Reads one input, and gives the function that sends its task. That one calls `settled` once, later,
 * and returns the way to cancel.
 */
export type StartRemotely<In> = (input: In) => (settled: (exit: Exit.Exit<unknown, unknown>) => void) => () => void;

interface Item<In> {
  readonly input: In;
  readonly key: string | number | undefined;
  readonly send: ReturnType<StartRemotely<In>>;
  cancel?: () => void;
  exit?: Exit.Exit<unknown, unknown>;
  /** The next input with the same key, which waits for this one. */
  successor?: Item<In>;
}

/**
 * One task per input, through a bounded window, with the `ordered`, `window` and `key` of a pool's
 * `map`. `values` ends at the first failure; `exits` pairs each input with its exit, and goes on.
 */
export function mapRemotely<In, E, R>(
  inputs: Iterable<In> | Stream.Stream<In, E, R>,
  start: StartRemotely<In>,
  emit: "values" | "exits",
  options?: MapOptions<In>,
): Stream.Stream<unknown, unknown, R> {
  return Stream.unwrap(Effect.gen(function* () {
    const mapper = new Mapper(start, emit, options ?? {});
    const source = yield* openSource(inputs, mapper.wakeup.signal);
    yield* Effect.addFinalizer(() => Effect.sync(() => mapper.stop()));
    const pull: Effect.Effect<NonEmptyArray<unknown>, unknown> = Effect.suspend(() =>
      mapper.step(source) ?? Effect.flatMap(mapper.wakeup.await, () => pull)
    );
    return Stream.fromPull(Effect.succeed(pull));
  }));
}

class Mapper<In> {
  readonly wakeup = new Wakeup();
  readonly #start: StartRemotely<In>;
  readonly #emit: "values" | "exits";
  readonly #ordered: boolean;
  readonly #window: number;
  readonly #keyOf: MapOptions<In>["key"];
  /** Pulled and not yet emitted, in input order. */
  readonly #flight = new Set<Item<In>>();
  /** Of those, the ones that have settled, in that order. */
  readonly #settled = new Set<Item<In>>();
  readonly #lastOfKey = new Map<Item<In>["key"], Item<In>>();
  #gathering: ReturnType<typeof setTimeout> | undefined;
  #stopped = false;
  /** The first failure of a task, which ends a `map` at once. */
  #failure: Exit.Exit<unknown, unknown> | undefined;
  /** What `start` or `key` threw. It comes after the results in flight. */
  #defect: Exit.Exit<unknown, unknown> | undefined;

  constructor(start: StartRemotely<In>, emit: "values" | "exits", { ordered, window, key }: MapOptions<In>) {
    const check = new Validator("map");
    this.#start = start;
    this.#emit = emit;
    this.#ordered = check.boolean("ordered", ordered ?? true);
    this.#window = check.integer("window", window ?? DEFAULT_WINDOW, 1);
    this.#keyOf = check.optionalFunction("key", key);
  }

  /** Gives the consumer a chunk or the end. Undefined means: wait for the wake-up, and ask again. */
  step(source: Source<In>): Effect.Effect<NonEmptyArray<unknown>, unknown> | undefined {
    clearTimeout(this.#gathering);
    this.#gathering = undefined;
    this.#refill(source);
    const chunk = this.#collect();
    if (chunk.length > 0) return Effect.succeed(chunk as NonEmptyArray<unknown>);
    const end = this.#failure ?? (this.#flight.size === 0 ? this.#defect ?? source.end : undefined);
    return end && Effect.andThen(end, Cause.done());
  }

  /** Cancels everything in flight. */
  stop(): void {
    if (this.#stopped) return;
    this.#stopped = true;
    clearTimeout(this.#gathering);
    for (const item of this.#flight) if (item.exit === undefined) item.cancel?.();
  }

  #refill(source: Source<In>): void {
    try {
      while (!this.#stopped && (this.#defect ?? source.end) === undefined && this.#flight.size < this.#window) {
        const input = source.next();
        if (input === NONE) return;
        const item: Item<In> = { input, key: this.#keyOf?.(input), send: this.#start(input) };
        const predecessor = this.#lastOfKey.get(item.key);
        this.#flight.add(item);
        if (item.key !== undefined) this.#lastOfKey.set(item.key, item);
        if (predecessor === undefined) this.#send(item);
        else predecessor.successor = item;
      }
    } catch (error) {
      this.#defect = Exit.die(error);
    }
  }

  #send(item: Item<In>): void {
    item.cancel = item.send((exit) => {
      if (this.#stopped) return;
      item.exit = exit;
      this.#settled.add(item);
      if (Exit.isFailure(exit) && this.#emit === "values") {
        this.#failure = exit;
        this.stop();
      } else if (item.successor !== undefined) this.#send(item.successor);
      else this.#lastOfKey.delete(item.key);
      if (this.#stopped || this.#settled.size === this.#flight.size) this.wakeup.signal();
      else this.#gathering ??= setTimeout(this.wakeup.signal, GATHER_MILLIS);
    });
  }

  #collect(): Array<unknown> {
    const chunk: Array<unknown> = [];
    for (const item of this.#ordered ? this.#flight : this.#settled) {
      if (item.exit === undefined) break;
      if (this.#emit === "exits") chunk.push([item.input, item.exit]);
      else if (Exit.isSuccess(item.exit)) chunk.push(item.exit.value);
      else break;
      this.#flight.delete(item);
      this.#settled.delete(item);
    }
    return chunk;
  }
}
