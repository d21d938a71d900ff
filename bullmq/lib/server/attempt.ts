/** One attempt at one job: what is a result, what is worth another attempt, and what never will be. */
import {
  type Future,
  StartFailed,
  type Task,
  TaskCancelled,
  TaskRejected,
  TaskTimedOut,
  ThreadCrashed,
  type ThreadPool,
} from "@spindle/executor";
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
import { presenceKey } from "../inbox.ts";
import type { Link } from "../link.ts";
import type { ServerSettings } from "./settings.ts";

/** These say something about this machine and nothing about the task. */
const WORTH_RETRYING = [ThreadCrashed, StartFailed, TaskRejected, TaskCancelled];

/** A server keeps a client's time limits this much later, so that a clock that is a little ahead fails no job. */
const SKEW_MILLIS = 1000;

type Outcome = Effect.Effect<unknown, unknown>;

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
    if (job.repeatJobKey) {
      const isScheduled = yield* link.effect(
        "read a series",
        () => link.redis.exists(link.key(`repeat:${job.repeatJobKey}`)),
      );
      if (!isScheduled) return yield* Effect.fail(new UnrecoverableError(WAS_CANCELLED));
    }
    const opened = open(settings, job.data);
    if (opened instanceof JobFailed) return yield* Effect.fail(new UnrecoverableError(writeFailure(opened)));
    const { stored, codec, task } = opened, { timeout, unattended, span } = stored, label = JSON.stringify(codec.name);
    const options = { timeout, waitForRoom: true };
    const run = job.repeatJobKey
      ? Effect.flatMap(pool.submit(task, options), untilStopped)
      : withinLimits(job, stored, pool.run(task, options));
    const parent = span && externalSpan({ traceId: span[0], spanId: span[1], sampled: span[2] });
    const exit = yield* Effect.exit(parent ? Effect.withParentSpan(run, parent) : run);
    if (Exit.isFailure(exit)) {
      const error = Cause.squash(exit.cause);
      if (job.attemptsStarted < settings.attempts && WORTH_RETRYING.some((type) => error instanceof type)) {
        yield* Effect.logWarning(`Attempt ${job.attemptsStarted} of task ${label} failed; another follows`, exit.cause);
        return yield* Effect.fail(error as Error);
      }
    }
    const inbox = unattended ? undefined : inboxOf(job.id!);
    const inPlace = (): StoredResult => resultOf(codec.storeExit(exit, settings.maxBytes, settings));
    // Only a client that has an inbox can read a result that is kept apart.
    const result = inbox === undefined ? inPlace() : writeApart(codec, exit, settings);
    // A success that cannot be stored has become a failure, which is never long.
    const ended = Exit.isSuccess(exit) && "failure" in result ? codec.loadExit(result) : exit;
    if (Exit.isFailure(ended) && (unattended || (inbox !== undefined && (yield* hasGone(link, inbox))))) {
      logUnseen({ task: codec.name, context: yield* Effect.context<never>() }, ended.cause);
    }
    if (!(result instanceof Uint8Array)) return result;
    // It expires in case the job does not complete. A full Redis refuses this, yet lets a job complete.
    const key = link.key(keyApart(job.id!)), keep = settings.keepFinished + settings.lockDuration;
    const isKept = yield* Effect.isSuccess(
      link.effect("store a result", () => link.redis.set(key, result, "PX", keep)),
    );
    return isKept ? APART : inPlace();
  },
);

/** A series' next run waits for this one, which after a time limit or an interruption may go on. */
function untilStopped(future: Future<unknown, unknown>): Outcome {
  const stopped = future.stopped?.({ hurry: true }) ?? Effect.void;
  return Effect.ensuring(future.await, Effect.andThen(future.cancel(), stopped));
}

/** Keeps the limits that a client keeps while it is open. */
function withinLimits(job: Job, stored: StoredJob, run: Outcome): Outcome {
  const { task, queueTimeout = Infinity, deadline = Infinity } = stored, isFirst = job.attemptsStarted === 1;
  const waited = Date.now() - job.timestamp - (job.opts.delay ?? 0) - SKEW_MILLIS;
  const timedOut = (phase: "queued" | "running", what: string): Outcome =>
    Effect.fail(new TaskTimedOut({ phase, message: `Task ${JSON.stringify(task)} ${what}` }));
  if (isFirst && waited > queueTimeout) return timedOut("queued", `did not start within ${queueTimeout} ms`);
  if (deadline === Infinity) return run;
  const missed = `missed its deadline of ${deadline} ms`;
  if (waited >= deadline) return timedOut(isFirst ? "queued" : "running", missed);
  return Effect.timeoutOrElse(run, { duration: deadline - waited, orElse: () => timedOut("running", missed) });
}

/** True unless the client with this inbox is known to be there. */
function hasGone(link: Link, inbox: string): Effect.Effect<boolean> {
  return link.effect("look for a client", () => link.redis.exists(presenceKey(link, inbox))).pipe(
    Effect.match({ onSuccess: (count) => count === 0, onFailure: () => true }),
  );
}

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
