/** What a submitter asks for, of a pool or of a scheduler. */
import type * as Context from "effect/Context";
import type * as Duration from "effect/Duration";
import { optionNames, Validator } from "../validate.ts";

/** The options of one submission. */
export interface SubmitOptions {
  /** For the priority queue: lower runs first. Default: 0. */
  readonly priority?: number;
  /** Limit on running time alone: starting the thread and loading the module do not count. */
  readonly timeout?: Duration.Input;
  /** Limit on waiting: for room, in the queue, and for a thread to take the task up. */
  readonly queueTimeout?: Duration.Input;
  /** Limit on everything from submission to the result. Fails with `TaskTimedOut`. */
  readonly deadline?: Duration.Input;
  /** Cancels the task, which fails with `TaskCancelled`. */
  readonly signal?: AbortSignal;
  /** Waits for room whatever the pool's `rejection` policy, as the bulk calls always do. Default: false. */
  readonly waitForRoom?: boolean;
  /** Tasks with equal values run on one thread, and start in the order of their submission. */
  readonly affinity?: string | number;
}

/** Checked {@linkcode SubmitOptions}, with durations in milliseconds. A `deadline` that is not positive has passed. */
export type CheckedOptions =
  & Pick<SubmitOptions, "signal" | "affinity">
  & { readonly [Name in "priority" | "timeout" | "queueTimeout" | "deadline"]: number }
  & { readonly waitForRoom: boolean };

/** A submitter's options and services. All the tasks of a bulk call share one. */
export interface Submission {
  readonly options: CheckedOptions;
  /** The task's logs are written with these. */
  readonly context: Context.Context<never>;
}

/** The names of a submission's options. */
export const SUBMIT_OPTIONS: ReadonlyArray<string> = optionNames<SubmitOptions>({
  priority: true,
  timeout: true,
  queueTimeout: true,
  deadline: true,
  signal: true,
  waitForRoom: true,
  affinity: true,
});

/** What a submission with no options has. */
export const NO_OPTIONS: CheckedOptions = {
  priority: 0,
  timeout: Infinity,
  queueTimeout: Infinity,
  deadline: Infinity,
  signal: undefined,
  waitForRoom: false,
  affinity: undefined,
};

/**
 * Checks the values, and leaves the names to the caller, which may have more. Throws `InvalidConfig`. It gives `last`
 * again if that is equal, so that many tasks can share it.
 */
export function checkSubmitOptions(
  check: Validator,
  options: SubmitOptions | undefined,
  last: CheckedOptions = NO_OPTIONS,
): CheckedOptions {
  if (options === undefined || options === null) return NO_OPTIONS;
  const priority = options.priority ?? 0, signal = options.signal ?? undefined;
  if (typeof priority !== "number" || Number.isNaN(priority)) check.refuse("priority", "be a number", priority);
  if (signal !== undefined && !(signal instanceof AbortSignal)) check.refuse("signal", "be an AbortSignal", signal);
  const timeout = check.millis("timeout", options.timeout ?? Infinity);
  const queueTimeout = check.millis("queueTimeout", options.queueTimeout ?? Infinity);
  const deadline = check.signedMillis("deadline", options.deadline ?? Infinity);
  const waitForRoom = check.boolean("waitForRoom", options.waitForRoom ?? false);
  const affinity = options.affinity === undefined ? undefined : checkKey(check, "affinity", options.affinity);
  const isLast = last.priority === priority && last.timeout === timeout && last.queueTimeout === queueTimeout &&
    last.deadline === deadline && last.signal === signal && last.waitForRoom === waitForRoom &&
    last.affinity === affinity;
  return isLast ? last : { priority, timeout, queueTimeout, deadline, signal, waitForRoom, affinity };
}

/** The promise face checks these before it has loaded the scheduler. Throws `InvalidConfig`. */
export function checkSchedulerOptions(options: object | undefined): void {
  const check = new Validator("create scheduler"), names = ["runDelayedAfterShutdown", "continuePeriodicAfterShutdown"];
  check.options(options, names);
  for (const name of names) check.boolean(name, Object(options)[name] ?? false);
}

/** For a value that says which tasks belong together. Objects would be compared by identity. Throws `InvalidConfig`. */
export function checkKey(check: Validator, setting: "affinity" | "key", value: unknown): string | number {
  if (typeof value === "string" || typeof value === "number") return value;
  return check.refuse(setting, "be a string or a number", value);
}
