/** One attempt at one job: what is a result, what is worth another attempt, and what never will be. */
import { StartFailed, type Task, TaskCancelled, TaskRejected, ThreadCrashed, type ThreadPool } from "@spindle/executor";
import { logUnseen, type TaskCodec } from "@spindle/executor/remote";
import { type Job, UnrecoverableError } from "bullmq";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { externalSpan } from "effect/Tracer";
import { APART, keyApart, writeApart } from "../apart.ts";
import { JobFailed } from "../errors.ts";
import {
  inboxOf,
  malformed,
  readJob,
  resultOf,
  type StoredJob,
  type StoredResult,
  WAS_CANCELLED,
  writeFailure,
} from "../format.ts";
import type { Link } from "../link.ts";
import type { ServerSettings } from "./settings.ts";

/** These say something about this machine and nothing about the task. */
const WORTH_RETRYING = [ThreadCrashed, StartFailed, TaskRejected, TaskCancelled];

/** A job's `returnvalue`. */
export type Returned = StoredResult | typeof APART;

/** Gives the job's result. Fails with the error that tells BullMQ to try again, or not to. */
export const attempt: (
  pool: ThreadPool,
  settings: ServerSettings,
  job: Job,
  link: Link,
) => Effect.Effect<Returned, Error> = Effect.fnUntraced(
  function* (pool: ThreadPool, settings: ServerSettings, job: Job, link: Link) {
    if (job.repeatJobKey && job.attemptsStarted > 1) {
      const isScheduled = yield* link.effect(
        "read a series",
        () => link.redis.exists(link.key(`repeat:${job.repeatJobKey}`)),
      );
      if (!isScheduled) return yield* Effect.fail(new UnrecoverableError(WAS_CANCELLED));
    }
    const opened = open(settings, job.data);
    if (opened instanceof JobFailed) {
      yield* Effect.logError(opened.message);
      return yield* Effect.fail(new UnrecoverableError(writeFailure(opened)));
    }
    const { stored: { timeout, unattended, span }, codec, task } = opened, label = JSON.stringify(codec.name);
    const run = pool.run(task, { timeout, waitForRoom: true });
    const parent = span && externalSpan({ traceId: span[0], spanId: span[1], sampled: span[2] });
    const exit = yield* Effect.exit(parent ? Effect.withParentSpan(run, parent) : run);
    if (Exit.isFailure(exit)) {
      const error = Cause.squash(exit.cause);
      if (job.attemptsStarted < settings.attempts && WORTH_RETRYING.some((type) => error instanceof type)) {
        yield* Effect.logWarning(`Attempt ${job.attemptsStarted} of task ${label} failed; another follows`, exit.cause);
        return yield* Effect.fail(error as Error);
      }
    }
    // Only a client that has an inbox can read a result that is kept apart.
    if (!unattended && inboxOf(job.id!) !== undefined) {
      const written = writeApart(codec, exit, settings);
      if (!(written instanceof Uint8Array)) return written;
      // It expires in case the job does not complete. A full Redis refuses this, yet lets a job complete.
      const key = link.key(keyApart(job.id!)), keep = settings.keepFinished + settings.lockDuration;
      if (yield* Effect.isSuccess(link.effect("store a result", () => link.redis.set(key, written, "PX", keep)))) {
        return APART;
      }
    }
    const result = codec.storeExit(exit, settings.maxBytes, settings);
    if (unattended && "failure" in result) {
      const { cause } = (Exit.isFailure(exit) ? exit : codec.loadExit(result)) as Exit.Failure<never, unknown>;
      logUnseen({ task: codec.name, context: yield* Effect.context<never>() }, cause);
    }
    return resultOf(result);
  },
);

function open(
  settings: ServerSettings,
  data: unknown,
): { stored: StoredJob; codec: TaskCodec; task: Task } | JobFailed {
  try {
    const stored = readJob(data), codec = settings.tasks.get(stored.task);
    if (codec !== undefined) return { stored, codec, task: codec.loadTask(stored.input) };
    const message = `Cannot run task ${JSON.stringify(stored.task)} as it is not among the 'tasks' of the server ` +
      `that took it from queue ${settings.label}`;
    return new JobFailed({ reason: "unknownTask", message });
  } catch (error) {
    return error instanceof JobFailed ? error : malformed("job", `its input cannot be decoded (${error})`);
  }
}
