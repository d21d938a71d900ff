import type * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type { Fault, Report } from "../channel/protocol.ts";
import type { SharedInput } from "../codec/shared_input.ts";
import type { Address } from "../definition.ts";
import type { StartFailed } from "../errors.ts";
import type { Actions } from "../lifecycle/actions.ts";
import { Alarms } from "../platform/alarms.ts";
import type { ClockTimers } from "../platform/clock_timers.ts";
import { Wakeup } from "../platform/fibers.ts";
import { graceTimer, realTimer } from "../platform/timers.ts";
import type { Thread } from "../thread/thread.ts";
import { Hooks } from "./hooks.ts";
import type { Job } from "./job.ts";
import type { Settings } from "./settings.ts";

/** How often a thread is looked at that has yet to take up its job, or whose interrupted job runs on. */
const CHECK_MILLIS = 100;

/**
 * Why a worker is leaving.
 *
 * - `retired`: its thread is parked, and is asked to end.
 * - `stalled`: its thread is stuck starting or loading, where a forced stop is the last resort.
 * - `condemned`: its thread is to be stopped by force.
 * - `dead`: its thread crashed, or never started.
 */
export type Leaving = "retired" | "stalled" | "condemned" | "dead";

/**
 * - `inHooks`: parked, and held back until its hooks have run. It has a job if the last is `beforeExecute`.
 * - `unresponsive`: its thread did not take up a job, which has been taken back.
 */
export type WorkerState = "starting" | "idle" | "inHooks" | "busy" | "unresponsive" | Leaving;

/** A time that has come for a worker. All but the first two are about its current job, or its starting. */
export type Alarm = "keepAlive" | "pickUp" | "timeout" | "startTimeout" | "interruptGrace" | "cleanupGrace";

/** What all of a pool's workers are made with. */
export interface WorkerSetup {
  readonly settings: Settings;
  readonly context: Context.Context<never>;
  readonly timers: ClockTimers;
  readonly actions: Actions;
}

/** The pool's record of one thread. Its timers only wake its fiber, which asks for the alarms that have rung. */
export class Worker {
  readonly name: string;
  /** Unique among the pool's workers, and small: the window has room for only a few bits. */
  readonly id: number;
  readonly wakeup: Wakeup = new Wakeup();
  readonly hooks: Hooks;
  readonly #setup: WorkerSetup;
  readonly #alarms = new Alarms<Alarm>(this.wakeup);
  readonly #jobAlarms = new Alarms<Alarm>(this.wakeup);
  readonly #started = Deferred.makeUnsafe<void, StartFailed>();
  /** Jobs for this thread alone, which come before the queue: its first task, and broadcasts. */
  readonly #pinned: Array<Job> = [];
  #state: WorkerState = "starting";
  /** Absent until its turn to start has come, and once it has gone. */
  #thread: Thread | undefined;
  #job: Job | undefined;
  #wasReady = false;
  #tasksRun = 0;
  /** What the thread said as it crashed. */
  #crash: Fault | undefined;
  /** `wanted` once a task has been turned away since. */
  #interruption: "none" | "sent" | "wanted" = "none";
  /** The run that the last `pickUp` alarm found, and whether it was still pending. */
  #checked = { run: NaN, wasPending: false };
  #idleUntil = Infinity;

  constructor(name: string, id: number, setup: WorkerSetup) {
    this.name = name;
    this.id = id;
    this.#setup = setup;
    this.hooks = new Hooks(setup.context, this.wakeup);
  }

  get state(): WorkerState {
    return this.#state;
  }

  get isLeaving(): boolean {
    const state = this.#state;
    return state === "retired" || state === "stalled" || state === "condemned" || state === "dead";
  }

  /** The thread's name, for messages. */
  get label(): string {
    return JSON.stringify(this.name);
  }

  get job(): Job | undefined {
    return this.#job;
  }

  get pinned(): ReadonlyArray<Job> {
    return this.#pinned;
  }

  get wasReady(): boolean {
    return this.#wasReady;
  }

  get isSpawned(): boolean {
    return this.#thread !== undefined;
  }

  get tasksRun(): number {
    return this.#tasksRun;
  }

  /** True if the current job's handler was called. */
  get hasBegun(): boolean {
    return this.#thread!.begun;
  }

  /** Set if the thread has ended or crashed, with what is known of why. */
  get death(): Partial<Fault> | undefined {
    return this.#crash ?? this.#thread?.ended;
  }

