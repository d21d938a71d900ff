/** A pool as the calls see it, and the making of its jobs. */
import * as Context from "effect/Context";
import * as LogLevel from "effect/LogLevel";
import { MinimumLogLevel, TracerEnabled } from "effect/References";
import { nativeTracer, ParentSpan, Tracer } from "effect/Tracer";
import { Flag, LOG_LEVEL_SHIFT } from "../channel/protocol.ts";
import { Payload } from "../codec/payload.ts";
import { idsOf } from "../codec/trailer.ts";
import { isFailure } from "../lifecycle/future.ts";
import { type AnyTask, copyInput, definitionOf, ReadTask, taskOf } from "../lifecycle/input.ts";
import { checkSubmitOptions, SUBMIT_OPTIONS, type SubmitOptions } from "../lifecycle/submission.ts";
import { type FailureLog, logUnseen, type UnseenFailures } from "../lifecycle/unseen.ts";
import type { ClockTimers } from "../platform/time/clock_timers.ts";
import type { Executor } from "../pool/executor.ts";
import { Job, type JobSubmission, type Owner, UnreadableJob } from "../pool/job.ts";
import type { Telemetry } from "../pool/telemetry.ts";
import type { Task } from "../task.ts";
import { Validator } from "../validate.ts";

/** All that a call may do to a pool. */
export interface Pool {
  readonly executor: Pick<
    Executor,
    | "submit"
    | "submitToEach"
    | "cancel"
    | "abortAll"
    | "holdBack"
    | "awaitBriefly"
    | "refresh"
    | "parallelism"
    | "hasCustomPolicy"
  >;
  readonly telemetry: Pick<Telemetry, "annotations">;
  readonly timers: ClockTimers;
  readonly unseen: UnseenFailures;
  /** True if a hook or a custom queue will ask for the tasks of jobs. */
  readonly showsTasks: boolean;
  /** See `ThreadKind` for these two. */
  readonly isParallel: boolean;
  readonly isElsewhere: boolean;
}

const check = new Validator("submit");
/** A loop tends to submit in the same way again and again. */
const lastSubmissions = new WeakMap<Context.Context<never>, JobSubmission>();

/** Values of `affinity` are hashed to this many buckets, so memory does not grow with their number. */
const BUCKET_BITS = 12;

export function bucketOf(affinity: string | number): number {
  let hash = 0x811c9dc5;
  if (typeof affinity === "number" && (affinity | 0) === affinity) hash = affinity;
  else {
    const text = String(affinity);
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
  }
  return Math.imul(hash, 0x9e3779b1) >>> 32 - BUCKET_BITS;
}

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
  const flags = (call === "stream" ? Flag.Stream : 0) | (options.timeout < Infinity ? Flag.Timed : 0) |
    (span ? Flag.Trailed : 0) | (hasTracer ? Flag.Spans : 0) |
    LogLevel.values.indexOf(Context.get(context, MinimumLogLevel)) << LOG_LEVEL_SHIFT;
  const bucket = options.affinity === undefined ? undefined : bucketOf(options.affinity);
  const submission = { options, context, call, flags, span, bucket };
  lastSubmissions.set(context, submission);
  return submission;
}

const trailed = new WeakMap<JobSubmission, JobSubmission>();

/** The same submission for a task that has a trailer even without a span, as its set has `inherit`. */
export function withTrailer(submission: JobSubmission): JobSubmission {
  if (!trailed.has(submission)) trailed.set(submission, { ...submission, flags: submission.flags | Flag.Trailed });
  return trailed.get(submission)!;
}

/** Makes a job, reading its input. That can run users' getters, so it is no part of a decision. */
export function makeJob(
  { executor, showsTasks, isElsewhere }: Pool,
  task: AnyTask,
  submission: JobSubmission,
  owner: Owner,
): Job {
  const definition = definitionOf(task), input = copyInput(task, definition, submission, isElsewhere);
  if (definition.set.inherit.length > 0) submission = withTrailer(submission);
  if (!(input instanceof Payload)) return new UnreadableJob(definition, input, submission, owner);
  // A bulk call never meets the rejection policy.
  if (!showsTasks && (submission.call === "bulk" || !executor.hasCustomPolicy)) {
    return new Job(definition, input, submission, owner);
  }
  // Once it has been handed off, the payload may have lost its buffers.
  return new Job(
    definition,
    input,
    submission,
    owner,
    task instanceof ReadTask ? task.source ?? taskOf(definition, input) : task as Task,
  );
}

export function failureLogOf({ telemetry: { annotations } }: Pool, { definition, submission }: Job): FailureLog {
  return { task: definition.name, context: submission.context, annotations };
}

/** For a submitter that leaves without its jobs' exits: cancels them, and logs it if some have failed. */
export function leave(pool: Pool, jobs: ReadonlyArray<Job>): void {
  pool.executor.abortAll(jobs);
  const failed = jobs.filter(({ exit }) => isFailure(exit)), exit = failed[0]?.exit;
  if (isFailure(exit)) logUnseen(failureLogOf(pool, failed[0]), exit.cause, failed.length - 1);
}
