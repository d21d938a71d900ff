/** A pool's options, checked, with defaults filled in and durations in milliseconds. */
import * as Effect from "effect/Effect";
import { encode } from "../channel/codec/encode.ts";
import type { Payload, Uncloneable } from "../channel/codec/payload.ts";
import { NO_CLASSES } from "../definition.ts";
import { InvalidConfig } from "../errors.ts";
import type { Validator } from "../validate.ts";
import type { PoolOptions, PoolSettings, RejectionPolicy, Verdict } from "./options.ts";

/** Stopping a thread while it first loads a `node:` module panics Deno, and tasks do such loading early. */
const LEAST_GRACE_MILLIS = 100;

/** The ready-made rejection policies. */
export const VERDICTS: ReadonlyArray<Verdict> = ["abort", "callerRuns", "discard", "discardOldest", "wait"];

/** The settings that can change. */
export interface Settings {
  readonly coreSize: number;
  readonly maxSize: number;
  readonly keepAlive: number;
  readonly allowCoreTimeout: boolean;
  readonly growth: "queueFirst" | "threadsFirst";
  readonly rejection: RejectionPolicy;
}

/** The settings that cannot. */
export interface Fixtures extends Pick<PoolOptions, "beforeExecute" | "afterExecute" | "terminated"> {
  readonly name: string;
  readonly threadData: Payload;
  readonly interruptGrace: number;
  readonly cleanupGrace: number;
  readonly startTimeout: number;
  readonly closeTimeout: number | undefined;
  readonly maxTasksPerThread: number;
}

/** The names of the settings that can change. */
export const SETTINGS: ReadonlyArray<string> = [
  "coreSize",
  "maxSize",
  "keepAlive",
  "allowCoreTimeout",
  "growth",
  "rejection",
];
const FIXTURES = [
  "name",
  "threadData",
  "interruptGrace",
  "cleanupGrace",
  "startTimeout",
  "closeTimeout",
  "maxTasksPerThread",
  "beforeExecute",
  "afterExecute",
  "terminated",
];

let pools = 0;

/** Checks `given`, taking what it leaves out from `current`, or else from the defaults. */
export function checkSettings(check: Validator, given: Partial<PoolSettings>, current?: Settings): Settings {
  check.options(given, SETTINGS);
  const coreSize = check.integer("coreSize", given.coreSize ?? current?.coreSize, 0);
  const maxSize = check.limit("maxSize", given.maxSize ?? current?.maxSize ?? Math.max(coreSize, 1), 1);
  if (maxSize < coreSize) check.refuse("maxSize", `be >= 'coreSize' (${coreSize})`, maxSize);
  const keepAlive = check.millis("keepAlive", given.keepAlive ?? current?.keepAlive ?? 60_000);
  const allowCoreTimeout = check.boolean(
    "allowCoreTimeout",
    given.allowCoreTimeout ?? current?.allowCoreTimeout ?? false,
  );
  if (allowCoreTimeout && keepAlive === 0) check.refuse("keepAlive", "be positive with 'allowCoreTimeout'", keepAlive);
  const growth = check.oneOf("growth", given.growth ?? current?.growth ?? "queueFirst", ["queueFirst", "threadsFirst"]);
  const policy = given.rejection ?? current?.rejection ?? "abort";
  const rejection = typeof policy === "function" ? policy : check.oneOf("rejection", policy, VERDICTS);
  return { coreSize, maxSize, keepAlive, allowCoreTimeout, growth, rejection };
}

/** Checks the options that are fixed for a pool's life. */
export function checkFixtures(check: Validator, options: PoolOptions): Fixtures {
  check.options(options, FIXTURES);
  const { name = `pool-${++pools}`, closeTimeout, terminated } = options;
  if (typeof name !== "string" || name === "") check.refuse("name", "be a string that is not empty", name);
  if (terminated !== undefined && !Effect.isEffect(terminated)) check.refuse("terminated", "be an Effect", terminated);
  const startTimeout = check.millis("startTimeout", options.startTimeout ?? 30_000);
  if (startTimeout < LEAST_GRACE_MILLIS) check.refuse("startTimeout", `be >= ${LEAST_GRACE_MILLIS} ms`, startTimeout);
  return {
    name,
    threadData: encodeThreadData(check, options.threadData),
    interruptGrace: Math.max(check.millis("interruptGrace", options.interruptGrace ?? 1000), LEAST_GRACE_MILLIS),
    cleanupGrace: check.millis("cleanupGrace", options.cleanupGrace ?? 30_000),
    startTimeout,
    closeTimeout: closeTimeout === undefined ? undefined : check.millis("closeTimeout", closeTimeout),
    maxTasksPerThread: check.limit("maxTasksPerThread", options.maxTasksPerThread ?? Infinity, 1),
    beforeExecute: check.optionalFunction("beforeExecute", options.beforeExecute),
    afterExecute: check.optionalFunction("afterExecute", options.afterExecute),
    terminated,
  };
}

function encodeThreadData(check: Validator, threadData: unknown): Payload {
  let payload: Payload;
  try {
    payload = encode(threadData, NO_CLASSES);
  } catch (refusal) {
    throw new InvalidConfig({ message: `Cannot create pool as ${(refusal as Uncloneable).describe("threadData")}` });
  }
  if (!payload.isLent) return payload;
  return check.refuse("threadData", "not use 'transfer', since every thread gets a copy", threadData);
}
