import * as Cause from "effect/Cause";
import type { Message, Subtask } from "../../channel/protocol.ts";
import type { PoolError } from "../../errors.ts";
import type { TaskExit } from "../../lifecycle/future.ts";
import { NO_OPTIONS } from "../../lifecycle/submission.ts";
import { now } from "../../platform/time/clock.ts";
import { poolError, summary } from "../../runner/outcome.ts";
import { SPELL_MILLIS } from "../../runner/subtasks.ts";
import { SimpleHolder } from "../holder.ts";
import { Job, type Owner } from "../job.ts";
import type { Worker } from "../worker.ts";

/** See `#waitingOf` for why this need not remove a job. */
const FORKED = new SimpleHolder<Job>("forked");

/** Where a subtask that has left its thread came from. It is the job's owner, and sends the outcome back. */
class Origin implements Owner {
  readonly worker: Worker;
  readonly ticket: number;
  /** The job that it descends from in that thread, and the one at the top, which a user submitted. */
  readonly parent: Job;
  readonly root: Job;

  constructor(worker: Worker, ticket: number, parent: Job) {
    this.worker = worker;
    this.ticket = ticket;
    this.parent = parent;
    this.root = rootOf(parent);
  }

  settled(job: Job): void {
    this.worker.thread?.subtasks?.answer(this.ticket, messageOf(job.exit!));
  }
}

/** The job that a user submitted, of which this one is a subtask, or which it is. */
export function rootOf(job: Job): Job {
  return job.isSubtask ? originOf(job).root : job;
}

/** Only for a subtask. */
export function originOf(job: Job): Origin {
  return job.owner as Origin;
}

/** The host never decodes a subtask's outcome: its job succeeds with the message. */
function messageOf(exit: TaskExit): Message {
  if (exit._tag === "Success") return exit.value as Message;
  const error = Cause.squash(exit.cause) as PoolError;
  return error?._tag === "StartFailed" || error?._tag === "TaskCancelled" || error?._tag === "ThreadCrashed"
    ? poolError(error._tag, error.message, error.cause)
    : poolError("ThreadCrashed", summary(error), error);
}

/** The subtasks that have left their threads, as jobs: whose they are, and which have yet to find a thread. */
export class Subtasks {
  /** By ticket. A child stays until it has stopped. */
  readonly #children = new Map<Job, Map<number, Job>>();
  /** Parents whose own run is over. */
  readonly #outlived = new Set<Job>();
  /** The workers that may have subtasks to spare, each with those of them that are here, oldest first. */
  readonly #sources = new Map<Worker, Array<Job>>();

  readonly #forkingSince = new WeakMap<Job, number>();

  get hasSources(): boolean {
    return this.#sources.size > 0;
  }

  sources(): Array<Worker> {
    return [...this.#sources.keys()];
  }

  addSource(worker: Worker): void {
    if (!this.#sources.has(worker)) this.#sources.set(worker, []);
  }

  removeSource(worker: Worker): void {
    this.#sources.delete(worker);
  }

  /** Makes a job of a subtask of `parent`, which `worker` has. */
  adopt(worker: Worker, parent: Job, { ticket, definition, flags, payload }: Subtask): Job {
    const submission = {
      ...parent.submission,
      options: NO_OPTIONS,
      call: "subtask",
      flags,
      bucket: undefined,
    } as const;
    const job = new Job(definition, payload, submission, new Origin(worker, ticket, parent));
    if (!this.#forkingSince.has(parent)) this.#forkingSince.set(parent, now());
    this.#children.set(parent, (this.#children.get(parent) ?? new Map()).set(ticket, job));
    return job;
  }

  /** Has a subtask wait for a thread. */
  offer(job: Job): void {
    const { worker } = originOf(job);
    this.addSource(worker);
    this.#sources.get(worker)!.push(job);
    job.moveTo(FORKED);
  }

  /** About how many of a worker's subtasks wait here. */
  countOf(worker: Worker): number {
    return this.#waitingOf(worker).length;
  }

  /** The newest, as in a thread, unless its parent has been forking for so long that it may be in a loop. */
  takeOwn(worker: Worker): Job | undefined {
    const waiting = this.#waitingOf(worker), parent = waiting.length > 0 ? originOf(waiting.at(-1)!).parent : undefined;
    if (parent === undefined || now() - (this.#forkingSince.get(parent) ?? Infinity) < SPELL_MILLIS) {
      return waiting.pop();
    }
    this.#forkingSince.delete(parent);
    return waiting.shift();
  }

  takeOldest(worker: Worker, accepts: (job: Job) => boolean): Job | undefined {
    const waiting = this.#waitingOf(worker);
    return waiting.length > 0 && accepts(waiting[0]) ? waiting.shift() : undefined;
  }

  hasChildren(job: Job): boolean {
    return this.#children.size > 0 && this.#children.has(job);
  }

  child(parent: Job, ticket: number): Job | undefined {
    return this.#children.get(parent)?.get(ticket);
  }

  /** Each comes before its own. Those below one that has been interrupted were interrupted with it, and are left out. */
  descendants(job: Job): Set<Job> {
    const found = new Set(this.#children.get(job)?.values());
    for (const parent of found) {
      if (!parent.isInterrupted) this.#children.get(parent)?.forEach((child) => found.add(child));
    }
    return found;
  }

  /** Notes that only its children keep a job from being done. */
  markOutlived(job: Job): void {
    this.#outlived.add(job);
  }

  /** Forgets a job that is done, if it is a subtask. Returns its parent, if that is now done too. */
  remove(job: Job): Job | undefined {
    if (!job.isSubtask) return undefined;
    const { parent, ticket } = originOf(job), siblings = this.#children.get(parent)!;
    siblings.delete(ticket);
    if (siblings.size > 0) return undefined;
    this.#children.delete(parent);
    return this.#outlived.delete(parent) ? parent : undefined;
  }

  /** A job that was cancelled stays in its list until it is at either end. */
  #waitingOf(worker: Worker): Array<Job> {
    const waiting = this.#sources.get(worker) ?? [];
    while (waiting.at(-1)?.isSettled) waiting.pop();
    if (waiting[0]?.isSettled) waiting.splice(0, waiting.findIndex((job) => !job.isSettled));
    return waiting;
  }
}
