import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { type Fault, Kind, type LogEntry, type Message } from "../channel/protocol.ts";
import { causeOf, type Reasons } from "../codec/cause.ts";
import { decode } from "../codec/decode.ts";
import { NO_CLASSES } from "../definition.ts";
import { NotCloneable, StartFailed, TaskCancelled, TaskRejected, TaskThrew, TaskTimedOut } from "../errors.ts";
import type { TaskExit } from "../lifecycle/future.ts";
import { summary } from "../runner/outcome.ts";
import type { Job, Limits } from "./job.ts";
import type { Parts } from "./parts.ts";
import type { Tally } from "./telemetry.ts";

/** The exit of a job that ends early. It depends on whether the job's handler may have been called. */
export type EarlyExit = (job: Job, mayHaveBegun: boolean) => TaskExit;

/** Not even a full window of these is worth weighing. */
const SMALL_RESULT_BYTES = 128;

const REJECTIONS = {
  saturated: "has no free thread and no room in its queue",
  shutdown: "is shut down",
  discarded: "is full, and discarded it",
  evicted: "is full, and dropped it for a newer task",
};

/** The one place where jobs get their exits, and their owners are told. Call it only within a decision. */
export class Outcomes {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Settles a job that is not running. */
  settle(job: Job, exit: TaskExit, tally: Tally): void {
    this.#finish(job, exit);
    this.#parts.telemetry.count(tally);
    this.#parts.actions.later(job);
  }

  /** Fails a job with an error that is its submitter's, rather than its future's. */
  refuse(job: Job, exit: TaskExit, tally: Tally): void {
    if (job.owner.refused === undefined) return this.settle(job, exit, tally);
    this.#finish(job, exit);
    this.#parts.telemetry.count(tally);
    this.#parts.actions.later(() => job.owner.refused!(job));
  }

  /** Fails a job that is in nobody's hands with `TaskRejected`. */
  reject(job: Job, reason: TaskRejected["reason"]): void {
    const message = `Cannot run task ${job.label} as pool ${this.#parts.settings.label} ${REJECTIONS[reason]}`;
    const exit = Exit.fail(new TaskRejected({ reason, message }));
    if (reason === "discarded" || reason === "evicted") this.settle(job, exit, "rejected");
    else this.refuse(job, exit, "rejected");
  }

  /** Settles a job with the message that ended its run, unless it was cancelled or timed out meanwhile. */
  conclude(job: Job, message: Message): void {
    if (job.isSettled) return;
    const exit = exitOf(job, message), { weight } = message.payload;
    if (weight > SMALL_RESULT_BYTES) job.owner.weighed?.(weight);
    this.settle(
      job,
      exit,
      exit._tag === "Success" ? "succeeded" : message.kind === Kind.Interrupted ? "cancelled" : "failed",
    );
  }

  /** Notes that a job that has settled is not running. */
  release(job: Job): void {
    if (!job.mayBeRunning) return;
    this.#finish(job, job.exit!);
    this.#parts.actions.later(() => job.owner.released?.(job));
  }

  /** Settles a job that no thread has. False if one does. */
  abortWaiting(job: Job, earlyExit: EarlyExit, tally: Tally): boolean {
    const { state } = job, { backlog, workers } = this.#parts;
    if (state === "pinned") workers.pinning(job).unpin(job);
    else if (!job.isWaiting || !backlog.takeBack(job)) return false;
    this.settle(job, earlyExit(job, false), tally);
    return true;
  }

  /** Settles a job wherever it is. False if it had settled already, though it is interrupted even so. */
  abort(job: Job, earlyExit: EarlyExit, tally: Tally, interrupt = true): boolean {
    const { state } = job, { backlog, workers, caller, telemetry, actions } = this.#parts;
    if (state === "done") return false;
    if (this.abortWaiting(job, earlyExit, tally)) return true;
    // One that neither has was claimed by a thread, and is interrupted once that is reported.
    const neverBegins = interrupt && (workers.running(job)?.interrupt() ?? caller.interrupt(job));
    if (state === "queued") backlog.forget(job);
    job.settleEarly(job.exit ?? earlyExit(job, !neverBegins), interrupt || job.isInterrupted);
    if (state === "stopping") return false;
    telemetry.count(tally);
    actions.later(job);
    return true;
  }

