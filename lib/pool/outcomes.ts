/** The one place where jobs get their exits, and their owners are told. Call these only within a decision. */
import * as Exit from "effect/Exit";
import { Kind, type Message } from "../channel/protocol.ts";
import { decode, mayRunCode } from "../codec/decode.ts";
import { retain } from "../codec/encode.ts";
import type { Payload } from "../codec/payload.ts";
import { NotCloneable, TaskRejected, TaskTimedOut } from "../errors.ts";
import { cancelled, type PlainExit, Success, type TaskExit, toExit } from "../lifecycle/future.ts";
import { now } from "../platform/time/clock.ts";
import { exitOf } from "../runner/exit.ts";
import { addTaskFrame, summary } from "../runner/outcome.ts";
import type { Ending, Job } from "./job.ts";
import type { Limits } from "./limits.ts";
import type { Parts } from "./parts.ts";
import { Slot } from "./slots/slot.ts";
import type { Tally } from "./telemetry.ts";

/** The exit of a job that ends early. It depends on whether the job's handler may have been called. */
export interface EarlyExit {
  (job: Job, mayHaveBegun: boolean): Ending;
  /** Absent for a cancellation. `own` is the handler's outcome. */
  readonly cause?: "limit" | "own";
}

/** Not even a full window of these is worth weighing. */
const SMALL_RESULT_BYTES = 128;

const REJECTIONS = {
  saturated: "has no free thread and no room in its queue",
  shutdown: "is shut down",
  discarded: "is full, and discarded it",
  evicted: "is full, and dropped it for a newer task",
  resident: "is full, and 'callerRuns' cannot run a task whose state is in a thread; pass 'waitForRoom'",
};

/** Settles a job that is not running. Subtasks of it that are, are cancelled, and it is done when they are. */
export function settle(parts: Parts, job: Job, exit: Ending, tally: Tally): void {
  const { holder } = job;
  if (parts.subtasks.hasChildren(job)) {
    job.settleEarly(exit, "asked");
    cancelSubtasks(parts, job);
  } else finish(parts, job, exit);
  announce(parts, job, tally, holder, true);
}

/** Fails a job with an error that is its submitter's, rather than its future's. */
export function refuse(parts: Parts, job: Job, exit: TaskExit, tally: Tally): void {
  if (job.owner.refused === undefined) return settle(parts, job, exit, tally);
  finish(parts, job, exit);
  parts.telemetry.tally(job.definition, tally);
  tellWatcher(parts, job, tally, undefined);
  parts.actions.later(() => job.owner.refused!(job));
}

/** Fails a job that is in nobody's hands with `TaskRejected`. */
export function reject(parts: Parts, job: Job, why: keyof typeof REJECTIONS): void {
  const message = `Cannot run task ${job.label} as pool ${parts.settings.label} ${REJECTIONS[why]}`;
  const reason = why === "resident" ? "saturated" : why;
  const exit = Exit.fail(new TaskRejected({ reason, message }));
  if (reason === "discarded" || reason === "evicted") settle(parts, job, exit, "rejected");
  else refuse(parts, job, exit, "rejected");
}

/** Settles a job with the message that ended its run, unless it was cancelled or timed out meanwhile. */
export function conclude(parts: Parts, job: Job, { kind, payload }: Message): void {
  if (job.isSettled) return;
  const exit = endingOf(parts, job, kind, payload);
  if (kind === Kind.Value) job.dropInput();
  settle(parts, job, exit, tallyOf(exit, kind));
}

/** The same for a run that has its outcome, and goes on for now. */
export function concludeEarly(parts: Parts, job: Job, { kind, payload }: Message): void {
  const exit = job.ending ?? endingOf(parts, job, kind, payload);
  abort(parts, job, Object.assign(() => exit, { cause: "own" } as const), tallyOf(exit, kind));
}

/** Notes that a job that has settled is not running. */
export function release(parts: Parts, job: Job): void {
  if (!job.mayBeRunning) return;
  if (!parts.subtasks.hasChildren(job)) {
    finish(parts, job, job.ending!);
    return parts.actions.later(() => job.owner.released?.(job));
  }
  parts.subtasks.markOutlived(job);
  cancelSubtasks(parts, job);
}

/** Settles a job that no thread has. False if one does. */
export function abortWaiting(parts: Parts, job: Job, earlyExit: EarlyExit, tally: Tally): boolean {
  if (job.isSettled || !job.holder!.takeBack(job)) return false;
  settle(parts, job, earlyExit(job, false), tally);
  return true;
}

/** Settles a job wherever it is. False if it had settled already, though it is interrupted even so. */
export function abort(parts: Parts, job: Job, earlyExit: EarlyExit, tally: Tally, interrupt = true): boolean {
  const hasSettled = abortAlone(parts, job, earlyExit, tally, interrupt);
  if (interrupt && parts.subtasks.hasChildren(job)) cancelSubtasks(parts, job);
  return hasSettled;
}

function abortAlone(parts: Parts, job: Job, earlyExit: EarlyExit, tally: Tally, interrupt: boolean): boolean {
  const { state } = job;
  if (state === "done") return false;
  if (abortWaiting(parts, job, earlyExit, tally)) return true;
  const neverBegins = job.holder!.disown(job, interrupt);
  job.settleEarly(
    job.ending ?? earlyExit(job, !neverBegins),
    !interrupt ? "none" : earlyExit.cause === "limit" ? "forced" : "asked",
  );
  if (state === "stopping") return false;
  announce(parts, job, tally, job.holder, !interrupt || earlyExit.cause === "own");
  return true;
}

