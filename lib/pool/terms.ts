import * as Context from "effect/Context";
import * as LogLevel from "effect/LogLevel";
import * as Option from "effect/Option";
import { MinimumLogLevel } from "effect/References";
import { ParentSpan } from "effect/Tracer";
import { Flag, LOG_LEVEL_SHIFT, type SpanIds } from "../channel/protocol.ts";
import { Validator } from "../validate.ts";
import type { SubmitOptions } from "./options.ts";

/**
 * How a task was submitted. A `patient` one waits for room under any policy, and a `stream` reports
 * the elements of its output.
 */
export type Manner = "plain" | "patient" | "stream";

/** What a submitter asked for, and what it brings along. All the tasks of a bulk call share one. */
export interface Terms {
  readonly priority: number;
  readonly timeout: number;
  readonly queueTimeout: number;
  readonly manner: Manner;
  readonly flags: number;
  readonly span: SpanIds | undefined;
  /** The submitter's services, with which the task's logs are written. */
  readonly context: Context.Context<never>;
}

const check = new Validator("submit");
const OPTIONS = ["timeout", "queueTimeout", "priority"];

/** Makes terms. It remembers the last, since a loop tends to submit on the same terms again and again. */
export class TermsMaker {
  #last: Terms | undefined;

  /** Throws `InvalidConfig`. */
  make(context: Context.Context<never>, options: SubmitOptions | undefined, manner: Manner): Terms {
    check.options(options, OPTIONS);
    const priority = options?.priority ?? 0;
    if (typeof priority !== "number" || Number.isNaN(priority)) check.refuse("priority", "be a number", priority);
    const timeout = check.millis("timeout", options?.timeout ?? Infinity);
    const queueTimeout = check.millis("queueTimeout", options?.queueTimeout ?? Infinity);
    const last = this.#last;
    if (
      last?.context === context && last.manner === manner && last.priority === priority &&
      last.timeout === timeout && last.queueTimeout === queueTimeout
    ) return last;

    const parent = Option.getOrUndefined(Context.getOption(context, ParentSpan));
    const span: SpanIds | undefined = parent && [parent.traceId, parent.spanId, parent.sampled];
    const flags = (manner === "stream" ? Flag.Stream : 0) | (timeout < Infinity ? Flag.Timed : 0) |
      (span ? Flag.Traced : 0) | LogLevel.values.indexOf(Context.get(context, MinimumLogLevel)) << LOG_LEVEL_SHIFT;
    return this.#last = { priority, timeout, queueTimeout, manner, flags, span, context };
  }
}
