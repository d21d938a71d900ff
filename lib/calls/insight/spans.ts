/** A span for each task, named by OpenTelemetry's conventions for messaging. */
import * as Cause from "effect/Cause";
import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { ParentSpan } from "effect/Tracer";
import { Flag } from "../../channel/protocol.ts";
import { idsOf } from "../../codec/trailer.ts";
import { TaskThrew } from "../../errors.ts";
import type { TaskExit } from "../../lifecycle/future.ts";
import { now } from "../../platform/time/clock.ts";
import type { JobSubmission } from "../../pool/job.ts";
import { summary } from "../../runner/outcome.ts";
import type { PoolView } from "./view.ts";

type Attributes = Record<string, string | number>;

/** What Spindle needs of a tracer of `@opentelemetry/api`. The span's parent is the one that is active. */
export interface PlainTracer {
  /** Is called as a task is submitted. */
  startSpan(name: string, options: { kind: number; attributes: Record<string, string | number> }): {
    setAttributes(attributes: Record<string, string | number>): unknown;
    setStatus(status: { code: number; message?: string }): unknown;
    end(): void;
  };
}

/** The `tracer` of a pool on the promise face. */
export const PlainTracer: Context.Reference<PlainTracer | undefined> = Context.Reference<PlainTracer | undefined>(
  "@spindle/executor/PlainTracer",
  { defaultValue: () => undefined },
);

/** OpenTelemetry's numbers for `SpanKind.CONSUMER` and `SpanStatusCode.ERROR`. */
const CONSUMER = 4, ERROR = 2;

/** Starts a task's span, and gives the submission that ends it. An Effect handler's spans are its children. */
export function traced(pool: PoolView, submission: JobSubmission, task: string): JobSubmission {
  try {
    return withSpan(pool, submission, task);
  } catch (error) {
    logFailure(submission, "start", error);
    return submission;
  }
}

function logFailure({ context }: JobSubmission, action: string, error: unknown): void {
  Effect.runForkWith(context)(Effect.logError(`Failed to ${action} a task's span`, Cause.die(error)));
}

function withSpan({ parts }: PoolView, submission: JobSubmission, task: string): JobSubmission {
  const name = `process ${task}`, { context } = submission;
  const attributes: Attributes = {
    "messaging.system": "spindle",
    "messaging.operation.name": "process",
    "messaging.operation.type": "process",
    "messaging.destination.name": task,
    "messaging.consumer.group.name": parts.settings.name,
  };
  if (!(submission.flags & Flag.Spans)) {
    const span = Context.get(context, PlainTracer)!.startSpan(name, { kind: CONSUMER, attributes });
    const onSettled = ending((more, exit) => {
      span.setAttributes(more);
      if (Exit.isFailure(exit)) span.setStatus({ code: ERROR, message: summary(errorOf(exit)) });
      span.end();
    });
    return { ...submission, onSettled };
  }
  const span = Effect.runSyncWith(context)(Effect.makeSpan(name, { kind: "consumer", attributes }));
  const onSettled = ending((more, exit) => {
    for (const key in more) span.attribute(key, more[key]);
    span.end(Context.get(context, Clock.Clock).currentTimeNanosUnsafe(), exit);
  });
  return { ...submission, span: idsOf(span), context: Context.add(context, ParentSpan, span), onSettled };
}

/** `end` gets a failure only for an error: being cancelled is none. */
function ending(end: (attributes: Attributes, exit: TaskExit) => void): JobSubmission["onSettled"] {
  return (job, tally, run) => {
    // The tally of a result that a codec has yet to read is a guess.
    const exit = job.exit!, outcome = Exit.isSuccess(exit) ? "succeeded" : tally === "succeeded" ? "failed" : tally;
    const waited = run?.waitedMillis ?? (job.wasSubmitted ? now() - job.submittedAt : 0);
    const attributes: Attributes = { "spindle.outcome": outcome, "spindle.wait_ms": waited };
    if (run !== undefined) attributes["thread.name"] = run.thread;
    const isError = Exit.isFailure(exit) && outcome !== "cancelled";
    if (isError) {
      attributes["error.type"] = String(Object(errorOf(exit))._tag ?? Object(errorOf(exit)).name ?? "_OTHER");
    }
    try {
      end(attributes, isError ? exit : Exit.void);
    } catch (error) {
      logFailure(job.submission, "end", error);
    }
  };
}

function errorOf({ cause }: Exit.Failure<unknown, unknown>): unknown {
  const error = Cause.squash(cause);
  return error instanceof TaskThrew ? error.cause : error;
}
