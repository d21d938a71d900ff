/** `map` and `mapExit`: a task per input, with a limit on how many there are at a time. */
import type { NonEmptyArray } from "effect/Array";
import * as Cause from "effect/Cause";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { onAbort } from "../../lifecycle/abort.ts";
import { cancelled, isFailure, type PlainExit, type TaskExit, toExit } from "../../lifecycle/future.ts";
import { checkKey, SUBMIT_OPTIONS, type SubmitOptions } from "../../lifecycle/submission.ts";
import { now, recently } from "../../platform/time/clock.ts";
import { giveWay, mustGiveWay, Wakeup } from "../../platform/effect/fibers.ts";
import { type Cancel, realTimer } from "../../platform/time/timers.ts";
import { nextTurn, soon } from "../../platform/time/turns.ts";
import type { Owner } from "../../pool/job.ts";
import { optionNames, Validator } from "../../validate.ts";
import { withIndex } from "../insight/callers.ts";
import type { Pull, Pulled } from "../pulled.ts";
import { Pending, type PendingItem } from "./pending.ts";
import { type Inputs, NONE, openSource, type Source } from "./source.ts";
import type { MapTarget, MapTask } from "./target.ts";

/** The options of `map` and `mapExit`. Those of {@linkcode SubmitOptions} apply to each input's task. */
export interface MapOptions<In> extends Omit<SubmitOptions, "affinity"> {
  /** Results in input order (the default), or as they finish. */
  readonly ordered?: boolean;
  /** The most inputs pulled and not yet emitted. By default it grows with the flow, and is smaller for large values. */
  readonly window?: number;
  /** Inputs with equal keys run one after another, in input order. */
  readonly key?: (input: In) => string | number;
  /** Inputs with equal values run on one thread, and start in input order. */
  readonly affinity?: (input: In) => string | number;
}

/** The names of a `map`'s options. */
export const MAP_OPTIONS: ReadonlyArray<string> = [
  ...SUBMIT_OPTIONS,
  ...optionNames<Omit<MapOptions<never>, keyof SubmitOptions>>({ ordered: true, window: true, key: true }),
];

const check = new Validator("map");

/** Inputs are submitted this many at a time, or this many bytes, so that threads work while the rest are copied. */
const BATCH = 512, BATCH_BYTES = 256 * 1024;
/** Filling a large window stops after this long, to let the event loop have its turn. */
const REFILL_MILLIS = 2;

type Key = string | number;

/** What a `map` is asked to do. */
export interface MapRequest<In, R = unknown> {
  readonly inputs: Inputs<In, R>;
  readonly options: MapOptions<In> | undefined;
  /** `values` ends at the first failure; `exits` pairs each input with its exit, and goes on. */
  readonly emit: "values" | "exits";
}

/** The results of a `map` whose tasks `target` runs. */
export function mapWith<In, T extends MapTask, R>(
  target: MapTarget<In, T>,
  request: MapRequest<In, R>,
): Pulled<unknown, R> {
  return Effect.gen(function* () {
    const mapper = new Mapper(target, request, yield* Clock.Clock);
    const source = yield* openSource(request.inputs, mapper.wakeup.signal);
    yield* Effect.acquireRelease(Effect.sync(() => mapper.open()), () => mapper.close(source));
    const pull: Pull = Effect.flatMap(giveWay, () => mapper.step(source) ?? Effect.andThen(mapper.wakeup.await, pull));
    return pull;
  });
}

/** One input, from being pulled until it is emitted. */
class Item<In, T extends MapTask> implements Owner, PendingItem {
  readonly input: In;
  index = 0;
  task!: T;
  exit: PlainExit | undefined = undefined;
  resultBytes = 0;
  position = 0;
  protected readonly mapper: Mapper<In, T>;

  constructor(mapper: Mapper<In, T>, input: In) {
    this.mapper = mapper;
    this.input = input;
  }

  get cancelsTogether(): boolean {
    return true;
  }

  settled(): void {
    this.exit = this.task.plainExit;
    this.mapper.settled(this);
  }

  succeeded(): boolean {
    if (this.mapper.isAwaited) return false;
    this.settled();
    return true;
  }

  weighed(bytes: number): void {
    this.resultBytes = bytes;
    this.mapper.weighed(this);
  }
}

/** An item in a chain of those with the same key. The next starts when this one has really stopped running. */
class KeyedItem<In, T extends MapTask> extends Item<In, T> {
  successor: KeyedItem<In, T> | undefined;
  #key: Key | undefined;

  constructor(mapper: Mapper<In, T>, input: In, key: Key) {
    super(mapper, input);
    this.#key = key;
  }

  get awaitsStop(): boolean {
    return this.successor !== undefined;
  }

  override succeeded(): boolean {
    return false;
  }

  override settled(): void {
    super.settled();
    if (!this.task.mayBeRunning) this.released();
  }

