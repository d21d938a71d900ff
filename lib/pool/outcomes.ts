/** What a thread's messages about a job mean on the host. */
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { decode } from "../channel/codec/decode.ts";
import { type Fault, Kind, type LogEntry, type Message, type Reasons } from "../channel/protocol.ts";
import { NO_CLASSES } from "../definition.ts";
import { NotCloneable, StartFailed, TaskCancelled, TaskThrew } from "../errors.ts";
import { summary } from "../thread/outcome.ts";
import type { Pool } from "./core.ts";
import type { Job, JobExit } from "./job.ts";

/** Settles a job with the message that ended it, unless it was cancelled or timed out meanwhile. */
export function conclude(pool: Pool, job: Job, message: Message): void {
  if (job.exit !== undefined) return;
  const exit = exitOf(job, message);
  job.owner.weighed?.(message.payload.weight);
  pool.settle(
    job,
    exit,
    exit._tag === "Success" ? "succeeded" : message.kind === Kind.Interrupted ? "cancelled" : "failed",
  );
}

function exitOf(job: Job, { kind, payload }: Message): JobExit {
  let content: unknown;
  try {
    content = decode(payload, job.definition.set.classes);
  } catch (cause) {
    return Exit.fail(undecodable(job, cause));
  }
  if (kind === Kind.Value) return Exit.succeed(content);
  if (kind === Kind.Failed) return Exit.failCause(causeOf(content as Reasons));
  const task = `Task ${job.label}`;
  if (kind === Kind.Interrupted) return Exit.fail(new TaskCancelled({ message: `${task} was interrupted` }));
  if (kind === Kind.Threw) {
    return Exit.fail(new TaskThrew({ message: `${task} threw ${summary(content)}`, cause: content }));
  }
  const { message, cause } = content as Fault;
  if (kind === Kind.StartFailed) return Exit.fail(new StartFailed({ message: `${task} ${message}`, cause }));
  return Exit.fail(new NotCloneable({ message: `Cannot finish task ${job.label} as ${message}`, cause }));
}

/** The error for a value that the thread encoded and the host cannot rebuild. */
export function undecodable(job: Job, cause: unknown): NotCloneable {
  return new NotCloneable({ message: `Cannot read the output of task ${job.label}: ${summary(cause)}`, cause });
}

/** The `Cause` that crossed as reasons. */
export function causeOf(reasons: Reasons): Cause.Cause<unknown> {
  return Cause.fromReasons(
    reasons.map(([tag, value]) => tag === "Fail" ? Cause.makeFailReason(value) : Cause.makeDieReason(value)),
  );
}

/** Writes what a thread logged. A task's entries go through its submitter's loggers, with its annotations. */
export function relayLog(pool: Pool, job: Job | undefined, thread: string, { kind, payload }: Message): void {
  const { level, message, reasons, annotations } = decode(payload, NO_CLASSES) as LogEntry;
  const entry = Effect.logWithLevel(level)(...message, causeOf(reasons));
  pool.log(
    Effect.annotateLogs(entry, { ...annotations, thread }),
    kind === Kind.TaskLog ? job?.terms.context : undefined,
  );
}
