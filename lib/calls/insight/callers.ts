/** Stacks that say who called. None of this runs for a task that succeeds. */
import * as Cause from "effect/Cause";
import * as Exit from "effect/Exit";
import {
  ActorLost,
  AllTasksFailed,
  NotCloneable,
  StartFailed,
  TaskCancelled,
  TaskRejected,
  TaskThrew,
  TaskTimedOut,
  ThreadCrashed,
} from "../../errors.ts";
import { isError } from "../../platform/realms.ts";
import { addFrame, framelessError, usersFrames } from "../../platform/stacks.ts";

const POOL_ERRORS = [
  ActorLost,
  AllTasksFailed,
  NotCloneable,
  StartFailed,
  TaskCancelled,
  TaskRejected,
  TaskTimedOut,
  ThreadCrashed,
];

const ADDED_FRAME = /\n {4}at (?:(?:sub)?task "|input \d)/y;

function isPoolError(error: unknown): error is InstanceType<typeof POOL_ERRORS[number]> {
  return POOL_ERRORS.some((type) => Object(error).constructor === type);
}

/** The pool gives one error to many calls, and its frames are only the pool's. This is one for a single call. */
function ownCopy(error: Error): Error {
  const fields = { ...error, message: error.message, ..."cause" in error && { cause: error.cause } };
  return framelessError(() => new (error.constructor as new (fields: object) => Error)(fields));
}

/** True for an error that a frame has been added to, as opposed to one that the host's own code threw. */
function hasCrossed(error: unknown): error is Error {
  const stack = isError(error) ? error.stack : undefined;
  if (typeof stack !== "string") return false;
  ADDED_FRAME.lastIndex = stack.lastIndexOf("\n");
  return ADDED_FRAME.test(stack);
}

/** The failure of a `map`'s task, with the index of its input. Copying the pool's errors is worth it only for the last. */
export function withIndex(
  exit: Exit.Failure<unknown, unknown>,
  index: number,
  endsMap: boolean,
): Exit.Exit<unknown, unknown> {
  const error = Cause.squash(exit.cause), thrown = error instanceof TaskThrew ? error.cause : error;
  const where = `input ${index} of a map`;
  if (hasCrossed(thrown)) addFrame(thrown, where);
  else if (endsMap && isPoolError(thrown) && thrown._tag !== "TaskCancelled") {
    const copy = ownCopy(thrown);
    addFrame(copy, where);
    return Exit.fail(copy);
  }
  return exit;
}

/**
 * What a promise is to reject with, with the frames of the async functions that await it. Call it from an async function
 * that has awaited. The frames are written out only if the stack is read, which on Deno takes 5 µs for each.
 */
export function withCallers(reason: unknown, signal: AbortSignal | undefined, task?: string): unknown {
  if (reason === signal?.reason) return reason;
  if (!hasCrossed(reason)) {
    if (!isPoolError(reason)) return reason;
    reason = ownCopy(reason);
    if (task !== undefined) addFrame(reason, `task ${JSON.stringify(task)}`);
  }
  const error = reason as Error, here = {} as { stack: string }, { stack } = error;
  Error.captureStackTrace(here, withCallers);
  const set = (value: unknown): void => void Reflect.defineProperty(error, "stack", { value, writable: true });
  Reflect.defineProperty(error, "stack", { get: () => stack + usersFrames(here.stack), set, configurable: true });
  return error;
}

/** Rejects a promise that is resolved with this. After three steps, V8 can follow the chain to those who await that. */
export async function rejecting(reason: unknown, signal: AbortSignal | undefined, task: string): Promise<never> {
  for (let steps = 0; steps < 3; steps++) await undefined;
  throw withCallers(reason, signal, task);
}