  released(): void {
    const key = this.#key;
    if (key === undefined || this.exit === undefined) return;
    this.#key = undefined;
    this.mapper.keyIsFree(key, this.successor);
  }
}

class Mapper<In, T extends MapTask> {
  readonly wakeup = new Wakeup();
  readonly #target: MapTarget<In, T>;
  readonly #request: MapRequest<In>;
  readonly #clock: Clock.Clock;
  readonly #pending: Pending<Item<In, T>>;
  readonly #lastByKey = new Map<Key, KeyedItem<In, T>>();
  /** Those whose key has become free, and that have yet to be submitted. */
  #freed: Array<Item<In, T>> = [];
  /** `gathering` is waiting with a result ready, for more to join it. `waking` is about to be woken. */
  #consumer: "away" | "waiting" | "gathering" | "waking" = "away";
  #wokenAt = now();
  #cancelGathering: Cancel | undefined;
  #stopListening: Cancel | undefined;
  #stopped = false;
  #inputs = 0;
  /** How many calls of `submit` are under way, and whether a result was weighed during them. */
  #submitting = 0;
  #wasWeighed = false;
  /** The end that the consumer has been given. */
  #end: TaskExit | undefined;
  /** The first failure of a task, which ends a `map` at once. */
  #failure: TaskExit | undefined;
  /** What `toTask` or `key` threw. Like the source's own failure, it comes after the results in flight. */
  #defect: TaskExit | undefined;

  constructor(target: MapTarget<In, T>, request: MapRequest<In>, clock: Clock.Clock) {
    const { ordered = true, window, key } = request.options ?? {};
    check.options(request.options, MAP_OPTIONS);
    check.optionalFunction("key", key);
    if (window !== undefined) check.integer("window", window, 1);
    this.#target = target;
    this.#request = request;
    this.#clock = clock;
    this.#pending = new Pending(check.boolean("ordered", ordered), window);
  }

  /** True while a result could wake the consumer. */
  get isAwaited(): boolean {
    return this.#consumer !== "away" && this.#consumer !== "waking";
  }

  /** The signal ends a `map` even while it has no task to cancel. */
  open(): void {
    const signal = this.#request.emit === "values" ? this.#request.options?.signal : undefined;
    if (signal?.aborted) this.#fail(cancelled());
    else if (signal) this.#stopListening = onAbort(signal, () => this.#fail(cancelled()));
  }

