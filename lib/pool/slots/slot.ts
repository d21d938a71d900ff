import { Flag, type ThreadSlot } from "../../channel/protocol.ts";
import { Alarms, type OnRing } from "../../platform/time/alarms.ts";
import { recently } from "../../platform/time/clock.ts";
import type { ClockTimers } from "../../platform/time/clock_timers.ts";
import { Timeout } from "../../platform/time/timeout.ts";
import { graceTimer } from "../../platform/time/timers.ts";
import { Holder } from "../holder.ts";
import type { Job } from "../job.ts";
import type { Settings } from "../settings.ts";
import type { RunRecord } from "../telemetry.ts";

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
  readonly threads: { readonly isParallel: boolean };
}

/** A slot's worker. */
interface Home {
  readonly name: string;
  interrupt(slot: Slot): boolean;
  watch(ahead: number): void;
}

/** The pool's record of one of a thread's slots: the job that it holds, and the time that this has left. */
export class Slot extends Holder<Job> {
  readonly worker: Home;
  /** The thread's side, where the job's run is. */
  readonly end: ThreadSlot;
  readonly #index: number;
  readonly #settings: Settings;
  readonly #alarms: Alarms<SlotAlarm>;
  readonly #timeout: Timeout;
  /** A real thread holds the process while it has a job. For any other the timer does, and so must go with its job. */
  readonly #timerHolds: boolean;
  #job: Job | undefined;
  /** About when the thread had the job, by the host's clock. */
  #since = NaN;
  /** True while the slot has anything but its job to forget when the run ends, as few do. */
  #isTimed = false;
  #isInterrupted = false;
  #isOverdue = false;
  #isRevoked = false;
  #loading: "no" | "yes" | "tooLong" = "no";

  constructor(
    worker: Home,
    index: number,
    end: ThreadSlot,
    { settings, timers, threads }: SlotSetup,
    onRing: OnRing<SlotAlarm>,
  ) {
    super("running");
    this.worker = worker;
    this.#index = index;
    this.end = end;
    this.#settings = settings;
    this.#alarms = new Alarms(onRing);
    this.#timerHolds = !threads.isParallel;
    const ring = (): void => onRing("timeout", () => this.#timeout.hasPassed(end.millisRun));
    this.#timeout = new Timeout(timers, ring, this.#timerHolds);
  }

  get job(): Job | undefined {
    return this.#job;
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

  /** The run of its job, or of the one that it has just let go of, as it stands at `time`. */
  runOf(job: Job, time: number, began: number = Math.max(this.#since || time, job.submittedAt)): RunRecord {
    const times = {
      began,
      waitedMillis: Math.max(0, began - job.submittedAt),
      runningMillis: Math.max(0, time - began),
    };
    return { name: job.definition.name, thread: this.worker.name, slot: this.#index, ...times };
  }

  /** For a job that the thread has claimed at that time. */
  take(job: Job, time: number): void {
    this.reserve(job);
    this.#since = time;
    this.#startTimeout();
  }

  /** For a job that is yet to be handed off. Until then, what the thread says of its run is about the last job. */
  reserve(job: Job): void {
    this.#job = job;
    this.#since = NaN;
    job.moveTo(this);
  }

  handOff(cursor: number, claims: number): void {
    this.end.handOff(this.#job!, cursor, claims);
    this.#since = recently(); // If the clock has not been read for long, the job has only just been submitted.
    this.#startTimeout();
  }

  /** Lets go of the job, and of its limits. */
  drop(): Job {
    const job = this.#job!;
    this.#job = undefined;
    if (job.flags & Flag.Timed) this.#timeout.start(Infinity);
    if (this.#isTimed || this.#timerHolds) this.clearAlarms();
    return job;
  }

  clearAlarms(): void {
    this.#alarms.clearAll();
    this.#isTimed = this.#isInterrupted = this.#isOverdue = false;
    this.#loading = "no";
    this.#timeout.clear();
  }

  markLoading(): void {
    this.#loading = "yes";
    this.#timeout.start(Infinity);
    this.#startGrace("startTimeout", this.#settings.startTimeout);
  }

  /** For the `startTimeout` alarm. False if the loading has just ended. */
  markLoadingTooLong(): boolean {
    if (this.end.phase === "loading") this.#loading = "tooLong";
    return this.#loading === "tooLong";
  }

  get hasLoadedTooLong(): boolean {
    return this.#loading === "tooLong";
  }

  markLoaded(): void {
    if (this.#loading === "no") return;
    this.#loading = "no";
    this.#alarms.clear("startTimeout");
    this.#startTimeout();
  }

  /** A job whose subtasks outlive its run has left its slot. */
  override disown(job: Job, interrupt: boolean): boolean {
    return interrupt && this.#job === job && this.worker.interrupt(this);
  }

  override grant(job: Job, elements: number): void {
    if (this.#job !== job) return;
    this.end.grant(elements);
    this.worker.watch(0);
  }

  /** Interrupts the job, or it and all that the slot claims. True if its handler will never be called. */
  interrupt(which: "current" | "all"): boolean {
    if (!this.#isInterrupted) this.#startGrace("interruptGrace");
    this.#isInterrupted = true;
    return this.end.interrupt(which);
  }

  /** Takes the run back, unless the thread has taken it up. The job must then be dropped. */
  revoke(): boolean {
    this.#isRevoked = this.end.revoke(this.#job!.payload.isSpent);
    if (this.end.isSilent && !this.#alarms.has("silence")) {
      // A child that is only short of CPU should be spared, for as long as the job's limits allow.
      const { interruptGrace, cleanupGrace } = this.#settings,
        { timeout, queueTimeout } = this.#job!.submission.options;
      this.#startGrace("silence", Math.max(interruptGrace, Math.min(timeout, queueTimeout, cleanupGrace)));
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

  /** Gives a thread that is blocked `cleanupGrace` to come round. The shorter alarm goes on ringing. */
  allowCleanup(): void {
    if (!this.#alarms.has("cleanupGrace")) this.#startGrace("cleanupGrace");
    this.checkLater("interruptGrace");
  }

  checkLater(grace: Grace): void {
    this.#startGrace(grace, CHECK_MILLIS);
  }

  /** For the alarm of a grace: where the run is stuck, if its thread should be stopped. The alarm will ring again. */
  checkGrace(grace: Grace, demand: Demand): StuckPhase | undefined {
    const { end } = this;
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

  #startTimeout(): void {
    const { flags, submission } = this.#job!;
    if (flags & Flag.Timed) this.#timeout.start(submission.options.timeout);
  }

  #startGrace(alarm: SlotAlarm, millis: number = this.#settings[alarm as Grace]): void {
    this.#isTimed = true;
    this.#alarms.set(alarm, (ring) => graceTimer(millis, ring));
  }
}
