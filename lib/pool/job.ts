import { DEPTH_SHIFT, Flag } from "../channel/protocol.ts";
import { keep, type Kept, recycle, restore } from "../codec/encode.ts";
import type { Attachments, Payload } from "../codec/payload.ts";
import type { SpanIds } from "../codec/trailer.ts";
import type { Definition } from "../definition.ts";
import type { NotCloneable } from "../errors.ts";
import { type PlainExit, Success, type TaskExit, toExit } from "../lifecycle/future.ts";
import { ReadTask, taskOf } from "../lifecycle/input.ts";
import type { Submission } from "../lifecycle/submission.ts";
import type { QueuedTask } from "../queue/work_queue.ts";
import type { Task } from "../task.ts";
import { Holder, type Place } from "./holder.ts";
import type { Limits } from "./limits.ts";
import type { RunRecord, Tally } from "./telemetry.ts";

/** For a smaller input, new memory costs less than keeping count of the old. */
const WORTH_REUSING_BYTES = 512;

/** The holder of the jobs that are in nobody's hands. */
export const NOBODY: Holder<Job> = new Holder("new");

/** An exit, or a function that gives the same one each time. That runs users' code, so no decision may call it. */
export type Ending = PlainExit | (() => TaskExit) & { readonly _tag?: undefined };

/** State that a thread keeps for one key. Its jobs have one bucket, and run one at a time. */
export interface Resident {
  /** Equal for equal keys. */
  readonly name: string;
  /** The error for the first job after the state was lost with this thread. With none, that job runs. */
  readonly lostWith: ((thread: string) => unknown) | undefined;
}

/** A submission, with what a thread is told of it. */
export interface JobSubmission extends Submission {
  /**
   * `single` obeys the rejection policy, and so does `stream`; `bulk` waits for room; `broadcast` is for one thread;
   * `subtask` was accepted with its root.
   */
  readonly call: "single" | "stream" | "bulk" | "broadcast" | "subtask";
  readonly flags: number;
  readonly span: SpanIds | undefined;
  /** The hash of its `affinity`, if it has one. */
  readonly bucket: number | undefined;
  /** For a job that uses state which its thread keeps. */
  readonly resident: Resident | undefined;
  /** Is told that the job has settled, before its owner is. `run` is absent if no thread had it. */
  readonly onSettled: ((job: Job, tally: Tally, run: RunRecord | undefined) => void) | undefined;
  /** Why the input cannot cross. The job fails when it is submitted, so that its owner hears of it as of any other. */
  readonly refusal?: NotCloneable;
}

/**
 * Whoever submitted a job. Unless noted, it is told after the pool's decision, so it may run any code.
 * That code may decide again, and so a later piece of news can overtake an earlier one.
 */
export interface Owner {
  /** The job has its exit. If it `mayBeRunning`, `released` follows. */
  settled(job: Job): void;
  /** During the decision: the job has succeeded, and is done. True if that is all, and `settled` need not follow. */
  succeeded?(): boolean;
  /** In place of `settled`: the pool did not take the job, and the error is the submitter's. */
  refused?(job: Job): void;
  /** The job is queued, or has a thread. */
  accepted?(job: Job): void;
  /** A job that settled early is no longer running. */
  released?(job: Job): void;
  /** True if other work waits for that. */
  readonly awaitsStop?: boolean;
  /** True while the job's handler waits for this owner, and so does not run. */
  readonly isPaused?: boolean;
  /** True if it cancels a job only along with all the others of its call, and never for another's success. */
  readonly cancelsTogether?: boolean;
  /** True if the job may fail with what its handler threw, since a `TaskThrew` would only be taken off again. */
  readonly unwraps?: boolean;
  /** During the decision: a result that is not small has come, of this many encoded bytes. */
  weighed?(bytes: number): void;
  /** During the decision: a streaming job gave an element. Returns what to do afterwards, if anything. */
  element?(encoded: Payload): (() => void) | undefined;
}

/** One submission of a task. A million of these may be queued, so every field counts. */
export class Job implements QueuedTask {
  readonly definition: Definition;
  readonly submission: JobSubmission;
  readonly owner: Owner;
  /** Where the queue and the window keep the job. These three are theirs alone. */
  position = 0;
  reversePosition = 0;
  sequence: number | undefined = undefined;
  /** The submitted task, kept only if a hook, a custom policy or a custom queue will ask for it. */
  readonly #task: Task | undefined;
  #input: Kept;
  /** A job that has both has settled, and may still be running. */
  #holder: Holder<Job> | undefined = NOBODY;
  #ending: Ending | undefined = undefined;
  /** `forced` is by a time limit. */
  #interruption: "none" | "asked" | "forced" = "none";
  #limits: Limits | undefined = undefined;
  #submittedAt: number | undefined = undefined;
  #order = 0;

  constructor(definition: Definition, input: Payload, submission: JobSubmission, owner: Owner, task?: Task) {
    this.definition = definition;
    this.submission = submission;
    this.owner = owner;
    this.#input = input;
    this.#task = task;
  }

