/** Turns a task and its options into what BullMQ is given. */
import type { Task } from "@spindle/executor";
import { type CheckedOptions, checkSubmitOptions, TaskCodec, type Validator } from "@spindle/executor/remote";
import { type JobSchedulerTemplateOptions, PRIORITY_LIMIT } from "bullmq";
import * as Context from "effect/Context";
import type * as Duration from "effect/Duration";
import { ParentSpan } from "effect/Tracer";
import { type StoredJob, versionOf } from "../format.ts";
import type { QueueSettings } from "../settings.ts";
import type { JobOptions } from "./service.ts";

/** The server sets the real limit, and the pause. */
const RETRIES = { attempts: 2 ** 31 - 1, backoff: { type: "server" } };
const LONGEST_DELAY_MILLIS = 100 * 365 * 24 * 3600 * 1000;

/** A job that is ready to be sent. */
export interface Draft {
  readonly codec: TaskCodec;
  readonly data: StoredJob;
  readonly options: JobSchedulerTemplateOptions;
  /** Those that the client keeps. */
  readonly limits: Pick<CheckedOptions, "queueTimeout" | "deadline" | "signal">;
}

/** `names` are all that the call takes. Throws `InvalidConfig`. */
export function checkJobOptions(
  check: Validator,
  options: JobOptions | undefined,
  names: ReadonlyArray<string>,
): CheckedOptions {
  check.options(options, names);
  const checked = checkSubmitOptions(check, options), { priority } = checked;
  if (check.integer("priority", priority, 0) > PRIORITY_LIMIT) {
    check.refuse("priority", `be at most ${PRIORITY_LIMIT}`, priority);
  }
  return checked;
}

/** A delay in whole milliseconds, of which a negative one is zero. Throws `InvalidConfig`. */
export function checkDelay(check: Validator, setting: string, delay: Duration.Input): number {
  const millis = Math.max(0, Math.ceil(check.signedMillis(setting, delay)));
  return millis <= LONGEST_DELAY_MILLIS ? millis : check.refuse(setting, "be at most 100 years", delay);
}

/** What a job says of whoever sent it. */
export type Sender = Pick<StoredJob, "unattended" | "span">;

/** The sender whose fiber has this context. */
export function senderOf(context: Context.Context<never>): Sender {
  const span = Context.getOrUndefined(context, ParentSpan);
  return { span: span && [span.traceId, span.spanId, span.sampled] };
}

/** Reads the task's input. Throws `NotCloneable`. */
export function draft(task: Task, options: CheckedOptions, settings: QueueSettings, sender: Sender): Draft {
  const codec = TaskCodec.of(task), input = codec.storeInput(task.input, settings.maxBytes, settings);
  const [timeout, queueTimeout, deadline] = [options.timeout, options.queueTimeout, options.deadline]
    .map((millis) => millis < Infinity ? millis : undefined);
  const data: StoredJob = {
    version: versionOf(input),
    task: codec.name,
    input,
    timeout,
    queueTimeout,
    deadline,
    ...sender,
  };
  return { codec, data, options: { ...RETRIES, priority: options.priority }, limits: options };
}