  /** Gives the consumer a chunk or the end. Undefined means: wait for the wake-up, and ask again. */
  step(source: Source<In>): Pull | undefined {
    if (this.#consumer !== "away") this.#wokenAt = now();
    this.#consumer = "away";
    this.#cancelGathering?.();
    this.#cancelGathering = undefined;

    const isRefilled = this.#refill(source), chunk = this.#collect();
    if (chunk.length > 0) return Effect.succeed(chunk as NonEmptyArray<unknown>);
    const end = this.#failure ?? (this.#pending.size === 0 ? this.#defect ?? source.end : undefined);
    if (end !== undefined) this.#end = end;
    else if (isRefilled) this.#consumer = "waiting";
    else this.#wakeBy(nextTurn);
    return end && Effect.andThen(end, Cause.done());
  }

  /** Cancels what is in flight, and logs the failures that the consumer left too early to see. */
  close(source: Source<In>): Effect.Effect<void> {
    this.#stop();
    this.#target.markUnseen?.(this.#pending.all().filter(({ exit }) => exit !== this.#end).map(({ task }) => task));
    const exits = this.#failure ? [this.#failure] : this.#tasks().map(({ plainExit }) => plainExit);
    // A source that hears the same signal fails for the same reason.
    const ofSource = this.#request.options?.signal?.aborted ? undefined : source.end;
    const unseen = [...exits, this.#defect, ofSource].filter(isFailure).filter((exit) => exit !== this.#end);
    if (unseen.length === 0) return Effect.void;
    return Effect.logError(`A map ended with ${unseen.length} of its failures unseen. The first:`, unseen[0].cause);
  }

  settled(item: Item<In, T>): void {
    if (item.exit?._tag === "Failure" && !this.#stopped) {
      item.exit = withIndex(item.exit, item.index, this.#request.emit === "values");
    }
    const pending = this.#pending, consumer = this.#consumer, exit = item.exit!;
    pending.markSettled(item);
    if (exit._tag === "Failure" && this.#request.emit === "values") return this.#fail(exit);
    if (this.#stopped || consumer === "away" || consumer === "waking") return;
    if (consumer !== "gathering" && pending.ready === undefined) return;
    // In a microtask, so that the rest of this batch of reports joins the chunk.
    if (pending.isHalfSettled) return this.#wakeBy(soon);
    if (consumer === "gathering") return;
    const left = this.#wokenAt + this.#target.gatherMillis - now();
    if (left <= 0) return this.#wakeBy(soon);
    this.#consumer = "gathering";
    this.#cancelGathering = realTimer(left, this.wakeup.signal);
  }

  /** When results turn large, the tasks that were submitted on the strength of small ones must wait. */
  weighed(item: Item<In, T>): void {
    this.#pending.weigh(item);
    // In the middle of a batch, the rest of that would overtake what is held back.
    if (this.#submitting === 0) this.#holdBackSurplus();
    else this.#wasWeighed = true;
  }

  #holdBackSurplus(): void {
    this.#wasWeighed = false;
    if (!this.#pending.isOverweight) return;
    const surplus = this.#pending.surplus(this.#target.parallelism());
    const heldBack = new Set(this.#target.holdBack(surplus.map(({ task }) => task)));
    if (heldBack.size > 0) this.#pending.holdBack(surplus.filter(({ task }) => heldBack.has(task)));
  }

  keyIsFree(key: Key, next: Item<In, T> | undefined): void {
    if (next === undefined) return void this.#lastByKey.delete(key);
    // In a microtask, so that those that one batch of reports frees are submitted together.
    if (this.#freed.push(next) === 1) soon(this.#submitFreed);
  }

  readonly #submitFreed = (): void => {
    const items = this.#freed;
    this.#freed = [];
    if (!this.#pending.isOverweight) return this.#submit(items.map(({ task }) => task));
    this.#pending.holdBack(items);
    this.#resubmit();
  };

  #tasks(): Array<T> {
    return this.#pending.all().map(({ task }) => task);
  }

  #fail(exit: TaskExit): void {
    if (this.#stopped) return;
    this.#failure = exit;
    this.#stop();
    this.wakeup.signal();
  }

  #stop(): void {
    if (this.#stopped) return;
    this.#stopped = true;
    this.#cancelGathering?.();
    this.#stopListening?.();
    if (this.#pending.size > 0) this.#target.cancel(this.#tasks());
  }

  #wakeBy(schedule: (callback: () => void) => void): void {
    this.#consumer = "waking";
    schedule(() => this.#consumer === "waking" && this.wakeup.signal());
  }

  #submit(tasks: Array<T>): void {
    if (tasks.length === 0 || this.#stopped) return;
    this.#submitting++;
    this.#target.submit(tasks);
    if (--this.#submitting === 0 && this.#wasWeighed) this.#holdBackSurplus();
  }

  #resubmit(): void {
    this.#submit(this.#pending.takeHeldBack(this.#target.parallelism()).map(({ task }) => task));
  }

  /** False if it stopped short to let the event loop have its turn. */
  #refill(source: Source<In>): boolean {
    const pending = this.#pending, started = recently();
    this.#resubmit();
    while (!this.#stopped && (this.#defect ?? source.end) === undefined) {
      const tasks: Array<T> = [], most = Math.min(BATCH, pending.room(this.#target.parallelism()));
      let pulled = 0, bytes = 0;
      try {
        for (let input; pulled < most && bytes < BATCH_BYTES; pulled++) {
          if ((input = source.next()) === NONE) break;
          bytes += this.#add(input, tasks);
        }
      } catch (error) {
        this.#defect = Exit.die(error);
      }
      this.#submit(tasks);
      if (pulled < BATCH && bytes < BATCH_BYTES) break;
      if (now() - started > REFILL_MILLIS && mustGiveWay(this.#clock)) return false;
    }
    return true;
  }

  /** Adds an input, and its task to `tasks` unless that must wait for an earlier one with the same key. Returns its bytes. */
  #add(input: In, tasks: Array<T>): number {
    const keyOf = this.#request.options?.key, key = keyOf && checkKey(check, "key", keyOf(input));
    const keyed = key === undefined ? undefined : new KeyedItem(this, input, key),
      item = keyed ?? new Item(this, input);
    item.index = this.#inputs++;
    item.task = this.#target.prepare(input, item);
    const bytes = this.#target.weigh(item.task);
    this.#pending.add(item, bytes);
    const before = keyed && this.#lastByKey.get(key!);
    if (keyed !== undefined) this.#lastByKey.set(key!, keyed);
    if (before === undefined) tasks.push(item.task);
    else before.successor = keyed;
    return bytes;
  }

  /** Takes at most half the limit, so that the threads have the other half while the consumer is busy. */
  #collect(): Array<unknown> {
    const pending = this.#pending, chunk: Array<unknown> = [], most = pending.limit(this.#target.parallelism()) / 2;
    const emitsExits = this.#request.emit === "exits";
    for (let item = pending.ready; item !== undefined && chunk.length < most; item = pending.ready) {
      const exit = item.exit!;
      // A consumer may drop the rest of a chunk, so a failure counts as seen only at the start of one.
      if (exit._tag === "Failure" && chunk.length > 0) break;
      if (emitsExits) chunk.push([item.input, toExit(exit)]);
      else if (exit._tag === "Success") chunk.push(exit.value);
      else break;
      pending.emit();
    }
    return chunk;
  }
}
