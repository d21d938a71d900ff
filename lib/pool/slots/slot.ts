import type { ThreadSlot } from "../../channel/protocol.ts";
import { Alarms } from "../../platform/time/alarms.ts";
import type { ClockTimers } from "../../platform/time/clock_timers.ts";
import { graceTimer } from "../../platform/time/timers.ts";
import type { ThreadKind } from "../../thread/thread.ts";
import type { Holder } from "../holder.ts";
import type { Job } from "../job.ts";
import type { Settings } from "../settings.ts";

/** How often a slot is looked at that has yet to take up its job, or whose interrupted job runs on. */
export const CHECK_MILLIS = 100;

export type Grace = "interruptGrace" | "cleanupGrace";

/** A time that has come for a slot's job. */
export type SlotAlarm = "timeout" | "startTimeout" | "silence" | Grace;

/** What waits for a thread. */
export type Demand = "none" | "task" | "shutdown";

/** The phase of a run that is holding its thread up. */
export type StuckPhase = Parameters<ThreadSlot["condemn"]>[0];

/** What all of a pool's slots are made with. */
export interface SlotSetup {
  readonly settings: Settings;
  readonly timers: ClockTimers;
  readonly threads: Pick<ThreadKind, "isParallel">;
}

/** The pool's record of one of a thread's slots: the job that it holds, and the time that this has left. */
export class Slot {
  readonly #holder: Holder<Job>;
  readonly #end: ThreadSlot;
  readonly #setup: SlotSetup;
  readonly #alarms: Alarms<SlotAlarm>;
  #job: Job | undefined;
  /** True while the slot has anything but its job to forget when the run ends, as few do. */
  #isTimed = false;
  #isInterrupted = false;
  #isOverdue = false;
  #isRevoked = false;
  #loading: "no" | "yes" | "tooLong" = "no";
  /** The soonest that the job's `timeout` can pass, and when its alarm rings. An earlier job's alarm serves again. */
  #timesOutAt = Infinity;
  #timeoutRingsAt = Infinity;

  /** `onAlarm` is called when an alarm rings. */
  constructor(holder: Holder<Job>, end: ThreadSlot, setup: SlotSetup, onAlarm: () => void) {
    this.#holder = holder;
    this.#end = end;
    this.#setup = setup;
    this.#alarms = new Alarms({ signal: onAlarm });
  }

  get job(): Job | undefined {
    return this.#job;
  }

