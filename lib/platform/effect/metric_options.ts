/**
 * The options that a metric was made with, for making it again in another thread. Effect's registry does not list
 * them. Most show in a new metric's state; a summary's limits only show in how it behaves.
 */
import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import type { Metric } from "effect/Metric";

// deno-lint-ignore no-explicit-any
type Entry = Metric.Metadata<any, any>;

/** All that Effect's constructors of metrics take. */
export interface MetricOptions {
  readonly description: string | undefined;
  readonly attributes: Metric.AttributeSet | undefined;
  readonly bigint: boolean;
  readonly incremental: boolean;
  readonly preregisteredWords: ReadonlyArray<string>;
  readonly boundaries: ReadonlyArray<number>;
  readonly quantiles: ReadonlyArray<number>;
  readonly maxSize: number;
  readonly maxAge: number;
}

/** For an entry that has never been updated. A summary's is of no use afterwards. */
export function optionsOf(entry: Entry): MetricOptions {
  const { description, attributes } = entry, state = entry.hooks.get(at(0));
  const firsts = (pairs: Iterable<[never]> = []): Array<never> => Array.from(pairs, ([first]) => first);
  return {
    description,
    attributes,
    bigint: typeof (state.count ?? state.value) === "bigint",
    incremental: state.incremental ?? false,
    preregisteredWords: firsts(state.occurrences),
    boundaries: firsts(state.buckets),
    quantiles: firsts(state.quantiles),
    ...state.quantiles?.length > 0 ? limitsOf(entry) : { maxSize: 0, maxAge: 0 },
  };
}

function at(millis: number): Context.Context<never> {
  return Context.make(Clock.Clock, { currentTimeMillisUnsafe: () => millis } as Clock.Clock);
}

/** Gives a summary one sample for each millisecond, and looks at which times it has any to show. */
function limitsOf({ hooks }: Entry): { maxSize: number; maxAge: number } {
  const showsAt = (millis: number): boolean => hooks.get(at(millis)).quantiles[0][1] !== undefined;
  let count = 0;
  do for (const end = 2 * count + 1; count < end; count++) hooks.update([0, count], at(0)); while (showsAt(0));
  const maxSize = count - firstWhere(showsAt, count), newest = count - 1, never = 2 ** 52;
  const expiry = firstWhere((age) => !showsAt(newest + age), never);
  return { maxSize, maxAge: expiry === never ? Infinity : Math.max(0, expiry - 1) };
}

/** The least whole number below `end` from which on `holds` is true, or else `end`. */
function firstWhere(holds: (n: number) => boolean, end: number): number {
  let low = 0;
  while (low < end) {
    const middle = Math.floor((low + end) / 2);
    if (holds(middle)) end = middle;
    else low = middle + 1;
  }
  return low;
}
