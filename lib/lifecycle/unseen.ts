import type * as Cause from "effect/Cause";
import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import { onExit } from "../platform/exit.ts";
import { fork } from "../platform/effect/fibers.ts";

/** Where a task's failure is logged if nothing awaits it. It must not refer to the task's future. */
export interface FailureLog {
  /** The task's name. */
  readonly task: string;
  /** The submitter's services. */
  readonly context: Context.Context<never>;
  /** Added to the submitter's own. */
  readonly annotations?: Record<string, unknown>;
}

/** Logs a failure that nothing awaited. `others` counts those that came with it. */
export function logUnseen(
  { task, context, annotations = {} }: FailureLog,
  cause: Cause.Cause<unknown>,
  others = 0,
): void {
  const text = `Task ${JSON.stringify(task)} failed, and nothing awaited it`;
  const entry = Effect.logError(others > 0 ? `${text}. So did ${others} more of the same call` : text, cause);
  fork(context, Effect.annotateLogs(entry, annotations));
}

/** Those that have a failure to log. An idle pool lets the process exit without ever terminating. */
const withFailures = new Set<UnseenFailures>();
onExit(() => withFailures.forEach((failures) => failures.logAll()));

/** Failures that no fiber has received yet. Each is logged when its future is collected, or at termination or exit. */
export class UnseenFailures {
  readonly #pending = new Map<FailureLog, Cause.Cause<unknown>>();
  readonly #registry = new FinalizationRegistry<FailureLog>((log) => this.#log(log));

  /** Returns the way to say whether a waiter has received the failure. */
  add(future: object, log: FailureLog, cause: Cause.Cause<unknown>): (isSeen: boolean) => void {
    this.#pending.set(log, cause);
    this.#registry.register(future, log, log);
    withFailures.add(this);
    return (isSeen) => void (isSeen ? this.#forget(log) : this.add(future, log, cause));
  }

  /** Logs all that are left. */
  logAll(): void {
    for (const log of this.#pending.keys()) this.#log(log);
  }

  #forget(log: FailureLog): void {
    this.#pending.delete(log);
    this.#registry.unregister(log);
    if (this.#pending.size === 0) withFailures.delete(this);
  }

  #log(log: FailureLog): void {
    const cause = this.#pending.get(log);
    this.#forget(log);
    if (cause !== undefined) logUnseen(log, cause);
  }
}
