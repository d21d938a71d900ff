import * as Effect from "effect/Effect";
import { encode } from "../codec/encode.ts";
import type { Payload } from "../codec/payload.ts";
import type { Uncloneable } from "../codec/refusal.ts";
import { NO_CLASSES } from "../definition.ts";
import { InvalidConfig } from "../errors.ts";
import type { WorkQueue } from "../queue/work_queue.ts";
import { optionNames, Validator } from "../validate.ts";
import type { PoolChanges, PoolOptions, PoolSettings, RejectionPolicy, Verdict } from "./types.ts";

/** Stopping a thread while it first loads a `node:` module panics Deno, and tasks do such loading early. */
const LEAST_GRACE_MILLIS = 100;

/** The ready-made rejection policies. */
export const VERDICTS: ReadonlyArray<Verdict> = ["abort", "callerRuns", "discard", "discardOldest", "wait"];

const CHANGEABLE: Record<keyof PoolSettings, true> = {
  coreSize: true,
  maxSize: true,
  keepAlive: true,
  allowCoreTimeout: true,
  growth: true,
  concurrency: true,
  rejection: true,
};
const CHANGES = optionNames<PoolChanges>({ ...CHANGEABLE, capacity: true });

/** The names of a pool's options. */
export const POOL_OPTIONS: ReadonlyArray<string> = optionNames<PoolOptions>({
  ...CHANGEABLE,
  name: true,
  threadData: true,
  interruptGrace: true,
  cleanupGrace: true,
  startTimeout: true,
  closeTimeout: true,
  maxTasksPerThread: true,
  slowTask: true,
  beforeExecute: true,
  afterExecute: true,
  terminated: true,
});

/** The settings that `reconfigure` can change. */
export interface Changeable extends Required<PoolSettings> {
  readonly keepAlive: number;
}

let pools = 0;

/** A pool's options, checked, with defaults filled in and durations in milliseconds. */
export class Settings {
  readonly name: string;
  readonly threadData: Payload;
  readonly interruptGrace: number;
  readonly cleanupGrace: number;
  readonly startTimeout: number;
  readonly closeTimeout: number | undefined;
  readonly maxTasksPerThread: number;
  readonly slowTask: number;
  readonly beforeExecute: PoolOptions["beforeExecute"];
  readonly afterExecute: PoolOptions["afterExecute"];
  readonly terminated: PoolOptions["terminated"];
  #current: Changeable;

  /** Throws `InvalidConfig`. See `ThreadKind` for `isElsewhere`. */
  constructor(options: PoolOptions, isElsewhere = false) {
    const check = new Validator("create pool");
    check.options(options, POOL_OPTIONS);
    this.#current = checkChangeable(check, options);
    const { name = `pool-${++pools}`, closeTimeout, terminated } = options;
    if (typeof name !== "string" || name === "") check.refuse("name", "be a string that is not empty", name);
    if (terminated !== undefined && !Effect.isEffect(terminated)) {
      check.refuse("terminated", "be an Effect", terminated);
    }
    this.name = name;
    this.threadData = encodeThreadData(check, options.threadData, isElsewhere);
    this.interruptGrace = Math.max(check.millis("interruptGrace", options.interruptGrace ?? 1000), LEAST_GRACE_MILLIS);
    this.cleanupGrace = check.millis("cleanupGrace", options.cleanupGrace ?? 30_000);
    this.startTimeout = check.millis("startTimeout", options.startTimeout ?? 30_000);
    if (this.startTimeout < LEAST_GRACE_MILLIS) {
      check.refuse("startTimeout", `be >= ${LEAST_GRACE_MILLIS} ms`, this.startTimeout);
    }
    this.closeTimeout = closeTimeout === undefined ? undefined : check.millis("closeTimeout", closeTimeout);
    this.maxTasksPerThread = check.limit("maxTasksPerThread", options.maxTasksPerThread ?? Infinity, 1);
    this.slowTask = check.millis("slowTask", options.slowTask ?? Infinity);
    this.beforeExecute = check.optionalFunction("beforeExecute", options.beforeExecute);
    this.afterExecute = check.optionalFunction("afterExecute", options.afterExecute);
    this.terminated = terminated;
  }

  get current(): Changeable {
    return this.#current;
  }

  /** The pool's name, for messages. */
  get label(): string {
    return JSON.stringify(this.name);
  }

  /** Applies all of the changes but `capacity`, which it only checks, or throws `InvalidConfig` and applies none. */
  change(changes: PoolChanges, { capacity }: Pick<WorkQueue, "capacity">): void {
    const check = new Validator("reconfigure pool");
    check.options(changes, CHANGES);
    const changed = checkChangeable(check, changes, this.#current);
    if (changes.capacity !== undefined) {
      if (capacity === 0 || capacity === Infinity) {
        check.refuse("capacity", "be left out unless the queue is bounded", changes.capacity);
      }
      check.integer("capacity", changes.capacity, 1);
    }
    this.#current = changed;
  }
}

/** Checks `given`, taking what it leaves out from `current`, or else from the defaults. */
function checkChangeable(check: Validator, given: Partial<PoolSettings>, current?: Changeable): Changeable {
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
  const concurrency = check.integer("concurrency", given.concurrency ?? current?.concurrency ?? 1, 1);
  const policy: RejectionPolicy = given.rejection ?? current?.rejection ?? "abort";
  const rejection = typeof policy === "function" ? policy : check.oneOf("rejection", policy, VERDICTS);
  return { coreSize, maxSize, keepAlive, allowCoreTimeout, growth, concurrency, rejection };
}

function encodeThreadData(check: Validator, threadData: unknown, isElsewhere: boolean): Payload {
  let payload: Payload;
  try {
    payload = encode(threadData, NO_CLASSES, isElsewhere);
  } catch (refusal) {
    throw new InvalidConfig({ message: `Cannot create pool as ${(refusal as Uncloneable).describe("threadData")}` });
  }
  if (!payload.isLent) return payload;
  return check.refuse("threadData", "not use 'transfer', since every thread gets a copy", threadData);
}
