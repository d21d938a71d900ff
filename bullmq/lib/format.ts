/**
 * What is kept in Redis. Jobs outlive the programs that wrote them: change a meaning only under a
 * new version, and go on reading the old ones.
 */
import type { FindBytes, StoredExit, StoredValue, TaskCodec } from "@spindle/executor/remote";
import * as Exit from "effect/Exit";
import { JobFailed, type JobFailure } from "./errors.ts";

/**
 * The versions of jobs and results. Each is stored under the lowest that can hold it. The second adds values with a
 * codec or a `share`, and the fourth very deep values and hidden fields. The third is in `apart.ts`.
 */
const VERSIONS = [1, 2, 4] as const;

type Version = typeof VERSIONS[number];

/** The first part of every Redis key. */
export const KEY_PREFIX = "spindle";

/** A job's `data`. */
export interface StoredJob {
  readonly version: Version;
  readonly task: string;
  readonly input: StoredValue;
  /** The limit on running time, in milliseconds. */
  readonly timeout?: number;
  /** These two are in milliseconds from when the job is due. A server keeps them if the client has not. */
  readonly queueTimeout?: number;
  readonly deadline?: number;
  /** No client waits for the result, so the server logs a failure. */
  readonly unattended?: true;
  /** The submitter's span. */
  readonly span?: readonly [traceId: string, spanId: string, sampled: boolean];
}

/** The `failedReason` of a job that was cancelled after it had started. */
export const WAS_CANCELLED = "cancelled: its client no longer wants it";

/** The id of a job whose ending is to be told to an inbox. Unlike the data, an id can always be read. */
export function jobIdFor(inbox: string, number: number): string {
  return `${inbox}.${number}`;
}

/** The inbox in a job's id, if it has one. */
export function inboxOf(jobId: string): string | undefined {
  return /^([\da-f-]{36})\.\d+$/.exec(jobId)?.[1];
}

/** The characters that a value takes in Redis. */
export function lengthOf({ bytes, buffers = [] }: StoredValue): number {
  return buffers.reduce((sum, { length }) => sum + length, bytes.length);
}

/** A job's `returnvalue`. */
export type StoredResult = { readonly version: Version } & StoredExit;

/** The lowest version that can hold an input. */
export function versionOf(value: StoredValue): Version {
  return value.version ?? 1;
}

/** An exit under the lowest version that can hold it. */
export function resultOf(exit: StoredExit): StoredResult {
  const values = "success" in exit ? [exit.success] : exit.failure.map(({ value }) => value);
  return { version: Math.max(...values.map(versionOf)) as Version, ...exit };
}

/** Checks the shape of a job, short of decoding its input. Throws `JobFailed`. */
export function readJob(data: unknown): StoredJob {
  const refusal = versionRefusal("job", data);
  if (refusal !== undefined) throw refusal;
  const { task, span = ["", "", true] } = data as StoredJob;
  if (typeof task !== "string") throw malformed("job", "it names no task");
  for (const limit of ["timeout", "queueTimeout", "deadline"] as const) {
    const { [limit]: millis = 0 } = data as StoredJob;
    if (typeof millis !== "number" || millis < 0) throw malformed("job", `its '${limit}' is not a number >= 0`);
  }
  if (!Array.isArray(span) || span.map((part) => typeof part).join() !== "string,string,boolean") {
    throw malformed("job", "its 'span' is not a trace's id, a span's id and a boolean");
  }
  return data as StoredJob;
}

/** How a completed job's task ended. */
export function readResult(codec: TaskCodec, result: unknown, find?: FindBytes): Exit.Exit<unknown, unknown> {
  const refusal = versionRefusal("result", result);
  return refusal === undefined ? codec.loadExit(result as StoredResult, find) : Exit.fail(refusal);
}

/** A failed job's `failedReason`, which BullMQ keeps as text. */
export function writeFailure({ reason, message }: JobFailed): string {
  return `${reason}: ${message}`;
}

/** The error of a failed job. A text that {@linkcode writeFailure} did not write is BullMQ giving up. */
export function readFailure(task: string, text: string): JobFailed {
  const [, reason, message] = /^(malformed|unknownVersion|unknownTask): (.*)$/s.exec(text) ?? [];
  if (reason !== undefined) return new JobFailed({ reason: reason as JobFailure, message });
  return new JobFailed({ reason: "exhausted", message: `Task ${JSON.stringify(task)} used all its attempts: ${text}` });
}

/** The error for stored data that makes no sense. */
export function malformed(what: "job" | "result", problem: string): JobFailed {
  return new JobFailed({ reason: "malformed", message: `Cannot read the ${what} as ${problem}` });
}

function versionRefusal(what: "job" | "result", data: unknown): JobFailed | undefined {
  const { version } = Object(data);
  if (VERSIONS.includes(version)) return undefined;
  if (typeof version !== "number") return malformed(what, "it is not a JSON object with a 'version'");
  const message = `Cannot read the ${what} as its format has version ${version}, which this ` +
    `${what === "job" ? "server" : "client"} does not know; upgrade @spindle/bullmq`;
  return new JobFailed({ reason: "unknownVersion", message });
}
