/** What the pool's options and kinds of handler cost, with numbers for inputs. */
import { Effect, Stream } from "effect";
import {
  type Executors,
  type MapOptions,
  type SubmitOptions,
  type Task,
  type ThreadPool,
  WorkQueue,
} from "@spindle/executor";
import { IN_FLIGHT } from "./contenders/contender.ts";
import { tasks as kinds } from "./contenders/spindle_kinds.ts";
import { tasks } from "./contenders/spindle_tasks.ts";

/** Gives the sum of twice each number below `count`. */
export type Work = (pool: ThreadPool, count: number) => Effect.Effect<number, unknown>;

export interface Feature {
  readonly label: string;
  /** The least share of the rate of `base`, which is a plain `map` by default. */
  readonly target: number;
  readonly work: Work;
  readonly base?: Work;
  readonly pool?: () => Parameters<typeof Executors.fixed>[1];
}

const LIMIT = "30 seconds", VALUES = 64;

function* upTo(count: number): Iterable<number> {
  for (let n = 0; n < count; n++) yield n;
}

function sumOf(numbers: Stream.Stream<number, unknown>): Effect.Effect<number, unknown> {
  let sum = 0;
  const add = (chunk: ReadonlyArray<number>) => Effect.sync(() => chunk.forEach((n) => sum += n));
  return Effect.map(Stream.runForEachArray(numbers, add), () => sum);
}

export function mapping(options?: MapOptions<number>, toTask: (n: number) => Task<number> = tasks.double): Work {
  return (pool, count) => sumOf(pool.map(upTo(count), toTask, options));
}

function running(options?: SubmitOptions): Work {
  return (pool, count) => {
    let next = 0, sum = 0;
    const caller = Effect.gen(function* () {
      for (let n; (n = next++) < count;) {
        const result = yield* pool.run(tasks.double(n), options);
        sum += result;
      }
    });
    return Effect.map(
      Effect.all(Array.from({ length: IN_FLIGHT }, () => caller), { concurrency: "unbounded" }),
      () => sum,
    );
  };
}

export const FEATURES: Record<string, Feature> = {
  timeout: { label: "`map` with `timeout`", target: 0.6, work: mapping({ timeout: LIMIT }) },
  deadline: { label: "`map` with `deadline`", target: 0.6, work: mapping({ deadline: LIMIT }) },
  key: { label: "`map` with `key`, 64 values", target: 0.6, work: mapping({ key: (n) => n % VALUES }) },
  window: { label: "`map` with a `window` of 64", target: 0.3, work: mapping({ window: VALUES }) },
  affinity: { label: "`map` with `affinity`, 64 values", target: 0.5, work: mapping({ affinity: (n) => n % VALUES }) },
  priority: {
    label: "`map` on a priority queue",
    target: 0.25,
    work: mapping(),
    pool: () => ({ queue: WorkQueue.priority() }),
  },
  afterExecute: {
    label: "`map` with `afterExecute`",
    target: 0.6,
    work: mapping(),
    pool: () => ({ afterExecute: () => Effect.sync(() => {}) }),
  },
  bounded: {
    label: "`map` on a queue of 16",
    target: 0.6,
    work: mapping(),
    pool: () => ({ queue: WorkQueue.bounded(16) }),
  },
  async: { label: "`map` with an async handler", target: 0.7, work: mapping({}, kinds.promised) },
  effect: { label: "`map` with an Effect handler", target: 0.5, work: mapping({}, kinds.effectful) },
  stream: { label: "`stream` elements", target: 0.5, work: (pool, count) => sumOf(pool.stream(kinds.doubles(count))) },
  runTimeout: {
    label: "`run` from 256 fibers with `timeout`, against without",
    target: 0.85,
    work: running({ timeout: LIMIT }),
    base: running(),
  },
  runDeadline: {
    label: "`run` from 256 fibers with `deadline`, against without",
    target: 0.85,
    work: running({ deadline: LIMIT }),
    base: running(),
  },
};