  /** Completes when the thread is ready, or is no longer wanted. */
  get started(): Effect.Effect<void, StartFailed> {
    return Deferred.await(this.#started);
  }

  // Starting and leaving

  attach(thread: Thread): void {
    this.#thread = thread;
    this.#startGrace("startTimeout");
  }

  introduce(address: Address): void {
    if (!this.isLeaving) this.#thread?.introduce(address);
  }

  markReady(): void {
    this.#wasReady = true;
    this.#jobAlarms.clearAll();
    this.endStart();
  }

  /** Tells those who wait for the thread to start. Only the first call counts. */
  endStart(failure?: StartFailed): void {
    this.#setup.actions.later(() => Deferred.doneUnsafe(this.#started, failure ? Effect.fail(failure) : Effect.void));
  }

  markCrashed(fault: Fault): void {
    this.#crash = fault;
  }

  leave(why: Leaving): void {
    this.#state = why;
    this.#alarms.clearAll();
    this.#jobAlarms.clearAll();
    this.wake();
  }

  detach(): void {
    this.#thread = undefined;
  }

  /** Has the worker's fiber run a round, once the current decision is complete. */
  wake(): void {
    this.#setup.actions.later(this.wakeup.signal);
  }

  // Idling

  /** Makes the worker idle, and starts its keep-alive from zero. */
  idle(keepAlive: number): void {
    const idleUntil = keepAlive === Infinity ? Infinity : this.#setup.timers.now() + keepAlive;
    // A timer from an earlier idle spell serves again, so that a busy thread does not set one per task.
    if (idleUntil < this.#idleUntil || (idleUntil < Infinity && !this.#alarms.has("keepAlive"))) {
      this.#alarms.set("keepAlive", (ring) => this.#setup.timers.after(keepAlive, ring, false));
    }
    this.#idleUntil = idleUntil;
    this.#state = "idle";
    this.watch(0);
  }

  /** For the `keepAlive` alarm: true if the worker has idled for all of that time. */
  checkKeepAlive(): boolean {
    if (this.#state !== "idle" || this.#idleUntil === Infinity) return false;
    const left = this.#idleUntil - this.#setup.timers.now();
    if (left <= 0.001) return true;
    this.#alarms.set("keepAlive", (ring) => this.#setup.timers.after(left, ring, false));
    return false;
  }

  // Jobs

  pin(job: Job): void {
    job.moveTo("pinned");
    this.#pinned.push(job);
  }

  unpin(job: Job): void {
    this.#pinned.splice(this.#pinned.indexOf(job), 1);
  }

  /** Takes the current job back from a thread that never began it, and pins it ahead of the others. */
  pinAgain(): void {
    const job = this.dropJob();
    job.moveTo("pinned");
    this.#pinned.unshift(job);
  }

  /** Records that a job is with the thread. */
  take(job: Job): void {
    this.#state = "busy";
    this.#job = job;
    job.moveTo("running");
  }

  /** Sends the current job to a parked thread. Unless recalled, that goes on from `cursor` in the window. */
  handOff(cursor: number, recall: boolean): void {
    this.#state = "busy";
    this.#thread!.handOff(this.#job!, cursor, recall || this.#pinned.length > 0);
  }

  countTask(): void {
    this.#tasksRun++;
  }

  /** Lets go of the current job, and of its limits. */
  dropJob(): Job {
    const job = this.#job!;
    this.#job = undefined;
    this.#interruption = "none";
    this.#jobAlarms.clearAll();
    return job;
  }

  addHook(hook: Effect.Effect<void>): void {
    if (this.hooks.add(hook)) this.wake();
  }

  awaitHooks(): void {
    this.#state = "inHooks";
  }

  markLoading(): void {
    this.#jobAlarms.clear("timeout");
    this.#startGrace("startTimeout");
  }

  /** Starts the limit on the job's running, from zero. */
  markStarted(): void {
    const { timeout } = this.#job!.submission.options;
    this.#jobAlarms.clear("startTimeout");
    if (timeout < Infinity) this.#jobAlarms.set("timeout", (ring) => this.#setup.timers.after(timeout, ring));
  }

  // The thread

  nextReport(): Report | undefined {
    return this.#thread?.nextReport();
  }

  /** Asks for the thread's next reports. It has about `ahead` tasks to claim after the current one. */
  watch(ahead: number): void {
    const thread = this.#thread, state = this.#state;
    // The timers of a thread that is leaving keep the process alive, if anything should.
    thread?.watch(state === "busy" ? 1 + ahead : state === "idle" || this.isLeaving ? 0 : 1);
    this.watchPickUp();
  }

  /** Makes sure that a job that the thread has yet to take up is looked at. */
  watchPickUp(): void {
    if (this.#state !== "busy" || this.#alarms.has("pickUp")) return;
    if (this.#checked.wasPending || this.#checked.run !== this.#thread!.run) {
      this.#alarms.set("pickUp", (ring) => realTimer(CHECK_MILLIS, ring, false));
    }
  }

  awaitBriefly(): boolean {
    return this.#state === "busy" && this.#thread!.awaitBriefly();
  }

  /** Makes the thread park after its current task. */
  recall(): void {
    this.#thread?.recall();
  }

  grant(elements: number): void {
    this.#thread!.grant(elements);
  }

  /** Sends the thread the current job's shared inputs. */
  supply(): void {
    this.#thread!.supply(this.#job!);
  }

  forget(input: SharedInput): void {
    this.#thread?.forget(input);
  }

  // Getting the thread back

  get hasAlarm(): boolean {
    return this.#jobAlarms.haveRung || this.#alarms.haveRung;
  }

  nextAlarm(): Alarm | undefined {
    return this.#jobAlarms.take() ?? this.#alarms.take();
  }

  /** Interrupts the current job, or it and all that the thread claims. True if its handler will never be called. */
  interrupt(which: "current" | "all" = "current"): boolean {
    if (this.#state === "inHooks") {
      const hook = this.#job && this.hooks.last;
      this.#setup.actions.later(() => hook?.interruptUnsafe());
      return true;
    }
    if (this.#state !== "busy") return false;
    if (this.#interruption === "none") {
      this.#interruption = "sent";
      this.#startGrace("interruptGrace");
    }
    return this.#thread!.interrupt(which);
  }

  /** Notes that a task was turned away, which an interrupted job may have kept from this thread. */
  markWanted(): void {
    if (this.#interruption === "sent") this.#interruption = "wanted";
  }

  /**
   * For the `pickUp` alarm: true if the thread has left its job alone since the last one, as it does when an earlier
   * task left a loop behind. It can then no longer begin that job, and has `interruptGrace` to come round.
   */
  checkPickUp(): boolean {
    if (this.#state !== "busy") return false;
    const { run, phase } = this.#thread!, before = this.#checked;
    this.#checked = { run, wasPending: phase === "pending" };
    return phase === "pending" && before.run === run && this.#thread!.revoke();
  }

  markUnresponsive(): void {
    this.#state = "unresponsive";
    this.#startGrace("interruptGrace");
  }

  markResponsive(): void {
    this.#jobAlarms.clearAll();
  }

  /** For the `startTimeout` alarm of a job. False if the loading has just ended. */
  condemnLoading(): boolean {
    return this.#thread!.condemn("loading");
  }

  /**
   * For the alarm of a grace: how the worker must leave, if its thread is now condemned. `demand` says whether a
   * task or a shutdown waits for the thread.
   */
  checkGrace(grace: "interruptGrace" | "cleanupGrace", demand: "none" | "task" | "shutdown"): Leaving | undefined {
    const thread = this.#thread!;
    if (this.#state === "unresponsive") return thread.condemn("revoked") ? "condemned" : undefined;
    if (this.#jobAlarms.has("startTimeout")) {
      // Loading has its own limit, and other tasks will need the module. Only a shutdown cuts it short.
      if (demand === "shutdown" && thread.condemn("loading")) return "stalled";
      return void this.#startGrace(grace);
    }
    if (grace === "interruptGrace" && thread.answered) {
      if (!this.#jobAlarms.has("cleanupGrace")) this.#startGrace("cleanupGrace");
      if (thread.listens) return undefined;
      // A handler that cannot know of its interruption is not cleaning up. It runs on while that harms nobody.
      const isWanted = demand !== "none" || this.#interruption === "wanted" || this.#pinned.length > 0 ||
        this.#job!.owner.awaitsStop;
      if (!isWanted) return void this.#startGrace(grace, CHECK_MILLIS);
    }
    // If the thread wins, its report is on the way.
    return thread.condemn("running") ? "condemned" : void this.#startGrace(grace, CHECK_MILLIS);
  }

  #startGrace(
    grace: "startTimeout" | "interruptGrace" | "cleanupGrace",
    millis: number = this.#setup.settings[grace],
  ): void {
    this.#jobAlarms.set(grace, (ring) => graceTimer(millis, ring));
  }
}
