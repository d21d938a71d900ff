import type * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import { Claim, type OwnWindow } from "../channel/protocol.ts";
import type { StartFailed } from "../errors.ts";
import type { Actions } from "../lifecycle/actions.ts";
import type { Hook } from "../lifecycle/hook.ts";
import { Alarms } from "../platform/time/alarms.ts";
import { Wakeup } from "../platform/effect/fibers.ts";
import { Timeout } from "../platform/time/timeout.ts";
import { graceTimer } from "../platform/time/timers.ts";
import type { Thread } from "../thread/thread.ts";
import { Hooks } from "./hooks.ts";
import type { Job } from "./job.ts";
import { Line } from "./line.ts";
import { PickUp } from "./slots/pick_up.ts";
import { Slot, type SlotAlarm, type SlotSetup } from "./slots/slot.ts";
import { Slots } from "./slots/slots.ts";

/**
 * Why a worker is leaving.
 *
 * - `retired`: its thread is parked, and is asked to end.
 * - `stalled`: its thread is stuck starting or loading, where a forced stop is the last resort.
 * - `condemned`: its thread is to be stopped by force.
 * - `dead`: its thread crashed, or never started.
 */
export type Leaving = "retired" | "stalled" | "condemned" | "dead";

export type WorkerState = "starting" | "idle" | "busy" | Leaving;

/** A time that has come for a worker. */
export type WorkerAlarm = "startTimeout" | "keepAlive" | "pickUp";

/** An alarm that has rung, for the worker or for one of its slots. */
export type Rung =
  | { readonly alarm: WorkerAlarm; readonly slot?: never }
  | { readonly alarm: SlotAlarm; readonly slot: Slot };

/** What all of a pool's workers are made with. */
export interface WorkerSetup extends SlotSetup {
  readonly context: Context.Context<never>;
  readonly actions: Actions;
}

/** The pool's record of one thread. Its timers only wake its fiber, which asks for the alarms that have rung. */
export class Worker {
  readonly name: string;
  /** Unique among the pool's workers, and small: the window has room for only a few bits. */
  readonly id: number;
  readonly wakeup: Wakeup = new Wakeup();
  readonly hooks: Hooks;
  readonly slots: Slots;
  /** Jobs for this thread alone, which come before the queue: its first task, and broadcasts. */
  readonly pinned: Line = new Line(false, undefined, "pinned");
  readonly #pickUp: PickUp;
  readonly #keepAlive: Timeout;
  readonly #setup: WorkerSetup;
  readonly #alarms = new Alarms<WorkerAlarm>((alarm, take) => this.#ring({ alarm }, take));
  readonly #rung: Array<() => Rung | false> = [];
  readonly #started = Deferred.makeUnsafe<void, StartFailed>();
  #state: WorkerState = "starting";
  #isLeaving = false;
  #thread: Thread | undefined;
  /** True while the parked slot is held back until the hooks have run. It has a job if the last is `beforeExecute`. */
  #isInHooks = false;
  #beforeExecute: Hook | undefined;
  /** The windows that the thread has been told of, and those that it may claim from. */
  #knownWindows: number = Claim.Common;
  #claims: number = Claim.None;
  #wasReady = false;
  #tasksRun = 0;
  #isOutdated = false;
  #isKept = false;
  /** What its being stopped is blamed on. */
  #blame: string | undefined;
  /** True if a task has been turned away since the last interruption. */
  #isWanted = false;

  constructor(name: string, id: number, setup: WorkerSetup) {
    this.name = name;
    this.id = id;
    this.#setup = setup;
    this.hooks = new Hooks(setup.context, setup.settings.name, this.wakeup);
    this.slots = new Slots(setup.settings);
    this.#pickUp = new PickUp(this.slots, this.#alarms, setup.settings);
    const hasExpired = (): boolean => this.#keepAlive.hasPassed(Infinity) && this.#state === "idle";
    this.#keepAlive = new Timeout(setup.timers, () => this.#ring({ alarm: "keepAlive" }, hasExpired), false);
  }

  get state(): WorkerState {
    return this.#state;
  }

  get isLeaving(): boolean {
    return this.#isLeaving;
  }

