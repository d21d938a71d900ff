/** `forRange` and `reduceRange`: a `map` over the parts of a range. */
import * as Effect from "effect/Effect";
import * as Pull from "effect/Pull";
import { NotCloneable } from "../../errors.ts";
import { SUBMIT_OPTIONS, type SubmitOptions } from "../../lifecycle/submission.ts";
import type { Executor } from "../../pool/executor.ts";
import type { Task } from "../../task.ts";
import { Validator } from "../../validate.ts";
import { map } from "../map/pool_map.ts";
import { commonTo, copiedIn } from "./copies.ts";

/** The options of `forRange` and `reduceRange`. Those of {@linkcode SubmitOptions} apply to each range's task. */
export interface RangeOptions extends SubmitOptions {
  /** The size of each range. By default it depends on the length alone, so that results repeat on any machine. */
  readonly chunk?: number;
}

/** Makes the task for the indexes from `from` up to, and not including, `to`. */
export type ToTask<A = unknown, E = unknown> = (from: number, to: number) => Task<A, E>;

/** Enough ranges to balance uneven work, and few enough that a small loop costs little. */
const FEWEST_RANGES = 64, MOST_RANGES = 256;

const check = new Validator("run a loop");

function chunkFor(length: number): number {
  return Math.max(1, Math.ceil(length / Math.min(MOST_RANGES, Math.max(FEWEST_RANGES, Math.sqrt(length) / 16))));
}

/** What `forRange` combines with. Its tasks can only have been meant to write. */
const ignore = (): void => {};

export function forRange(
  pool: Executor,
  length: number,
  toTask: ToTask,
  options?: RangeOptions,
): Effect.Effect<void, unknown> {
  return reduceRange(pool, length, toTask, ignore, undefined, options);
}

export function reduceRange<B>(
  pool: Executor,
  length: number,
  toTask: ToTask,
  combine: (sum: B, result: never) => B,
  initial: B,
  options: RangeOptions | undefined,
): Effect.Effect<B, unknown> {
  return Effect.suspend(() => {
    check.options(options, [...SUBMIT_OPTIONS, "chunk"]);
    check.integer("length", length, 0);
    for (const [name, value] of Object.entries({ toTask, combine })) check.optionalFunction(name, value ?? null);
    const { chunk: given, affinity, ...forEach } = options ?? {},
      chunk = check.integer("chunk", given ?? chunkFor(length), 1);
    const taskAt = (from: number): Task => toTask(from, Math.min(from + chunk, length));
    const first = [0, chunk].filter((from) => from < length).map(taskAt),
      refusal = refusalOf(first, () => taskAt(0), Object.is(combine, ignore));
    if (refusal !== undefined) return Effect.fail(refusal);

    const results = map(pool, (from: number) => first[from / chunk] ?? taskAt(from), {
      inputs: { iterable: startsOf(length, chunk) },
      options: {
        ...forEach,
        window: given === undefined ? MOST_RANGES : undefined,
        affinity: affinity === undefined ? undefined : () => affinity,
      },
      emit: "values",
    });
    let sum = initial;
    const add = (values: ReadonlyArray<unknown>): void => values.forEach((value) => sum = combine(sum, value as never));
    return Effect.flatMap(results, (pull) => Effect.forever(Effect.map(pull, add), { disableYield: true })).pipe(
      Pull.catchDone(() => Effect.succeed(sum)),
      Effect.scoped,
    ) as Effect.Effect<B, unknown>;
  });
}

function* startsOf(length: number, chunk: number): Iterable<number> {
  for (let from = 0; from < length; from += chunk) yield from;
}

/** A loop of one range is judged by making its task again, so that a small input fails as a large one would. */
function refusalOf([first, second]: ReadonlyArray<Task>, again: () => Task, writes: boolean): NotCloneable | undefined {
  const copied = first === undefined ? [] : copiedIn(first.input);
  const view = copied.length === 0 ? undefined : commonTo(copied, copiedIn((second ?? again()).input), writes);
  if (view === undefined) return undefined;
  const message =
    `Cannot run a loop of task ${JSON.stringify(first.name)} as each range would get its own copy of one ` +
    `${view.constructor.name}, and what they write would be lost. Make it with 'sharedArray', ` +
    "or if it is only read, wrap it in 'share' and have the handler read its 'value'";
  return new NotCloneable({ message });
}
