import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type { ConfigRequest, Observations } from "../channel/observations.ts";
import { Kind, type LogEntry, MAX_SUBTASK_DEPTH, type Message } from "../channel/protocol.ts";
import { causeOf } from "../codec/cause.ts";
import { decode, mayRunCode } from "../codec/decode.ts";
import { retain } from "../codec/encode.ts";
import type { Payload } from "../codec/payload.ts";
import { NO_CLASSES } from "../definition.ts";
import { NotCloneable, TaskRejected, TaskTimedOut } from "../errors.ts";
import { CANCELLED, type TaskExit } from "../lifecycle/future.ts";
import { exitOf } from "../runner/exit.ts";
import { summary } from "../runner/outcome.ts";
import type { Ending, Job } from "./job.ts";
import type { Limits } from "./limits.ts";
import type { Parts } from "./parts.ts";
import { rootOf } from "./subtasks/subtasks.ts";
import type { Tally } from "./telemetry.ts";
import { InSlot, type Worker } from "./worker.ts";

/** The exit of a job that ends early. It depends on whether the job's handler may have been called. */
export type EarlyExit = (job: Job, mayHaveBegun: boolean) => Ending;

export const cancelled: EarlyExit = () => CANCELLED;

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

  /** Settles a job that is not running. Subtasks of it that are, are cancelled, and it is done when they are. */
  settle(job: Job, exit: Ending, tally: Tally): void {
    if (this.#parts.subtasks.hasChildren(job)) {
      job.settleEarly(exit, true);
      this.#cancelSubtasks(job);
    } else this.#finish(job, exit);
    this.#announce(job, tally);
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
  conclude(job: Job, { kind, payload }: Message): void {
    if (job.isSettled) return;
    const exit = this.#endingOf(job, kind, payload);
    if (kind === Kind.Value) job.dropInput();
    this.settle(job, exit, tallyOf(exit, kind));
  }

  /** The same for the value of a job that has not settled, and neither is nor has a subtask. */
  concludeRoutine(job: Job, { payload }: Message): void {
    const exit = this.#endingOf(job, Kind.Value, payload);
    if (exit._tag !== "Success") return this.settle(job, exit, "failed");
    job.finish(exit);
    job.dropInput();
    this.#parts.sharedInputs.release(job);
    this.#parts.telemetry.count("succeeded");
    if (!job.owner.succeeded?.()) this.#parts.actions.later(job);
  }

  /** Acts on a message from a job's run that does not end it. False if it is not about the job's outcome or output. */
  hear(job: Job | undefined, thread: Pick<Worker, "name" | "reply">, message: Message): boolean {
    const { kind, payload } = message, { subtasks, telemetry, services, actions } = this.#parts;
    if (kind === Kind.Element) this.#passElement(job!, message);
    else if (kind === Kind.TaskLog || kind === Kind.ThreadLog) this.#passLog(job, thread.name, message);
    else if (kind === Kind.Observed) {
      const observations = decode(payload, NO_CLASSES) as Observations;
      actions.later(() => services.observe(job?.submission.context, thread.name, observations));
    } else if (kind === Kind.NeedsConfig) {
      const request = decode(payload, NO_CLASSES) as ConfigRequest;
      actions.later(() => services.loadConfig(job?.submission.context, thread, request));
    } else if (kind === Kind.SubtaskCount) telemetry.countSubtasks("subtasks", decode(payload, NO_CLASSES) as number);
    else if (kind === Kind.TooDeep) this.abort(rootOf(job!), tooDeep(decode(payload, NO_CLASSES) as string), "failed");
    else if (kind === Kind.Withdrawn) {
      const child = subtasks.child(job!, decode(payload, NO_CLASSES) as number);
      if (child !== undefined) this.abort(child, cancelled, "cancelled");
    } else if (kind >= Kind.Early) {
      const ending = (kind - Kind.Early) as Kind, exit = job!.ending ?? this.#endingOf(job!, ending, payload);
      this.abort(job!, () => exit, tallyOf(exit, ending));
    } else return false;
    return true;
  }

  /** Notes that a job that has settled is not running. */
  release(job: Job): void {
    if (!job.mayBeRunning) return;
    if (!this.#parts.subtasks.hasChildren(job)) {
      this.#finish(job, job.ending!);
      return this.#parts.actions.later(() => job.owner.released?.(job));
    }
    this.#parts.subtasks.markOutlived(job);
    this.#cancelSubtasks(job);
  }

  /** Settles a job that no thread has. False if one does. */
  abortWaiting(job: Job, earlyExit: EarlyExit, tally: Tally): boolean {
    if (job.isSettled || !job.holder!.takeBack(job)) return false;
    this.settle(job, earlyExit(job, false), tally);
    return true;
  }

  /** Settles a job wherever it is. False if it had settled already, though it is interrupted even so. */
  abort(job: Job, earlyExit: EarlyExit, tally: Tally, interrupt = true): boolean {
    const hasSettled = this.#abortAlone(job, earlyExit, tally, interrupt);
    if (interrupt && this.#parts.subtasks.hasChildren(job)) this.#cancelSubtasks(job);
    return hasSettled;
  }

  #abortAlone(job: Job, earlyExit: EarlyExit, tally: Tally, interrupt: boolean): boolean {
    const { state } = job;
    if (state === "done") return false;
    if (this.abortWaiting(job, earlyExit, tally)) return true;
    const neverBegins = job.holder!.disown(job, interrupt);
    job.settleEarly(job.ending ?? earlyExit(job, !neverBegins), interrupt || job.isInterrupted);
    if (state === "stopping") return false;
    this.#announce(job, tally);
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
    const exit = timedOut("queueTimeout");
    const forNewThreads = new Set(this.#parts.workers.all.flatMap((it) => it.state === "starting" ? it.pinned : []));
    limits.endWait();
    for (const job of jobs) {
      const { holder } = job, awaitsHook = holder instanceof InSlot && holder.worker.slots.reserved?.job === job;
      if (awaitsHook && !job.isSettled) this.abort(job, exit, "failed");
      else if (!forNewThreads.has(job)) this.abortWaiting(job, exit, "failed");
    }
  }

  /** Gives a streaming job's element to its owner. */
  #passElement(job: Job, { payload }: Message): void {
    if (job.isSettled) return;
    const action = job.owner.element!(retain(payload));
    if (action !== undefined) this.#parts.actions.later(action);
  }

  /** The ending of a job whose run ended with this message. A subtask's goes on to its parent as it is. */
  #endingOf(job: Job, kind: Kind, payload: Payload): Ending {
    if (job.isSubtask) return Exit.succeed({ kind, payload: payload.forwarded() });
    if (payload.weight > SMALL_RESULT_BYTES) job.owner.weighed?.(payload.weight);
    return mayRunCode(payload, job.definition.set.classes)
      ? this.#decodeLater(job, kind, retain(payload))
      : decodeExit(job, kind, payload);
  }

  /** The job is counted only then, as its value may turn out to be unreadable. */
  #decodeLater(job: Job, kind: Kind, payload: Payload): Ending {
    let exit: TaskExit | undefined;
    const read = (): TaskExit => {
      const decoded = exit ?? decodeExit(job, kind, payload);
      if (exit === undefined) this.#parts.telemetry.count(tallyOf(decoded, kind));
      return exit ??= decoded;
    };
    this.#parts.actions.later(read);
    return read;
  }

  /** Writes what a thread logged. A task's entries go through its submitter's loggers, with its annotations. */
  #passLog(job: Job | undefined, thread: string, { kind, payload }: Message): void {
    const { level, message, reasons, annotations, span } = decode(payload, NO_CLASSES) as LogEntry;
    const entry = Effect.annotateLogs(Effect.logWithLevel(level)(...message, causeOf(reasons)), {
      ...annotations,
      thread,
    });
    const inItsSpan = Effect.suspend(() => {
      const parent = this.#parts.services.spanFor(span);
      return parent === undefined ? entry : Effect.withParentSpan(entry, parent);
    });
    this.#parts.telemetry.log(inItsSpan, kind === Kind.TaskLog ? job?.submission.context : undefined);
  }

  #finish(job: Job, exit: Ending): void {
    job.finish(exit);
    this.#parts.sharedInputs.release(job);
    if (job.isSubtask) this.#finishOutlived(job);
  }

  /** A subtask that is done may have been the last thing that kept its parent from it, and so on up. */
  #finishOutlived(job: Job): void {
    const { subtasks, sharedInputs, actions } = this.#parts;
    for (
      let next = subtasks.remove(job);
      next !== undefined;
      next = next.isSubtask ? subtasks.remove(next) : undefined
    ) {
      const parent = next;
      parent.finish(parent.ending!);
      sharedInputs.release(parent);
      actions.later(() => parent.owner.released?.(parent));
    }
  }

  #announce(job: Job, tally: Tally): void {
    if (!job.isSubtask && typeof job.ending !== "function") this.#parts.telemetry.count(tally);
    this.#parts.actions.later(job);
  }

  #cancelSubtasks(job: Job): void {
    for (const each of this.#parts.subtasks.descendants(job)) {
      if (!each.isInterrupted) this.#abortAlone(each, cancelled, "cancelled", true);
    }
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

function tooDeep(name: string): EarlyExit {
  const subtask = JSON.stringify(name);
  const cause = new RangeError(`Cannot start subtask ${subtask} as subtasks may be at most ${MAX_SUBTASK_DEPTH} deep`);
  return (job) => exitOf(job.definition.name, Kind.Threw, cause);
}

function decodeExit(job: Job, kind: Kind, payload: Payload): TaskExit {
  const { definition } = job;
  let content: unknown;
  try {
    content = decode(payload, definition.set.classes);
  } catch (cause) {
    return undecodable(job, cause);
  }
  return kind === Kind.Threw && job.owner.unwraps ? Exit.fail(content) : exitOf(definition.name, kind, content);
}

function tallyOf(exit: Ending, kind: Kind): Tally {
  return exit._tag === "Success" ? "succeeded" : kind === Kind.Interrupted ? "cancelled" : "failed";
}

/** The exit for a value that the thread encoded and the host cannot rebuild. */
export function undecodable(job: Job, cause: unknown): TaskExit {
  const message = `Cannot read the output of task ${job.label}: ${summary(cause)}`;
  return Exit.fail(new NotCloneable({ message, cause }));
}
