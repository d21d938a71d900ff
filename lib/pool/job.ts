import type * as Exit from "effect/Exit";
import { decode } from "../channel/codec/decode.ts";
import { encode } from "../channel/codec/encode.ts";
import type { Payload, Uncloneable } from "../channel/codec/payload.ts";
import { Call, type Definition } from "../definition.ts";
import { NotCloneable } from "../errors.ts";
import type { QueuedTask } from "../queue/work_queue.ts";
import { type Task, transfer } from "../task.ts";
import type { Terms } from "./terms.ts";
import type { Cancel } from "./timers.ts";

/** How a job ended. */
export type JobExit = Exit.Exit<unknown, unknown>;

/**
 * Where a job is, or was when it settled.
 *
 * - `new`: not accepted. `deciding`: a custom rejection policy is running. `waiting`: for room.
 * - `queued`: in the queue, and perhaps mirrored in the window.
 * - `overtaken`: claimed by a thread just as it was cancelled, and to be interrupted once the claim is reported.
 * - `assigned`: reserved for one thread, which is starting or busy.
 * - `running`: with a thread. `onCaller`: running on the host.
 */
export type JobState = "new" | "deciding" | "waiting" | "queued" | "overtaken" | "assigned" | "running" | "onCaller";

/** Whoever submitted a job. It is told after the pool's decision, so it may run any code. */
export interface Owner {
  /** The job has its exit. An interrupted one may still be running: see `isBusy`. */
  settled(job: Job): void;
  /** The job is queued, or has a thread. */
  accepted?(job: Job): void;
  /** The job has settled and is certainly not running. */
  freed?(job: Job): void;
  /** A result of this many encoded bytes has come. This one is called during the decision. */
  weighed?(bytes: number): void;
  /** A streaming job gave an element. So is this one. */
  element?(value: unknown): void;
}

/** What has a job in hand: its worker, its place among the waiters, its policy's fiber or its run on the host. */
export interface Holder {
  /** Lets go of a job that is settling early. One that is running is let go only when it ends. */
  withdraw(job: Job, interrupt: boolean): void;
  /** Lets a streaming job send more elements. */
  grant?(elements: number): void;
}

/** A task's input, read once. */
export function copyInput(task: Pick<Task, "name" | "input">, terms: Terms): Payload | NotCloneable {
  const { classes } = Call.definitionOf(task).set;
  try {
    return encode(task.input, classes, terms.span);
  } catch (refusal) {
    return inputRefused(task.name, refusal as Uncloneable);
  }
}

/** Takes what the submitter marked with `transfer` away from them. Returns the error, if that fails. */
export function ownInput(name: string, input: Payload): NotCloneable | undefined {
  try {
    input.own();
  } catch (refusal) {
    return inputRefused(name, refusal as Uncloneable);
  }
}

/** The error for an input that cannot cross. */
export function inputRefused(name: string, refusal: Uncloneable): NotCloneable {
  const message = `Cannot submit task ${JSON.stringify(name)} as ${refusal.describe("input")}`;
  return new NotCloneable({ message, cause: refusal.cause });
}

/** A task with the input that a payload holds, which leaves the payload whole. */
export function taskOf(definition: Definition, payload: Payload): Task {
  const copy = payload.fork(), input = decode(copy, definition.set.classes);
  if (copy.attachments?.marked.length) transfer(input as object, copy.attachments.marked);
  return new Call(definition, input) as unknown as Task;
}

/** One submission of a task. A million of these may be queued, so every field counts. */
export class Job implements QueuedTask {
  readonly definition: Definition;
  readonly payload: Payload;
  readonly terms: Terms;
  readonly owner: Owner;
  state: JobState = "new";
  exit: JobExit | undefined = undefined;
  holder: Holder | undefined = undefined;
  /** Cancels the queue's time limit, or the run's. */
  cancelTimer: Cancel | undefined = undefined;
  /** The submitted task, kept only if a hook, a custom policy or a custom queue will ask for it. */
  original: Task | undefined = undefined;
  /** When it was submitted, by `performance.now()`. */
  since = NaN;
  order = 0;
  position = 0;
  reversePosition = 0;
  sequence: number | undefined = undefined;

  constructor(definition: Definition, payload: Payload, terms: Terms, owner: Owner) {
    this.definition = definition;
    this.payload = payload;
    this.terms = terms;
    this.owner = owner;
  }

  get task(): Task {
    return this.original ?? this.asSubmitted();
  }

  get priority(): number {
    return this.terms.priority;
  }

  get flags(): number {
    return this.terms.flags;
  }

  /** The task's name, for messages. */
  get label(): string {
    return JSON.stringify(this.definition.name);
  }

  /** True once the job has left the waiting behind. */
  get hasStarted(): boolean {
    return this.state === "assigned" || this.state === "running" || this.state === "onCaller";
  }

  /** True if a job that has settled may still be running. */
  get isBusy(): boolean {
    return this.holder !== undefined || this.sequence !== undefined;
  }

  /** The task with its input as it was when submitted. */
  asSubmitted(): Task {
    return taskOf(this.definition, this.payload);
  }

  stopTimer(): void {
    this.cancelTimer?.();
    this.cancelTimer = undefined;
  }

  /** A settled job is its own action, which saves a closure per task. */
  act(): void {
    this.owner.settled(this);
  }
}