/** Returns how many it settled. Those that wait go first, or the threads of the others would claim them. */
export function abortAll(parts: Parts, jobs: ReadonlyArray<Job>, earlyExit: EarlyExit, tally: Tally): number {
  const left = jobs.filter((job) => job.state !== "done"),
    rest = left.filter((job) => !abortWaiting(parts, job, earlyExit, tally));
  return left.length - rest.length + rest.filter((job) => abort(parts, job, earlyExit, tally)).length;
}

/** For `queueTimeout`. A job that is with a thread, or waits for one to start, fails only if it loses that thread. */
export function endWait(parts: Parts, limits: Limits, jobs: ReadonlyArray<Job>): void {
  const exit = timedOut("queueTimeout"), { all } = parts.workers;
  limits.endWait();
  for (const job of jobs.filter((job) => !job.isSettled)) {
    const { holder } = job;
    // A thread that has yet to be sent the job is waiting for `beforeExecute`.
    if (all.some(({ slots }) => slots.reserved === holder)) abort(parts, job, exit, "failed");
    else if (!all.some(({ state, pinned }) => state === "starting" && pinned === holder)) {
      abortWaiting(parts, job, exit, "failed");
    }
  }
}

/** The ending of a job whose run ended with this message. A subtask's goes on to its parent as it is. */
function endingOf(parts: Parts, job: Job, kind: Kind, payload: Payload): Ending {
  if (job.isSubtask) return Exit.succeed({ kind, payload: payload.forwarded() });
  if (payload.weight > SMALL_RESULT_BYTES) job.owner.weighed?.(payload.weight);
  return mayRunCode(payload, job.definition.set.classes)
    ? decodeLater(parts, job, kind, retain(payload))
    : decodeExit(job, kind, payload);
}

/** The job is counted only then, as its value may turn out to be unreadable. */
function decodeLater(parts: Parts, job: Job, kind: Kind, payload: Payload): Ending {
  let exit: TaskExit | undefined;
  const read = (): TaskExit => {
    const decoded = exit ?? toExit(decodeExit(job, kind, payload));
    if (exit === undefined) parts.telemetry.tally(job.definition, tallyOf(decoded, kind));
    return exit ??= decoded;
  };
  parts.actions.later(read);
  return read;
}

/** A subtask that is done may have been the last thing that kept its parent from it, and so on up. */
function finish({ sharedInputs, subtasks, actions }: Parts, job: Job, exit: Ending): void {
  job.finish(exit);
  sharedInputs.release(job);
  for (let next = subtasks.remove(job); next !== undefined; next = subtasks.remove(next)) {
    const parent = next;
    parent.finish(parent.ending!);
    sharedInputs.release(parent);
    actions.later(() => parent.owner.released?.(parent));
  }
}

/** `holder` is where the job was when it settled. */
function announce(parts: Parts, job: Job, tally: Tally, holder: Job["holder"], endedItself: boolean): void {
  if (!job.isSubtask && typeof job.ending !== "function") parts.telemetry.tally(job.definition, tally);
  if (job.submission.onSettled !== undefined) tellWatcher(parts, job, tally, holder);
  if (parts.questions.announce(job, endedItself)) return;
  if (tally !== "succeeded" || job.mayBeRunning || !job.owner.succeeded?.()) parts.actions.later(job);
}

function tellWatcher({ actions }: Parts, job: Job, tally: Tally, holder: Job["holder"]): void {
  const { onSettled } = job.submission, run = holder instanceof Slot ? holder.runOf(job, now()) : undefined;
  if (onSettled !== undefined) actions.later(() => onSettled(job, tally, run));
}

function cancelSubtasks(parts: Parts, job: Job): void {
  for (const each of parts.subtasks.descendants(job)) {
    if (!each.isInterrupted) abortAlone(parts, each, cancelled, "cancelled", true);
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
  const earlyExit: EarlyExit = (job, mayHaveBegun) => {
    const phase = mayHaveBegun || limit === "timeout" ? "running" : "queued", key = phase + job.definition.id;
    if (!exits.has(key)) {
      const message = `Task ${job.label} ${passed[limit]} ${job.submission.options[limit]} ms`;
      exits.set(key, Exit.fail(new TaskTimedOut({ phase, message })));
    }
    return exits.get(key)!;
  };
  return Object.assign(earlyExit, { cause: "limit" } as const);
}

function decodeExit(job: Job, kind: Kind, payload: Payload): PlainExit {
  const { definition } = job;
  let content: unknown;
  try {
    content = decode(payload, definition.set.classes);
  } catch (cause) {
    return undecodable(job, cause);
  }
  return kind === Kind.Value ? new Success(content) : failureOf(job, kind, content);
}

function failureOf({ definition: { name }, owner }: Job, kind: Kind, content: unknown): TaskExit {
  addTaskFrame(kind, content, "task", name);
  return kind === Kind.Threw && owner.unwraps ? Exit.fail(content) : exitOf(name, kind, content);
}

function tallyOf(exit: Ending, kind: Kind): Tally {
  return exit._tag === "Success" ? "succeeded" : kind === Kind.Interrupted ? "cancelled" : "failed";
}

/** The exit for a value that the thread encoded and the host cannot rebuild. */
export function undecodable(job: Job, cause: unknown): TaskExit {
  const message = `Cannot read the output of task ${job.label}: ${summary(cause)}`;
  return Exit.fail(new NotCloneable({ message, cause }));
}