  get state(): Place | "stopping" | "done" {
    return this.#holder === undefined ? "done" : this.#ending === undefined ? this.#holder.place : "stopping";
  }

  /** Absent once the job is done. */
  get holder(): Holder<Job> | undefined {
    return this.#holder;
  }

  get ending(): Ending | undefined {
    return this.#ending;
  }

  /** These two are not for use within a decision. */
  get plainExit(): PlainExit | undefined {
    const ending = this.#ending;
    return typeof ending === "function" ? ending() : ending;
  }

  get exit(): TaskExit | undefined {
    const exit = this.plainExit;
    return exit instanceof Success ? this.#ending = toExit(exit) : exit;
  }

  get isSubtask(): boolean {
    return this.submission.flags >> DEPTH_SHIFT > 0;
  }

  get isQueued(): boolean {
    return this.state === "queued";
  }

  get isSettled(): boolean {
    return this.#ending !== undefined;
  }

  get mayBeRunning(): boolean {
    return this.#holder !== undefined && this.#ending !== undefined;
  }

  get isInterrupted(): boolean {
    return this.#interruption !== "none";
  }

  /** True if its interruption is no reason to stop its thread by force, which would lose that thread's residents. */
  get isSpared(): boolean {
    return this.#interruption === "asked" && this.submission.resident !== undefined;
  }

  /** True until the job is given to a thread, or settles. */
  get isWaiting(): boolean {
    const { state } = this;
    return state === "queued" || state === "waiting" || state === "deciding" || state === "new";
  }

  get payload(): Payload {
    return typeof this.#input === "string" ? restore(this.#input) : this.#input;
  }

  get sharedInputs(): Attachments["shared"] {
    return typeof this.#input === "string" ? undefined : this.#input.attachments?.shared;
  }

  /** For an input that has callbacks. */
  get asSubmitter(): Attachments["asSubmitter"] {
    return typeof this.#input === "string" ? undefined : this.#input.attachments?.asSubmitter;
  }

  get task(): Task {
    return this.#task ?? taskOf(this.definition, this.payload);
  }

  get priority(): number {
    return this.submission.options.priority;
  }

  get order(): number {
    return this.#order;
  }

  get flags(): number {
    return this.submission.flags;
  }

  /** As for a `Mirrored`. A time limit ends one job alone, and a signal all that have it. */
  get fate(): unknown {
    const { call, flags, options } = this.submission;
    if (!this.owner.cancelsTogether || flags & Flag.Timed) return undefined;
    if (Math.min(options.deadline, options.queueTimeout) < Infinity) return undefined;
    return call === "bulk" ? this.submission : options.signal ?? NOBODY;
  }

  /** True for a job that is `new` and has never been submitted, unlike one that was held back. */
  get isFresh(): boolean {
    return this.#holder === NOBODY && !this.wasSubmitted;
  }

  get wasSubmitted(): boolean {
    return this.#submittedAt !== undefined;
  }

  get submittedAt(): number {
    return this.#submittedAt!;
  }

  get limits(): Limits | undefined {
    return this.#limits;
  }

  /** The task's name, for messages. */
  get label(): string {
    return JSON.stringify(this.definition.name);
  }

  /** The task with its input as it was when submitted. */
  copy(): ReadTask {
    return new ReadTask(this.definition, this.payload.fork());
  }

  /** For a job that may wait long: lets go of the memory around its input. */
  compact(): void {
    this.#input = keep(this.payload);
  }

  /** For a job whose handler has returned: its input's memory can serve another, unless that is small. */
  dropInput(): void {
    const input = this.#input;
    if (typeof input === "string" || input.length < WORTH_REUSING_BYTES || input.attachments !== undefined) return;
    this.#input = "";
    recycle(input);
  }

  submit(order: number, time: number): void {
    this.#order = order;
    this.#submittedAt = time;
  }

  limit(limits: Limits | undefined): void {
    limits?.join();
    this.#limits?.leave();
    this.#limits = limits;
  }

  /** For the holder that takes the job. One that has settled stays so. */
  moveTo(holder: Holder<Job>): void {
    if (this.#ending === undefined) this.#holder!.checkMove(holder);
    if (this.#holder !== undefined) this.#holder = holder;
  }

  /** Settles a job that is, or may be, running. Its limits hold until it is done. */
  settleEarly(ending: Ending, interruption: "none" | "asked" | "forced"): void {
    this.#ending = ending;
    if (interruption !== "none" && this.#interruption !== "forced") this.#interruption = interruption;
  }

  /** As an action, a job tells its owner that it has settled. That saves a closure for each. */
  act(): void {
    this.owner.settled(this);
  }

  /** Notes that the job has its exit, and is not running. */
  finish(ending: Ending): void {
    this.#ending = ending;
    this.#holder = undefined;
    this.#interruption = "none";
    if (this.#limits !== undefined) this.limit(undefined);
  }
}
