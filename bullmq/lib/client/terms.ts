/** Turns a task and its options into what BullMQ is given. */
import type { SubmitOptions, Task } from "@spindle/executor";
import { TaskCodec, type Validator } from "@spindle/executor/remote";
import { type JobSchedulerTemplateOptions, PRIORITY_LIMIT } from "bullmq";
import type * as Duration from "effect/Duration";
import { type StoredJob, VERSION } from "../format.ts";
import { checkTimer } from "../settings.ts";

/** The server sets the real limit, and the pause. */
const RETRIES = { attempts: 2 ** 31 - 1, backoff: { type: "server" } };
const LONGEST_DELAY_MILLIS = 100 * 365 * 24 * 3600 * 1000;

/** Checked {@linkcode SubmitOptions}. */
export interface Terms {
  readonly priority: number;
  readonly timeout: number | undefined;
  readonly queueTimeout: number | undefined;
}

/** A job that is ready to be sent. */
export interface Draft {
  readonly codec: TaskCodec;
  readonly data: StoredJob;
  readonly options: JobSchedulerTemplateOptions;
  readonly queueTimeout: number | undefined;
}

/** Throws `InvalidConfig`. */
export function checkTerms(check: Validator, options: SubmitOptions | undefined): Terms {
  check.options(options, ["timeout", "queueTimeout", "priority"]);
  const priority = check.integer("priority", options?.priority ?? 0, 0);
  if (priority > PRIORITY_LIMIT) check.refuse("priority", `be at most ${PRIORITY_LIMIT}`, priority);
  const timeout = check.millis("timeout", options?.timeout ?? Infinity);
  const queueTimeout = check.millis("queueTimeout", options?.queueTimeout ?? Infinity);
  return {
    priority,
    timeout: timeout < Infinity ? timeout : undefined,
    queueTimeout: queueTimeout < Infinity ? checkTimer(check, "queueTimeout", queueTimeout, 0) : undefined,
  };
}

/** A delay in whole milliseconds, of which a negative one is zero. Throws `InvalidConfig`. */
export function checkDelay(check: Validator, setting: string, delay: Duration.Input): number {
  const millis = Math.max(0, Math.ceil(check.signedMillis(setting, delay)));
  return millis <= LONGEST_DELAY_MILLIS ? millis : check.refuse(setting, "be at most 100 years", delay);
}

/** Reads the task's input. Throws `NotCloneable`. */
export function draft(task: Task, terms: Terms, maxBytes: number, audience: "client" | "none"): Draft {
  const codec = TaskCodec.of(task), { priority, timeout, queueTimeout } = terms;
  const input = codec.storeInput(task.input, maxBytes), unattended = audience === "none" || undefined;
  const data: StoredJob = { version: VERSION, task: codec.name, input, timeout, unattended };
  return { codec, data, options: { ...RETRIES, priority }, queueTimeout };
}
