/** What can go wrong between machines, besides what can go wrong in a pool. */
import type { ErrorClass } from "@spindle/executor";
import * as Data from "effect/Data";

// JSR cannot infer the type of a call in `extends`, so each base class is an annotated constant.
const RedisUnavailableBase: ErrorClass<"RedisUnavailable"> = Data.TaggedError("RedisUnavailable") as never;
/**
 * Redis refused a command or stayed silent for `connectionTimeout`, or the client closed. This says
 * nothing about the task: if its job reached Redis, it still runs.
 */
export class RedisUnavailable extends RedisUnavailableBase {}

/**
 * Why a job has no result.
 *
 * - `malformed`, `unknownVersion`, `unknownTask`: a server could not read the job, or the client its result.
 * - `exhausted`: the last of the job's attempts was on a server that vanished.
 * - `lost`: Redis no longer has the job.
 */
export type JobFailure = "malformed" | "unknownVersion" | "unknownTask" | "exhausted" | "lost";

const JobFailedBase: ErrorClass<"JobFailed", { reason: JobFailure }> = Data.TaggedError("JobFailed") as never;
/** The job ended without an answer from its task; `reason` says why. */
export class JobFailed extends JobFailedBase {}

/** What any task can fail with between machines, besides `PoolError` and its handler's own errors. */
export type RemoteError = RedisUnavailable | JobFailed;