  /** Returns how many it settled. Those that wait go first, or the threads of the others would claim them. */
  abortAll(jobs: ReadonlyArray<Job>, earlyExit: EarlyExit, tally: Tally): number {
    const left = jobs.filter((job) => job.state !== "done"),
      rest = left.filter((job) => !this.abortWaiting(job, earlyExit, tally));
    return left.length - rest.length + rest.filter((job) => this.abort(job, earlyExit, tally)).length;
  }

  /** For `queueTimeout`. A job that is with a thread, or waits for one to start, fails only if it loses that thread. */
  endWait(limits: Limits, jobs: ReadonlyArray<Job>): void {
    const { workers } = this.#parts, exit = timedOut("queueTimeout");
    limits.endWait();
    for (const job of jobs) {
      if (job.state === "running" && workers.running(job)!.state === "inHooks") this.abort(job, exit, "failed");
      else if (job.state !== "pinned" || workers.pinning(job).state !== "starting") {
        this.abortWaiting(job, exit, "failed");
      }
    }
  }

  /** Gives a streaming job's element to its owner. */
  passElement(job: Job, { payload }: Message): void {
    if (job.isSettled) return;
    try {
      const action = job.owner.element!(decode(payload, job.definition.set.classes));
      if (action !== undefined) this.#parts.actions.later(action);
    } catch (cause) {
      this.abort(job, () => undecodable(job, cause), "failed");
    }
  }

  /** Writes what a thread logged. A task's entries go through its submitter's loggers, with its annotations. */
  passLog(job: Job | undefined, thread: string, { kind, payload }: Message): void {
    const { level, message, reasons, annotations } = decode(payload, NO_CLASSES) as LogEntry;
    const entry = Effect.annotateLogs(Effect.logWithLevel(level)(...message, causeOf(reasons)), {
      ...annotations,
      thread,
    });
    this.#parts.telemetry.log(entry, kind === Kind.TaskLog ? job?.submission.context : undefined);
  }

  #finish(job: Job, exit: TaskExit): void {
    job.finish(exit);
    this.#parts.sharedInputs.release(job);
  }
}

/** The exit of a job that one of its limits has ended. Only one that will never begin is said to be queued. */
export function timedOut(limit: "timeout" | "queueTimeout" | "deadline"): EarlyExit {
  const passed = {
    timeout: "ran for more than",
    queueTimeout: "waited for more than",
    deadline: "missed its deadline of",
  };
  // Making an error costs more than the rest of an ending, so the jobs of a bulk call share theirs.
  const exits = new Map<string, TaskExit>();
  return (job, mayHaveBegun) => {
    const phase = mayHaveBegun || limit === "timeout" ? "running" : "queued", key = phase + job.definition.id;
    if (!exits.has(key)) {
      const message = `Task ${job.label} ${passed[limit]} ${job.submission.options[limit]} ms`;
      exits.set(key, Exit.fail(new TaskTimedOut({ phase, message })));
    }
    return exits.get(key)!;
  };
}

/** The exit of a job whose run ended with this message. */
function exitOf(job: Job, { kind, payload }: Message): TaskExit {
  let content: unknown;
  try {
    content = decode(payload, job.definition.set.classes);
  } catch (cause) {
    return undecodable(job, cause);
  }
  if (kind === Kind.Value) return Exit.succeed(content);
  if (kind === Kind.Failed) return Exit.failCause(causeOf(content as Reasons));
  const task = `Task ${job.label}`;
  if (kind === Kind.Interrupted) return Exit.fail(new TaskCancelled({ message: `${task} was interrupted` }));
  if (kind === Kind.Threw) {
    return Exit.fail(new TaskThrew({ message: `${task} threw ${summary(content)}`, cause: content }));
  }
  const { message, cause } = content as Fault;
  if (kind !== Kind.NotCloneable) return Exit.fail(new StartFailed({ message: `${task} ${message}`, cause }));
  return Exit.fail(new NotCloneable({ message: `Cannot finish task ${job.label} as ${message}`, cause }));
}

/** The exit for a value that the thread encoded and the host cannot rebuild. */
function undecodable(job: Job, cause: unknown): TaskExit {
  const message = `Cannot read the output of task ${job.label}: ${summary(cause)}`;
  return Exit.fail(new NotCloneable({ message, cause }));
}
