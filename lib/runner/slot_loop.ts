import { DEPTH_SHIFT, Flag, hasClaimed, Kind, type Message, Next } from "../channel/protocol.ts";
import { FLOWING_MILLIS, Spinner } from "../channel/spinner.ts";
import type { SlotEnd, ThreadEnd } from "../channel/thread_end.ts";
import { loneNumber } from "../codec/decode.ts";
import { nothing } from "../codec/encode.ts";
import { now, recently, TURN_MILLIS } from "../platform/time/clock.ts";
import { relayable } from "./outcome.ts";
import { type Family, Run, type RunChannel } from "./run.ts";
import type { Runner } from "./runner.ts";
import type { Subtasks } from "./subtasks.ts";

/** How long a thread keeps its event loop still for another task with a large input. */
const STANDBY_MILLIS = 2;

/** The thread, as each of its slots sees it. */
export interface SlotHome {
  readonly name: string;
  readonly end: ThreadEnd;
  readonly runner: Runner;
  readonly subtasks: Subtasks;
  /** False once it is exiting. */
  readonly isServing: boolean;
  /** False once it has had `maxTasksPerThread`, or is spent. */
  mayTakeMore(): boolean;
  countTask(): void;
  markHandedOff(): void;
  /** False if condemned. */
  setLoading(loading: boolean): boolean;
  send(slot: number, message: Message): void;
  /** Takes another task, if there is room for one, once the event loop turns: all that it holds then awaits. */
  offerRoom(): void;
  /** For a condemned thread that has nothing left to do. */
  readonly giveUp: (() => void) | undefined;
  readonly onListen: (() => void) | undefined;
  /** Settles once the event loop has had a turn. */
  giveWay(): Promise<unknown>;
}

/** Where a slot has got to: what it does next, the end of a run to wait for, or undefined if it must do nothing more. */
type Step = Next | Promise<Message> | undefined;

/** Runs the tasks of one slot, one after another, for as long as the slot is in use. */
export class SlotLoop implements RunChannel {
  readonly threadName: string;
  readonly #thread: SlotHome;
  readonly #end: ThreadEnd;
  readonly #slot: SlotEnd;
  readonly #spinner = new Spinner();
  #run: Run | undefined;
  #isStarting = false;
  /** True if the slot has found work by itself since its last hand-off. */
  #hasClaimed = false;
  /** The id of the last task, if it began and had a large input. */
  #largeTask: number | undefined;
  /** When the event loop is last known to have turned. */
  #turnStarted = 0;

  constructor(thread: SlotHome, slot: SlotEnd) {
    this.threadName = thread.name;
    this.#thread = thread;
    this.#end = thread.end;
    this.#slot = slot;
  }

  get isStarting(): boolean {
    return this.#isStarting;
  }

  get interrupted(): boolean {
    return this.#slot.words.interrupted;
  }

  send(message: Message): void {
    this.#thread.send(this.#slot.index, message);
  }

  setLoading(loading: boolean): boolean {
    const mayGoOn = this.#thread.setLoading(loading);
    if (loading && !mayGoOn) return false;
    const hasChanged = this.#slot.words.setLoading(loading);
    if (loading && !hasChanged) this.#thread.setLoading(false);
    return mayGoOn && hasChanged;
  }

