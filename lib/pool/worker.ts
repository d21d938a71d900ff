import type * as Effect from "effect/Effect";
import type * as Fiber from "effect/Fiber";
import type { Fault, Report } from "../channel/protocol.ts";
import type { StartFailed } from "../errors.ts";
import type { Thread } from "../thread/thread.ts";
import type { Holder, Job } from "./job.ts";
import type { Cancel } from "./timers.ts";
import { Wakeup } from "./wakeup.ts";

/**
 * Why a worker is leaving.
 *
 * - `retired`: its thread is parked, and is asked to end.
 * - `stalled`: its thread is stuck starting or loading, where a forced stop is the last resort.
 * - `condemned`: its thread is being stopped in the middle of a task.
 * - `dead`: its thread crashed, or never started.
 */
export type Farewell = "retired" | "stalled" | "condemned" | "dead";

/** What a worker asks of the pool's logic, which sits above it. */
export interface WorkerDuties {
  hear(worker: Worker, report: Report): void;
  interrupt(worker: Worker): void;
}

/** The pool's record of one thread. */
export class Worker implements Holder {
  readonly name: string;
  /** Unique among the pool's workers, and small: the window has room for only a few bits. */
  readonly id: number;
  readonly wakeup: Wakeup = new Wakeup();
  /** Jobs for this thread alone, which come before the queue: its first task, and broadcasts. */
  readonly pinned: Array<Job> = [];
  /** Hooks for its fiber to run, in order. */
  readonly hooks: Array<Effect.Effect<void>> = [];
  readonly #duties: WorkerDuties;

  /** `inHooks` is parked, and held back until its hooks have run. It has a job if the last is `beforeExecute`. */
  state: "starting" | "idle" | "inHooks" | "busy" | Farewell = "starting";
  /** Absent until its turn to start has come, and once it has gone. */
  thread: Thread | undefined;
  /** Its thread, once abandoned and for as long as it runs on. */
  stray: Thread | undefined;
  job: Job | undefined;
  wasReady = false;
  tasksRun = 0;
  /** True while it is in the ctl's worker count. */
  counted = true;
  /** What the thread said as it crashed. */
  crash: Fault | undefined;
  /** The hook that is running. */
  hook: Fiber.Fiber<unknown, unknown> | undefined;
  /** Set once a hook has outlasted its grace after `shutdownNow`. The rest then get none. */
  hooksAreOverdue = false;
  /** When its keep-alive ends, if it is idle and may expire. */
  expiresAt = Infinity;
  cancelKeepAlive: Cancel | undefined;
  /** Set while the current task is interrupted. */
  cancelGrace: Cancel | undefined;
  /** Set while the thread is starting or loading. */
  cancelStartLimit: Cancel | undefined;
  /** Told once that the thread is ready, or why it is not. */
  onStarted: ((failure?: StartFailed) => void) | undefined;

  constructor(name: string, id: number, duties: WorkerDuties) {
    this.name = name;
    this.id = id;
    this.#duties = duties;
  }

  /** The thread's name, for messages. */
  get label(): string {
    return JSON.stringify(this.name);
  }

  /** Its current job, then the pinned ones. */
  get jobs(): Array<Job> {
    return [this.job ?? [], this.pinned].flat();
  }

  get isLeaving(): boolean {
    const state = this.state;
    return state !== "busy" && state !== "idle" && state !== "inHooks" && state !== "starting";
  }

  get hasHooks(): boolean {
    return this.hook !== undefined || this.hooks.length > 0;
  }

  hear(report: Report): void {
    this.#duties.hear(this, report);
  }

  pin(job: Job, place: "first" | "last" = "last"): void {
    job.state = "assigned";
    job.holder = this;
    job.stopTimer();
    if (place === "first") this.pinned.unshift(job);
    else this.pinned.push(job);
  }

  withdraw(job: Job, interrupt: boolean): void {
    if (job.state === "assigned") {
      this.pinned.splice(this.pinned.indexOf(job), 1);
      job.holder = undefined;
    } else if (interrupt) this.#duties.interrupt(this);
  }

  grant(elements: number): void {
    this.thread!.grant(elements);
  }

  /** Cancels the limits on the current task, or on starting. */
  stopLimits(): void {
    this.cancelGrace?.();
    this.cancelStartLimit?.();
    this.cancelGrace = this.cancelStartLimit = undefined;
  }
}
