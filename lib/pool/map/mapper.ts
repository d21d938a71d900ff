/** `map` and `mapExit`: a task per input, through a bounded window. */
import type { NonEmptyArray } from "effect/Array";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Stream from "effect/Stream";
import { nextTurn } from "../../channel/waiting.ts";
import { Validator } from "../../validate.ts";
import type { MapOptions } from "../options.ts";
import { type Cancel, realTimer } from "../timers.ts";
import { Wakeup } from "../wakeup.ts";
import type { Carried, Carrier } from "./carrier.ts";
import { Flight, type FlightListener } from "./flight.ts";
import { NONE, openSource, type Source } from "./source.ts";

/** Inputs are submitted this many at a time, so that threads start on the first while the rest are copied. */
const BATCH = 512;
/** A consumer that always finds results never suspends. After this long it is made to. */
const BUSY_MILLIS = 2;

type Pull = Effect.Effect<NonEmptyArray<unknown>, unknown>;

/** What a `map` is asked to do. */
export interface MapRequest<In, E = unknown, R = unknown> {
  readonly inputs: Iterable<In> | Stream.Stream<In, E, R>;
  readonly options: MapOptions<In> | undefined;
  /** `values` ends at the first failure; `exits` pairs each input with its exit, and goes on. */
  readonly emit: "values" | "exits";
}

/** The stream of a `map` whose tasks `carrier` runs. */
export function mapWith<In, T extends Carried, E, R>(
  carrier: Carrier<In, T>,
  request: MapRequest<In, E, R>,
): Stream.Stream<unknown, unknown, R> {
  return Stream.unwrap(Effect.gen(function* () {
    const mapper = new Mapper(carrier, request);
    const source = yield* openSource(request.inputs, mapper.wakeup.signal);
    yield* Effect.addFinalizer(() => mapper.close());
    const pull: Pull = Effect.suspend(() => mapper.step(source) ?? Effect.flatMap(mapper.wakeup.await, () => pull));
    return Stream.fromPull(Effect.succeed(pull));
  }));
}

class Mapper<In, T extends Carried> implements FlightListener<T> {
  readonly wakeup = new Wakeup();
  readonly #carrier: Carrier<In, T>;
  readonly #request: MapRequest<In>;
  readonly #flight: Flight<In, T>;
  /** `gathering` is waiting with a result ready, for more to join it. `waking` is about to be woken. */
  #consumer: "away" | "waiting" | "gathering" | "waking" = "away";
  #wokenAt = performance.now();
  #cancelGathering: Cancel | undefined;
  #stopped = false;
  /** True once the consumer has been given the end. */
  #hasEnded = false;
  /** The first failure of a task, which ends a `map` at once. */
  #failure: Exit.Exit<unknown, unknown> | undefined;
  /** What `toTask` or `key` threw. Like the source's own failure, it comes after the results in flight. */
  #defect: Exit.Exit<unknown, unknown> | undefined;

  constructor(carrier: Carrier<In, T>, request: MapRequest<In>) {
    const check = new Validator("map"), { ordered = true, window, key } = request.options ?? {};
    check.options(request.options, ["ordered", "window", "key"]);
    check.optionalFunction("key", key);
    if (window !== undefined) check.integer("window", window, 1);
    this.#carrier = carrier;
    this.#request = request;
    this.#flight = new Flight(this, check.boolean("ordered", ordered), window);
  }

  /** Gives the consumer a chunk or the end. Undefined means: wait for the wake-up, and ask again. */
  step(source: Source<In>): Pull | undefined {
    const now = performance.now();
    if (this.#consumer !== "away") this.#wokenAt = now;
    else if (now - this.#wokenAt > BUSY_MILLIS && this.#carrier.gatherMillis > 0) return void this.#wakeBy(nextTurn);
    this.#consumer = "away";
    this.#cancelGathering?.();
    this.#cancelGathering = undefined;

    this.#refill(source);
    const chunk = this.#collect();
    if (chunk.length > 0) return Effect.succeed(chunk as NonEmptyArray<unknown>);
    const end = this.#failure ?? (this.#flight.size === 0 ? this.#defect ?? source.end : undefined);
    if (end === undefined) this.#consumer = "waiting";
    else this.#hasEnded = true;
    return end && Effect.andThen(end, Cause.done());
  }

  /** Cancels what is in flight, and logs the failures that the consumer left too early to see. */
  close(): Effect.Effect<void> {
    const exits = this.#hasEnded ? [] : this.#failure ? [this.#failure] : this.#flight.tasks().map(({ exit }) => exit);
    const unseen = exits.filter((exit) => exit?._tag === "Failure");
    this.#stop();
    if (unseen.length === 0) return Effect.void;
    return Effect.logError(`A map ended with ${unseen.length} of its failures unseen. The first:`, unseen[0].cause);
  }

  #stop(): void {
    if (this.#stopped) return;
    this.#stopped = true;
    this.#cancelGathering?.();
    this.#carrier.withdraw(this.#flight.tasks());
  }

  settled({ exit }: T): void {
    if (this.#stopped) return;
    if (exit!._tag === "Failure" && this.#request.emit === "values") {
      this.#failure = exit;
      this.#stop();
      return this.wakeup.signal();
    }
    const flight = this.#flight, consumer = this.#consumer;
    if (consumer === "away" || consumer === "waking" || flight.ready === undefined) return;
    // In a microtask, so that the rest of this batch of reports joins the chunk.
    if (flight.settledCount * 2 >= flight.size) return this.#wakeBy(queueMicrotask);
    if (consumer === "gathering") return;
    const left = this.#wokenAt + this.#carrier.gatherMillis - performance.now();
    if (left <= 0) return this.#wakeBy(queueMicrotask);
    this.#consumer = "gathering";
    this.#cancelGathering = realTimer(left, this.wakeup.signal);
  }

  unblocked(task: T): void {
    if (!this.#stopped) this.#carrier.submit([task]);
  }

  #wakeBy(schedule: (callback: () => void) => void): void {
    this.#consumer = "waking";
    schedule(() => this.#consumer === "waking" && this.wakeup.signal());
  }

  #refill(source: Source<In>): void {
    const flight = this.#flight, carrier = this.#carrier, keyOf = this.#request.options?.key;
    for (let pulled = BATCH; pulled === BATCH && !this.#stopped && (this.#defect ?? source.end) === undefined;) {
      const tasks: Array<T> = [], parallelism = carrier.parallelism();
      try {
        for (pulled = 0; pulled < BATCH && flight.size < flight.window(parallelism); pulled++) {
          const input = source.next();
          if (input === NONE) break;
          const task = flight.add(carrier, input, keyOf?.(input));
          if (task !== undefined) tasks.push(task);
        }
      } catch (error) {
        this.#defect = Exit.die(error);
      }
      if (tasks.length > 0 && !this.#stopped) carrier.submit(tasks);
    }
  }

  /** Takes at most half a window, so that the threads have the other half while the consumer is busy. */
  #collect(): Array<unknown> {
    const flight = this.#flight, chunk: Array<unknown> = [], most = flight.window(this.#carrier.parallelism()) / 2;
    for (let item = flight.ready; item !== undefined && chunk.length < most; item = flight.ready) {
      const exit = item.task.exit!;
      if (this.#request.emit === "exits") chunk.push([item.input, exit]);
      else if (exit._tag === "Success") chunk.push(exit.value);
      else break;
      flight.emit();
    }
    return chunk;
  }
}