  /** The id of the run, and whether the thread has yet to take it up. */
  get progress(): { readonly run: number; readonly isPending: boolean } {
    return { run: this.#end.run, isPending: this.#end.phase === "pending" };
  }

  get run(): number {
    return this.#end.run;
  }

  /** True if the job's handler was called. Only reliable while the thread is not running. */
  get hasBegun(): boolean {
    return this.#end.begun;
  }

  /** True while the thread's whole process has not answered a `revoke`, as when it is suspended. */
  get isSilent(): boolean {
    return this.#end.isSilent === true;
  }

  get isInterrupted(): boolean {
    return this.#isInterrupted;
  }

  /** True if the job has had its grace, and runs on only because that harms nobody. */
  get isOverdue(): boolean {
    return this.#isOverdue;
  }

  /** True from a `revoke` until the thread has come round. */
  get isRevoked(): boolean {
    return this.#isRevoked;
  }

  /** True while there is nothing to do when the job ends but settle it: no alarm to clear, and no hold on it. */
  get isRoutine(): boolean {
    const job = this.#job;
    if (this.#isTimed || job === undefined || job.isSettled) return false;
    const { call } = job.submission;
    return call === "bulk" || call === "single";
  }

  /** For a job that the thread has claimed. */
  take(job: Job): void {
    this.reserve(job);
    this.#startTimeout();
  }

  /** For a job that is yet to be handed off. Until then, what the thread says of its run is about the last job. */
  reserve(job: Job): void {
    this.#job = job;
    this.#timesOutAt = Infinity;
    job.moveTo(this.#holder);
  }

  handOff(cursor: number, claims: number): void {
    this.#end.handOff(this.#job!, cursor, claims);
    this.#startTimeout();
  }

  /** Lets go of the job, and of its limits. */
  drop(): Job {
    const job = this.#job!;
    this.#job = undefined;
    if (this.#isTimed) this.clearAlarms();
    return job;
  }

  clearAlarms(): void {
    this.#alarms.clearAll();
    this.#isTimed = this.#isInterrupted = this.#isOverdue = false;
    this.#loading = "no";
    this.#timeoutRingsAt = Infinity;
  }

  takeAlarm(): SlotAlarm | undefined {
    return this.#alarms.take();
  }

  markLoading(): void {
    this.#loading = "yes";
    this.#timesOutAt = Infinity;
    this.#startGrace("startTimeout");
  }

  /** For the `startTimeout` alarm. False if the loading has just ended. */
  markLoadingTooLong(): boolean {
    if (this.#end.phase === "loading") this.#loading = "tooLong";
    return this.#loading === "tooLong";
  }

  markStarted(): void {
    this.#loading = "no";
    this.#alarms.clear("startTimeout");
    this.#startTimeout();
  }

  /** For the `timeout` alarm: true if the job has run for all of that time. Otherwise the alarm rings again if need be. */
  checkTimeout(): boolean {
    this.#timeoutRingsAt = Infinity;
    if (this.#job === undefined || this.#timesOutAt === Infinity) return false;
    const { timers } = this.#setup,
      { timeout } = this.#job.submission.options,
      time = timers.now(),
      { millisRun } = this.#end;
    // The thread may have been slow to call the handler.
    const leftInThread = millisRun === undefined ? timeout : timers.isReal ? timeout - millisRun : 0;
    const left = Math.max(this.#timesOutAt - time, leftInThread);
    if (left <= 0.001 && millisRun !== undefined) return true;
    this.#expectTimeout(time, left);
    return false;
  }

  grant(elements: number): void {
    this.#end.grant(elements);
  }

  /** Sends the thread the job's shared inputs. */
  supply(): void {
    this.#end.supply(this.#job!);
  }

  /** Interrupts the job, or it and all that the slot claims. True if its handler will never be called. */
  interrupt(which: "current" | "all"): boolean {
    if (!this.#isInterrupted) this.#startGrace("interruptGrace");
    this.#isInterrupted = true;
    return this.#end.interrupt(which);
  }

  /** For a thread that is being given up on, and may run on: true if it will never call the job's handler. */
  preventBeginning(): boolean {
    return this.#end.interrupt("all");
  }

  /** Takes the run back, unless the thread has taken it up. The job must then be dropped. */
  revoke(): boolean {
    this.#isRevoked = this.#end.revoke();
    if (this.isSilent && !this.#alarms.has("silence")) {
      // A child that is only short of CPU should be spared, for as long as the job's limits allow.
      const { interruptGrace, cleanupGrace } = this.#setup.settings,
        { timeout, queueTimeout } = this.#job!.submission.options;
      this.#setAlarm("silence", Math.max(interruptGrace, Math.min(timeout, queueTimeout, cleanupGrace)));
    }
    return this.#isRevoked;
  }

  /** Gives the thread `interruptGrace` to come round from a revoked run. */
  awaitComingRound(): void {
    if (!this.#alarms.has("interruptGrace")) this.#startGrace("interruptGrace");
  }

  markComeRound(): void {
    this.#isRevoked = false;
    this.clearAlarms();
  }

  /** For the alarm of a grace: where the run is stuck, if its thread should be stopped. The alarm will ring again. */
  checkGrace(grace: Grace, demand: Demand): StuckPhase | undefined {
    const end = this.#end;
    // Loading has its own limit, and other tasks will need the module. Only a shutdown cuts it short.
    if (this.#loading === "yes" && demand !== "shutdown") return void this.#startGrace(grace);
    if (grace === "cleanupGrace") this.#alarms.clear("interruptGrace");
    else if (this.#loading === "no" && !this.#isRevoked && end.answered) {
      if (!this.#alarms.has("cleanupGrace")) this.#startGrace("cleanupGrace");
      this.#isOverdue = !end.listens;
      if (end.listens) return undefined;
      // A handler that cannot know of its interruption is not cleaning up. It runs on while that harms nobody.
      if (demand === "none" && !this.#job!.owner.awaitsStop) return void this.#startGrace(grace, CHECK_MILLIS);
    }
    this.#startGrace(grace, CHECK_MILLIS);
    return this.#isRevoked ? "revoked" : this.#loading === "no" ? "running" : "loading";
  }

  /** Wins the right to stop the thread. If the thread wins instead, its report is on the way. */
  condemn(phase: StuckPhase): boolean {
    return this.#end.condemn(phase);
  }

  /** Starts the limit on the job's running, from zero. */
  #startTimeout(): void {
    const { timeout } = this.#job!.submission.options;
    if (timeout === Infinity) this.#timesOutAt = Infinity;
    else this.#expectTimeout(this.#setup.timers.recently(), timeout);
  }

  #expectTimeout(time: number, left: number): void {
    if ((this.#timesOutAt = time + left) < this.#timeoutRingsAt) this.#setTimeoutAlarm(left);
  }

  #setTimeoutAlarm(left: number): void {
    // A real thread holds the process while it has a job. For any other the alarm does, and so must go with its job.
    const { timers, threads: { isParallel } } = this.#setup;
    this.#isTimed ||= !isParallel;
    this.#timeoutRingsAt = timers.now() + left;
    this.#alarms.set("timeout", (ring) => timers.after(left, ring, !isParallel));
  }

  #startGrace(grace: "startTimeout" | Grace, millis: number = this.#setup.settings[grace]): void {
    this.#setAlarm(grace, millis);
  }

  #setAlarm(alarm: SlotAlarm, millis: number): void {
    this.#isTimed = true;
    this.#alarms.set(alarm, (ring) => graceTimer(millis, ring));
  }
}