  begin(): void {
    const { words, flags, request: { onPort, id, payload } } = this.#slot;
    if (!(flags & Flag.Timed)) words.begin();
    else if (!this.#end.mailbox.isShared) this.send({ kind: Kind.Started, payload: nothing() });
    // The clock was read just before the input was decoded, which takes no time for a number.
    else words.beginAt(onPort || loneNumber(payload) === undefined ? now() : recently());
    this.#largeTask = onPort ? id : undefined;
  }

  listen(): void {
    this.#slot.words.listen();
    this.#thread.onListen?.();
  }

  family(run: Run): Family {
    return this.#thread.subtasks.plant(run, this, this.#slot.index, this.#slot.flags);
  }

  takeGrant(): number {
    // Sending an element has only just read the clock.
    if (recently() - this.#turnStarted <= TURN_MILLIS) {
      if (this.#end.usesOneSlot) this.#spinner.spin(this.#hasGrant);
      return this.#slot.words.takeGrant();
    }
    this.#thread.giveWay().then(() => this.collectGrant());
    return 0;
  }

  /** For a streaming run that has left the event loop free. */
  collectGrant(): void {
    this.#turnStarted = now();
    this.#run?.grant(this.#slot.words.takeGrant());
  }

  answerInterrupt(): void {
    if (!this.interrupted) return;
    this.#slot.words.answer();
    this.#run?.abort();
  }

  async serve(first: Next): Promise<void> {
    const end = this.#end, { mailbox } = end, slot = this.#slot;
    const isPosted = (): boolean => mailbox.posted, nap = (): boolean => mailbox.nap();
    let next: Step = first, flowing = false;
    this.#turnStarted = slot.stopwatch.time;
    while (next !== undefined && next !== Next.Freed) {
      let isCommitted = false;
      if (next !== Next.Parked) flowing = false;
      else {
        // Beside other runs, a slot must leave the event loop free while it waits.
        const parkedAt = slot.stopwatch.time,
          isAlone = end.usesOneSlot,
          largeTask = isAlone ? this.#largeTask : undefined;
        // Large inputs tend to come in runs, and the host can send the next without waiting to be asked.
        if (largeTask !== undefined) {
          if (parkedAt - this.#turnStarted > TURN_MILLIS) this.#turnStarted = await this.#thread.giveWay().then(now);
          mailbox.standBy(largeTask);
        }
        // A thread that has emptied the window is ahead of a busy host, and spinning would only take the host's core.
        const mayBlock = isAlone && mailbox.isShared, isAhead = this.#hasClaimed && (slot.flags & Flag.Single) !== 0;
        const wasPosted: boolean = flowing && mayBlock && !isAhead && this.#spinner.spin(isPosted);
        if (mayBlock && isAhead) this.#spinner.doze(isPosted, nap);
        this.#hasClaimed = false;
        if (largeTask !== undefined) isCommitted = mailbox.awaitCommit(STANDBY_MILLIS);
        const sleeps = !wasPosted && !mailbox.posted;
        if (sleeps) { do await mailbox.sleep(); while (!mailbox.posted); }
        // A spin has only just read the clock.
        flowing = slot.stopwatch.restart(wasPosted ? recently() : now()) - parkedAt < FLOWING_MILLIS;
        // The event loop has had all that time, or has itself brought the request.
        if (sleeps && !(flowing && mailbox.isShared)) this.#turnStarted = slot.stopwatch.time;
        end.take(this.#slot);
        this.#thread.markHandedOff();
      }
      if (this.#turnIsOver && !isCommitted && end.usesOneSlot) {
        this.#isStarting = true;
        await this.#thread.giveWay();
        this.#isStarting = false;
        this.#turnStarted = slot.stopwatch.restart();
      }
      next = this.#runTasks();
      while (typeof next === "object") {
        this.#thread.offerRoom();
        // With no microtask between a claim and its start, the tasks of several slots start in the order of their claims.
        next = this.#finish(await next);
      }
    }
    if (next === Next.Freed) this.#thread.offerRoom();
    else if (this.#thread.isServing) this.#thread.giveUp?.();
  }

  readonly #hasGrant = (): boolean => this.#slot.words.grant > 0;

  get #turnIsOver(): boolean {
    return this.#slot.stopwatch.readAt - this.#turnStarted > TURN_MILLIS;
  }

  /** Runs tasks for as long as each ends at once and claims another, or until the event loop is due for a turn. */
  #runTasks(): Step {
    const thread = this.#thread, slot = this.#slot;
    let next: Step;
    do {
      this.#largeTask = undefined;
      if (!thread.isServing || this.#end.isCondemnedForAnother) return undefined;
      if (!slot.words.accept()) return this.#finish({ kind: Kind.Revoked, payload: nothing() });
      const isSubtask = slot.flags >> DEPTH_SHIFT > 0, run = this.#run = new Run(this);
      if (!isSubtask) thread.countTask();
      const outcome = thread.runner.run(slot, run);
      if (outcome instanceof Promise) {
        if (isSubtask) run.joinFamily();
        return outcome;
      }
      next = this.#finish(outcome);
    } while (typeof next === "number" && hasClaimed(next) && !this.#turnIsOver);
    return next;
  }

  #finish(outcome: Message): Step {
    const wasAccepted = this.#run !== undefined, thread = this.#thread, end = this.#end;
    const report = this.#run?.end(this.#slot.flags >> DEPTH_SHIFT > 0 ? relayable(outcome) : outcome) ?? outcome;
    if (report !== outcome && report instanceof Promise) return report;
    this.#run = undefined;
    // A condemned thread has dropped what this run sent, so its outcome would say too much.
    if (!thread.isServing || end.isCondemnedForAnother) return undefined;
    // A task that goes back to the host may have to start before those in the window. And beside other runs, a slot
    // whose turn is over claims nothing: the task would wait behind whichever of them computes next.
    const mayClaim = wasAccepted && thread.mayTakeMore() && outcome.kind !== Kind.StillNotLoaded &&
      (end.usesOneSlot || now() - this.#turnStarted <= TURN_MILLIS);
    const next = end.finish(this.#slot, report as Message, mayClaim);
    if (next !== undefined && hasClaimed(next)) this.#hasClaimed = true;
    return next;
  }
}
