/** The making of a call's jobs. */
import * as Context from "effect/Context";
import * as LogLevel from "effect/LogLevel";
import { MinimumLogLevel, TracerEnabled } from "effect/References";
import { nativeTracer, ParentSpan, Tracer } from "effect/Tracer";
import { Flag, LOG_LEVEL_SHIFT } from "../channel/protocol.ts";
import { nothing } from "../codec/encode.ts";
import { Payload } from "../codec/payload.ts";
import { idsOf } from "../codec/trailer.ts";
import { isFailure } from "../lifecycle/future.ts";
import { type AnyTask, copyInput, definitionOf, ReadTask, taskOf } from "../lifecycle/input.ts";
import { checkSubmitOptions, SUBMIT_OPTIONS, type SubmitOptions } from "../lifecycle/submission.ts";
import { type FailureLog, logUnseen } from "../lifecycle/unseen.ts";
import type { Executor } from "../pool/executor.ts";
import { Job, type JobSubmission, type Owner } from "../pool/job.ts";
import type { Task } from "../task.ts";
import { Validator } from "../validate.ts";
import { forActor } from "./actors/actor_calls.ts";
import { bucketOf } from "./buckets.ts";
import { PlainTracer, traced } from "./insight/spans.ts";

const check = new Validator("submit");
/** A loop tends to submit in the same way again and again. */
const lastSubmissions = new WeakMap<Context.Context<never>, JobSubmission>();
const lastAged = new WeakMap<JobSubmission, JobSubmission>();

/** Throws `InvalidConfig`. */
export function submissionOf(
  context: Context.Context<never>,
  given: SubmitOptions | undefined,
  call: JobSubmission["call"],
): JobSubmission {
  check.options(given, SUBMIT_OPTIONS);
  const last = lastSubmissions.get(context), options = checkSubmitOptions(check, given, last?.options);
  if (last?.options === options && last.call === call) return last;

  const parent = Context.getOrUndefined(context, ParentSpan), span = parent && idsOf(parent);
  const hasTracer = Context.get(context, Tracer) !== nativeTracer && Context.get(context, TracerEnabled);
  const flags = (call === "stream" ? Flag.Stream : call === "single" ? Flag.Single : 0) |
    (options.timeout < Infinity ? Flag.Timed : 0) |
    (hasTracer ? Flag.Spans | Flag.Traced : Context.get(context, PlainTracer) ? Flag.Traced : 0) |
    LogLevel.values.indexOf(Context.get(context, MinimumLogLevel)) << LOG_LEVEL_SHIFT;
  const bucket = options.affinity === undefined ? undefined : bucketOf(options.affinity);
  const submission = { options, context, call, flags, span, bucket, resident: undefined, onSettled: undefined };
  lastSubmissions.set(context, submission);
  return submission;
}

/** Makes a job, reading its input. That can run users' getters, so it is no part of a decision. */
export function makeJob(pool: Executor, task: AnyTask, submission: JobSubmission, owner: Owner): Job {
  const { parts, showsTasks, aging } = pool;
  if (aging !== undefined) submission = aged(submission, Math.floor(parts.timers.now()) / aging);
  const definition = definitionOf(task);
  if (definition.member !== undefined) submission = forActor(submission, definition, task);
  if (submission.flags & Flag.Traced) submission = traced(pool, submission, definition.name);
  const input = copyInput(task, definition, submission, parts.threads.isElsewhere);
  if (!(input instanceof Payload)) return new Job(definition, nothing(), { ...submission, refusal: input }, owner);
  // A bulk call never meets the rejection policy.
  const meetsCustomPolicy = submission.call !== "bulk" && typeof parts.settings.current.rejection === "function";
  if (!showsTasks && !meetsCustomPolicy) return new Job(definition, input, submission, owner);
  // Once it has been handed off, the payload may have lost its buffers.
  const shown = task instanceof ReadTask ? task.source ?? taskOf(definition, input) : task as Task;
  return new Job(definition, input, submission, owner, shown);
}

/** All waiting tasks gain at the same rate. So a later one loses instead, and no rank ever has to change. */
function aged(submission: JobSubmission, steps: number): JobSubmission {
  const { options } = submission, priority = options.priority + steps, last = lastAged.get(submission);
  if (last?.options.priority === priority) return last;
  return lastAged.set(submission, { ...submission, options: { ...options, priority } }).get(submission)!;
}

export function failureLogOf({ parts }: Executor, { definition, submission }: Job): FailureLog {
  return { task: definition.name, context: submission.context, annotations: parts.telemetry.annotations };
}

/** For a submitter that leaves without its jobs' exits: cancels them, and logs it if some have failed. */
export function leave(pool: Executor, jobs: ReadonlyArray<Job>): void {
  pool.abortAll(jobs);
  pool.markUnseen(jobs);
  const failed = jobs.filter(({ exit }) => isFailure(exit)), exit = failed[0]?.exit;
  if (isFailure(exit)) logUnseen(failureLogOf(pool, failed[0]), exit.cause, failed.length - 1);
}
