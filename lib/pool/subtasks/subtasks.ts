import * as Cause from "effect/Cause";
import type { Message, Subtask } from "../../channel/protocol.ts";
import type { PoolError } from "../../errors.ts";
import type { TaskExit } from "../../lifecycle/future.ts";
import { NO_OPTIONS } from "../../lifecycle/submission.ts";
import { now } from "../../platform/time/clock.ts";
import { Fifo } from "../../queue/fifo.ts";
import { poolError, summary } from "../../runner/outcome.ts";
import { SPELL_MILLIS } from "../../runner/subtasks.ts";
import { Holder } from "../holder.ts";
import { Job, type Owner } from "../job.ts";
import type { Worker } from "../worker.ts";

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
  readonly #sources = new Map<Worker, Fifo<Job>>();
  readonly #holder = new Holder<Job>("forked", (job) => this.#sources.get(originOf(job).worker)?.remove(job));
  readonly #forkingSince = new WeakMap<Job, number>();

  get hasSources(): boolean {
    return this.#sources.size > 0;
  }

  sources(): Array<Worker> {
    return [...this.#sources.keys()];
  }

  addSource(worker: Worker): void {
    if (!this.#sources.has(worker)) this.#sources.set(worker, new Fifo(Infinity));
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
      resident: undefined,
      onSettled: undefined,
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
    this.#sources.get(worker)!.offer(job);
    job.moveTo(this.#holder);
  }

  /** How many of a worker's subtasks wait here. */
  countOf(worker: Worker): number {
    return this.#sources.get(worker)?.size ?? 0;
  }

  /** The newest, as in a thread, unless its parent has been forking for so long that it may be in a loop. */
  takeOwn(worker: Worker): Job | undefined {
    const waiting = this.#sources.get(worker), newest = waiting?.peekLast();
    if (newest === undefined) return undefined;
    const { parent } = originOf(newest), mayLoop = now() - (this.#forkingSince.get(parent) ?? Infinity) >= SPELL_MILLIS;
    if (mayLoop && this.#forkingSince.delete(parent)) return waiting!.poll();
    waiting!.remove(newest);
    return newest;
  }

  takeOldest(worker: Worker, accepts: (job: Job) => boolean): Job | undefined {
    const waiting = this.#sources.get(worker);
    return waiting?.size && accepts(waiting.peek()!) ? waiting.poll() : undefined;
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
}