  get isInHooks(): boolean {
    return this.#isInHooks;
  }

  /** A thread whose task has settled counts as free, though its hooks may still be running. */
  get isOnlyInHooks(): boolean {
    return this.#isInHooks && !this.#isLeaving && this.slots.jobCount + this.pinned.size === 0;
  }

  /** True if it could be handed a job now. */
  get isParked(): boolean {
    return this.slots.parked !== undefined && !this.#isInHooks && !this.#isLeaving;
  }

  /** The thread's name, for messages. */
  get label(): string {
    return JSON.stringify(this.name);
  }

  get wasReady(): boolean {
    return this.#wasReady;
  }

  /** Absent until its turn to start has come, and once it has gone. */
  get thread(): Thread | undefined {
    return this.#thread;
  }

  get tasksRun(): number {
    return this.#tasksRun;
  }

  /** How many more tasks it may end before it is replaced. */
  get tasksLeft(): number {
    if (this.#isOutdated || this.#isKept) return this.#isOutdated ? 0 : Infinity;
    return this.#thread?.isSpent ? 0 : this.#setup.settings.maxTasksPerThread - this.#tasksRun;
  }

  /** True if its thread may have loaded a module that has changed since. It is given no job at all. */
  get isOutdated(): boolean {
    return this.#isOutdated;
  }

  /** True while its thread keeps state that tasks rely on. The pool does not retire it of its own accord. */
  get isKept(): boolean {
    return this.#isKept;
  }

  get blame(): string | undefined {
    return this.#blame;
  }

  get isWanted(): boolean {
    return this.#isWanted;
  }

  /** Completes when the thread is ready, or is no longer wanted. */
  get started(): Effect.Effect<void, StartFailed> {
    return Deferred.await(this.#started);
  }

  // Starting and leaving

  attach(thread: Thread): void {
    this.#thread = thread;
    this.slots.attach(thread);
    this.#alarms.set("startTimeout", (ring) => graceTimer(this.#setup.settings.startTimeout, ring));
  }

  markReady(): void {
    this.#wasReady = true;
    this.#state = "busy";
    this.#alarms.clear("startTimeout");
    this.endStart();
  }

  /** Tells those who wait for the thread to start. Only the first call counts. */
  endStart(failure?: StartFailed): void {
    this.#setup.actions.later(() => Deferred.doneUnsafe(this.#started, failure ? Effect.fail(failure) : Effect.void));
  }

  leave(why: Leaving, blame?: string): void {
    this.#state = why;
    this.#isLeaving = true;
    this.#blame = blame;
    this.#alarms.clearAll();
    this.#keepAlive.clear();
    this.slots.clearTimers();
    this.recall();
    this.wake();
  }

  setKept(isKept: boolean): void {
    this.#isKept = isKept;
  }

  markOutdated(): void {
    this.#isOutdated = true;
  }

  detach(): void {
    this.#thread = undefined;
  }

  /** Has the worker's fiber run a round, once the current decision is complete. */
  wake(): void {
    this.#setup.actions.later(this.wakeup.signal);
  }

  /** Makes the worker idle, and starts its keep-alive from zero. */
  idle(keepAlive: number): void {
    this.#keepAlive.start(keepAlive, keepAlive < Infinity ? this.#setup.timers.now() : undefined);
    this.#state = "idle";
    this.watch(0);
  }

  // Jobs

  /** The slot that a report names. */
  slot(index: number): Slot {
    return this.slots.all[index] ?? this.#addSlot(index);
  }

  /** Gives a job to the parked slot, for `handOff` to send. */
  reserve(job: Job): void {
    this.#state = "busy";
    this.slots.reserve(job);
  }

  /** Sends the reserved job. The thread then claims from the windows in `claims`. `common` is the pool's line. */
  handOff(common: Pick<Line, "window" | "claimFor">, claims: number): void {
    this.#thread!.subtasks?.setHungry(false);
    this.#beforeExecute = undefined;
    this.#claims = claims &= this.#knownWindows;
    const isAlone = this.slots.limit === 1 && this.slots.jobCount === 1;
    const { sendAhead } = this.#thread!;
    if (claims & Claim.Common && isAlone) {
      sendAhead?.take(this.slots.reserved!.job!, (it) => common.claimFor(this.id, it));
    }
    this.slots.reserved!.handOff(common.window?.head ?? 0, claims);
    this.slots.markSent();
  }

  /** Tells the thread of a window that it has to itself, once. */
  connect(which: OwnWindow, line: Line | undefined): void {
    const window = this.#knownWindows & which ? undefined : this.#thread!.memory && line?.window?.accessFor(this.id);
    if (window === undefined) return;
    this.#thread!.post({ which, window });
    this.#knownWindows |= which;
  }

  countTask(): void {
    this.#tasksRun++;
  }

  addHook(name: string, call: Hook["call"]): Hook {
    if (this.hooks.waiting === 0) this.wake();
    return this.hooks.add(name, call);
  }

  /** With `beforeExecute`, that hook is added first, for the reserved job. */
  awaitHooks(beforeExecute?: Hook["call"]): void {
    if (beforeExecute !== undefined) this.#beforeExecute = this.addHook("beforeExecute", beforeExecute);
    this.#isInHooks = true;
  }

  endHooks(): void {
    this.#isInHooks = false;
  }

  // The thread

  /** Asks for the thread's next reports. It has about `ahead` tasks to claim after the current one. */
  watch(ahead: number): void {
    const state = this.#state;
    // The timers of a thread that is leaving keep the process alive, if anything should. So does a stream's consumer.
    this.#thread?.watch(state === "busy" && !this.slots.areAllPaused ? 1 + ahead : state === "starting" ? 1 : 0);
    this.watchPickUp();
  }

  /** Makes sure that a job that the thread has yet to take up is looked at. */
  watchPickUp(): void {
    if (this.#state === "busy") this.#pickUp.watch();
  }

  awaitBriefly(): boolean {
    return this.#state === "busy" && !this.#isInHooks && this.#thread!.memory?.awaitBriefly() === true;
  }

  /** A thread finds its place in a queue's window only at a hand-off, so until the next it can only lose those. */
  setClaims(claims: number): void {
    claims &= (this.#claims | Claim.Stolen) & this.#knownWindows;
    if (claims !== this.#claims) this.#thread?.setClaims(this.#claims = claims);
  }

  /** Has the thread park after its current job. */
  recall(): void {
    this.setClaims(Claim.None);
  }

  // Getting the thread back

  get hasAlarm(): boolean {
    return this.#rung.length > 0;
  }

  /** The next alarm that has rung, and has not been cleared since. */
  takeAlarm(): Rung | undefined {
    let rung: Rung | false = false;
    while (rung === false && this.hasAlarm) rung = this.#rung.shift()!();
    return rung || undefined;
  }

  /** Interrupts a slot's job, or it and all that the slot claims. True if its handler will never be called. */
  interrupt(slot: Slot, which: "current" | "all" = "current"): boolean {
    if (slot === this.slots.reserved) {
      const hook = this.hooks.fiberOf(this.#beforeExecute);
      this.#setup.actions.later(() => hook?.interruptUnsafe());
      return true;
    }
    if (this.#state !== "busy") return false;
    if (!slot.isInterrupted) this.#isWanted = false;
    return slot.interrupt(which);
  }

  /** Notes that a task was turned away, which an interrupted job may have kept from this thread. */
  markWanted(): void {
    this.#isWanted = true;
  }

  /** For the `pickUp` alarm: the slot whose job the thread has left alone, and can now no longer begin. */
  checkPickUp(): Slot | undefined {
    const slot = this.#pickUp.check();
    if (slot === undefined) return undefined;
    this.recall(); // The job may have to start before those in a window.
    return slot.revoke() ? slot : undefined;
  }

  #ring(rung: Rung, take: () => boolean): void {
    this.#rung.push(() => take() && rung);
    this.wakeup.signal();
  }

  #addSlot(index: number): Slot {
    const onRing = (alarm: SlotAlarm, take: () => boolean): void => this.#ring({ alarm, slot }, take);
    const slot: Slot = new Slot(this, index, this.#thread!.slot(index), this.#setup, onRing);
    return this.slots.add(index, slot);
  }
}
