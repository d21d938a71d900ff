/** Checks for settings. Each returns the value, or throws `InvalidConfig` with the setting, the rule and the value. */
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { format } from "effect/Formatter";
import { InvalidConfig } from "./errors.ts";
import { millisOf } from "./platform/effect/durations.ts";

/** What to write in place of each of piscina's options that Spindle has a counterpart for. */
const FROM_PISCINA = new Map(Object.entries({
  filename: "a task from 'defineTasks' knows its module",
  minThreads: "a pool has 'coreSize'",
  maxThreads: "a pool has 'maxSize'",
  idleTimeout: "a pool has 'keepAlive'",
  maxQueue: "give the pool the 'queue' WorkQueue.bounded(capacity)",
  taskQueue: "give the pool the 'queue' WorkQueue.priority(), or one of your own",
  stricterFIFO: "the default queue is strictly first in, first out",
  concurrentTasksPerWorker: "a pool has 'concurrency'",
  workerData: "a pool has 'threadData'",
  argv: "a pool has 'threadData'",
  loadBalancer: "a submission has 'affinity'",
  transferList: "mark the input with transfer(value, list)",
  resourceLimits: "ThreadFactory.process, and under Node ThreadFactory.stoppable, has 'memoryLimit'",
  env: "ThreadFactory.process has 'env'",
  execArgv: "ThreadFactory.process has 'flags'",
  recordTiming: "a pool always has metrics",
  workerHistogram: "a pool always has metrics",
}));

/** The names of the options in `T`. Leaving one out, or adding another, does not compile. */
export function optionNames<T>(names: Record<keyof T, true>): ReadonlyArray<string> {
  return Object.keys(names);
}

/** The checks for one action, such as "create pool". */
export class Validator {
  readonly #action: string;

  /** `action` completes "Cannot … as" in messages. */
  constructor(action: string) {
    this.#action = action;
  }

  /** Throws. `rule` completes "the setting must". */
  refuse(setting: string, rule: string, value: unknown): never {
    const shown = format(value).replace(/(?<=^.{80}).+/s, "…");
    throw new InvalidConfig({
      message: `Cannot ${this.#action} as '${setting}' must ${rule}: current value is ${shown}`,
    });
  }

  /** An options object, or none. An unknown key is refused: `deno run` checks no types, and it would be lost. */
  options(value: unknown, names: ReadonlyArray<string>): void {
    if (value === undefined || value === null) return;
    if (typeof value !== "object") this.refuse("options", "be an object", value);
    for (const key in value) {
      if (names.includes(key) || value[key as never] === undefined) continue;
      const advice = FROM_PISCINA.get(key) ?? `the options are ${names.map((name) => `'${name}'`).join(", ")}`;
      throw new InvalidConfig({ message: `Cannot ${this.#action} as there is no option '${key}'; ${advice}` });
    }
  }

  /** What a user's function returned, which must be an Effect. */
  returned<T>(setting: string, value: T): T {
    if (Effect.isEffect(value)) return value;
    if (value instanceof Promise) value.catch(() => {}); // Its rejection would end the process.
    return this.refuse(setting, "return an Effect, such as Effect.promise(…)", value);
  }

  /** An integer of at least `least`. */
  integer(setting: string, value: unknown, least: number): number {
    if (Number.isInteger(value) && value as number >= least) return value as number;
    return this.refuse(setting, `be an integer >= ${least}`, value);
  }

  /** An integer, or `Infinity` for no limit. */
  limit(setting: string, value: unknown, least: number): number {
    return value === Infinity ? value : this.integer(setting, value, least);
  }

  /** One of the allowed values. */
  oneOf<const T>(setting: string, value: unknown, allowed: ReadonlyArray<T>): T {
    if (allowed.includes(value as T)) return value as T;
    return this.refuse(setting, `be one of ${allowed.map((item) => format(item)).join(", ")}`, value);
  }

  /** True or false. */
  boolean(setting: string, value: unknown): boolean {
    return this.oneOf(setting, value, [true, false]);
  }

  /** A function, or undefined. */
  optionalFunction<T>(setting: string, value: T): T {
    return value === undefined || typeof value === "function" ? value : this.refuse(setting, "be a function", value);
  }

  /** A duration of either sign, in milliseconds. */
  signedMillis(setting: string, value: Duration.Input): number {
    return millisOf(value) ?? this.refuse(setting, `be a duration, such as 500 or "2 seconds"`, value);
  }

  /** A duration that is not negative, in milliseconds. */
  millis(setting: string, value: Duration.Input): number {
    const millis = this.signedMillis(setting, value);
    return millis >= 0 ? millis : this.refuse(setting, "not be negative", value);
  }
}

/** Runs checks, turning the `InvalidConfig` that one throws into a failure. */
export function validated<A>(check: () => A): Effect.Effect<A, InvalidConfig> {
  return Effect.suspend(() => {
    try {
      return Effect.succeed(check());
    } catch (error) {
      return error instanceof InvalidConfig ? Effect.fail(error) : Effect.die(error);
    }
  });
}
