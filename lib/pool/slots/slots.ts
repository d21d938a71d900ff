import { type Cancel, graceTimer } from "../../platform/time/timers.ts";
import type { Thread } from "../../thread/thread.ts";
import type { Job } from "../job.ts";
import type { Settings } from "../settings.ts";
import type { Slot, StuckPhase } from "./slot.ts";

/** One worker's slots: which hold jobs, which is parked, and how many the thread may use. */
export class Slots {
  readonly #all: Array<Slot> = [];
  /** Those whose grace has passed. While there are any, the thread takes no job. */
  readonly #stuck = new Set<Slot>();
  #thread: Pick<Thread, "setLimit"> | undefined;
  #parked: Slot | undefined;
  #reserved: Slot | undefined;
  #latest: Slot | undefined;
  #jobCount = 0;
  readonly #settings: Settings;
  #othersHadTheirTime = false;
  #cancelOthersGrace: Cancel | undefined;
  #limit = 1;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.updateLimit();
  }

  /** By index. */
  get all(): ReadonlyArray<Slot> {
    return this.#all;
  }

  /** The one that waits for a hand-off, and has no job. */
  get parked(): Slot | undefined {
    return this.#parked;
  }

  /** The one that has a job and has yet to be sent it. */
  get reserved(): Slot | undefined {
    return this.#reserved;
  }

  /** The only one whose job the thread may not have taken up. */
  get latest(): Slot | undefined {
    return this.#latest;
  }

  get jobCount(): number {
    return this.#jobCount;
  }

  /** How many jobs the thread may hold. */
  get limit(): number {
    return this.#limit;
  }

  get hasStuck(): boolean {
    return this.#stuck.size > 0;
  }

  /** True if it has jobs, and each of them waits for its owner. */
  get areAllPaused(): boolean {
    return this.#jobCount > 0 && this.#all.every(({ job }) => job === undefined || job.owner.isPaused);
  }

  /** Those that have a job. */
  inUse(): Array<Slot> {
    return this.#all.filter((slot) => slot.job !== undefined);
  }

  jobs(): Array<Job> {
    return this.inUse().map((slot) => slot.job!);
  }

  attach(thread: Pick<Thread, "setLimit">): void {
    this.#thread = thread;
    if (this.#limit !== 1) thread.setLimit(this.#limit);
  }

  add(index: number, slot: Slot): Slot {
    return this.#all[index] = slot;
  }

  park(slot: Slot): void {
    this.#parked = slot;
  }

  /** Gives a job to the parked slot. */
  reserve(job: Job): void {
    this.#jobCount++;
    (this.#reserved = this.#parked!).reserve(job);
    this.#parked = undefined;
  }

  markSent(): void {
    this.#latest = this.#reserved;
    this.#reserved = undefined;
  }

  /** Records the job that a slot has claimed. Beside other jobs, it begins at once. */
  take(slot: Slot, job: Job, time: number): void {
    if (++this.#jobCount === 1) this.#latest = slot;
    slot.take(job, time);
  }

  /** Takes its job from a slot. One that was never sent it is parked again. */
  drop(slot: Slot): Job {
    this.#jobCount--;
    if (slot === this.#reserved) {
      this.#parked = slot;
      this.#reserved = undefined;
    }
    this.markUnstuck(slot);
    return slot.drop();
  }

  /**
   * For a slot whose grace has passed: true if the thread is now condemned. One that may hold other jobs takes no
   * more from here on, and is condemned only when those have ended or had `cleanupGrace` to.
   */
  condemn(slot: Slot, phase: StuckPhase): boolean {
    if (this.#limit <= 1 && this.#jobCount <= 1 && this.#stuck.size === 0) return slot.end.condemn(phase);
    if (this.#stuck.size === 0) {
      this.#othersHadTheirTime = false;
      this.#cancelOthersGrace = graceTimer(this.#settings.cleanupGrace, () => this.#othersHadTheirTime = true);
    }
    // Waiting for the next check lets the report of a last claim arrive.
    const isNews = !this.#stuck.has(slot);
    this.#stuck.add(slot);
    this.updateLimit();
    const hasOthers = this.inUse().some((other) => !this.#stuck.has(other) && !other.isOverdue);
    return !isNews && (this.#othersHadTheirTime || !hasOthers) && slot.end.condemn(phase);
  }

  markUnstuck(slot: Slot): void {
    if (this.#stuck.size === 0 || !this.#stuck.delete(slot)) return;
    if (this.#stuck.size === 0) this.#cancelOthersGrace?.();
    this.updateLimit();
  }

  /** For a worker that is leaving. */
  clearTimers(): void {
    this.#cancelOthersGrace?.();
    for (const slot of this.#all) slot.clearAlarms();
  }

  /** Follows a change of `concurrency`, or of the slots that are stuck. */
  updateLimit(): void {
    const limit = this.#stuck.size > 0 ? 0 : this.#settings.current.concurrency;
    if (limit !== this.#limit) this.#thread?.setLimit(limit);
    this.#limit = limit;
  }
}
