/** The program that each thread runs. Importing it does nothing; a thread calls {@linkcode main}. */
import process from "node:process";
import { setImmediate } from "node:timers";
import type { ThreadMailbox } from "../channel/mailbox.ts";
import { type Connection, DEPTH_SHIFT, Kind, type Message, Next, type Signal } from "../channel/protocol.ts";
import { FLOWING_MILLIS, Spinner } from "../channel/spinner.ts";
import type { Outlet } from "../channel/outlet.ts";
import { type SlotEnd, ThreadEnd } from "../channel/thread_end.ts";
import { nothing } from "../codec/encode.ts";
import { Payload, type PortPayload } from "../codec/payload.ts";
import { countIdsFrom } from "../codec/shared_input.ts";
import { inCleanContext } from "../platform/async_context.ts";
import { now, TURN_MILLIS } from "../platform/clock.ts";
import { checkBeforeNativeCalls, holdWebLock } from "../platform/stoppable.ts";
import { deferToHost } from "../platform/thread_process.ts";
import { turnIsOver } from "../platform/turns.ts";
import { fault, interrupted, relayable, summary } from "./outcome.ts";
import { type Family, Run, type RunChannel } from "./run.ts";
import { Runner } from "./runner.ts";
import { isSubtaskCancellation } from "./subtask_promise.ts";
import { type Branch, Subtasks } from "./subtasks.ts";
import { importModule } from "./top_level.ts";

/** Where threads find this module. A URL built from a relative path would be lost to bundling and caching. */
export const MAIN_URL: string = import.meta.url;

/** Long enough for a stop that is on its way to arrive. */
const STANDSTILL_MILLIS = 50;
/** How long a thread keeps its event loop still for another task with a large input. */
const STANDBY_MILLIS = 2;

/** What a thread is started with. */
export interface ThreadStart {
  readonly name: string;
  readonly connection: Connection;
  /** Carries signals to the thread's event loop. It closes when the thread ends. */
  readonly signals: MessagePort;
  readonly threadData: PortPayload;
  /** After this many tasks the thread claims no more. */
  readonly taskLimit: number;
  readonly argv: ReadonlyArray<string>;
  /** Where the thread starts to number its own shared inputs. */
  readonly firstId: number;
}

/** Serves a pool until told to leave. */
export async function main(start: ThreadStart): Promise<void> {
  deferToHost(start.argv);
  countIdsFrom(start.firstId);
  const thread = new ThreadMain(start);
  await holdWebLock();
  thread.start();
}

function giveWay(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

/** The thread as a whole: its life, its signals, and when it takes another slot into use. */
class ThreadMain {
  readonly name: string;
  readonly end: ThreadEnd;
  readonly runner: Runner;
  readonly #mailbox: ThreadMailbox;
  readonly #signals: MessagePort;
  readonly #loops: Array<SlotLoop> = [];
  #tasksLeft: number;
  #roomCheckIsDue = false;
  /** Both are absent until the first subtask. */
  #subtasks: Subtasks | undefined;
  #outlet: Outlet<Branch> | undefined;
  /** True while the host takes the thread to be hungry, as it does until it sends a task or an answer. */
  #saidHungry = false;
  /** `process.exit` runs listeners, and may return before the thread stops. */
  #life: "serving" | "exiting" | "exited" = "serving";

  constructor({ name, connection, signals, threadData, taskLimit }: ThreadStart) {
    this.name = name;
    this.end = new ThreadEnd(connection);
    this.#mailbox = this.end.mailbox;
    const isIdle = (): boolean => !this.#loops.some((loop) => loop.hasRun);
    this.runner = new Runner(Payload.fromPort(threadData), (address) => importModule(address, isIdle));
    this.#tasksLeft = taskLimit;
    this.#signals = signals;
    // Caught here, an error keeps its stack and stays off stderr.
    process.on("uncaughtException", (error) => this.#crash(error));
    process.on("unhandledRejection", (error) => isSubtaskCancellation(error) || this.#crash(error));
    // The listener also keeps this thread alive, which a pending `Atomics.waitAsync` does not.
    signals.onmessage = ({ data }) => this.#onSignal(data);
    checkBeforeNativeCalls(() => this.#endIfCondemned());
  }

  get isServing(): boolean {
    return this.#life === "serving";
  }

  get hasTasksLeft(): boolean {
    return this.#tasksLeft > 0;
  }

  get subtasks(): Subtasks {
    if (this.#subtasks !== undefined) return this.#subtasks;
    const mailbox = this.#mailbox;
    return this.#subtasks = new Subtasks(this.runner, {
      waiting: this.#outlet = this.end.openOutlet(),
      get limit(): number {
        return mailbox.limit;
      },
      mustGiveWay: turnIsOver,
      setLoading: (loading) => this.setLoading(loading),
      onHungry: () => this.#saidHungry || this.#scheduleRoomCheck(),
    });
  }

  start(): void {
    this.#open(Kind.Ready, false);
  }

  markHandedOff(): void {
    this.#saidHungry = false;
  }

  /** False if condemned. */
  setLoading(loading: boolean): boolean {
    if (!loading) this.#scheduleRoomCheck();
    return this.#mailbox.setLoading(loading);
  }

  countTask(): void {
    this.#tasksLeft--;
  }

  send(slot: number, message: Message): void {
    if (this.isServing && !this.#mailbox.condemned) this.end.send(slot, message);
  }

  /** Takes another task, if there is room for one, once the event loop turns: all that it holds then awaits. */
  offerRoom(): void {
    if (this.#roomCheckIsDue) return;
    if ((this.end.hasRoom && this.end.canOpen) || this.#subtasks?.isHungry) this.#scheduleRoomCheck();
  }

  /** Exiting while the host's stop is under way can freeze the thread. With no listener left, it ends by itself. */
  giveUp(): void {
    this.#signals.close();
  }

  #scheduleRoomCheck(): void {
    if (this.#roomCheckIsDue) return;
    this.#roomCheckIsDue = true;
    inCleanContext(() => setImmediate(this.#checkRoom));
  }

  readonly #checkRoom = (): void => {
    const { end } = this;
    this.#roomCheckIsDue = false;
    // A task that is about to start comes first, and asks again if it awaits.
    if (!this.isServing || (end.usesOneSlot && this.#loops.some((loop) => loop.isStarting))) return;
    if (end.hasRoom && end.canOpen) this.#open(Kind.Room, this.hasTasksLeft);
    if (this.#saidHungry || this.#mailbox.isLoading || !this.#subtasks?.isHungry) return;
    this.#saidHungry = true;
    if (end.hasParked) this.send(0, { kind: Kind.Hungry, payload: nothing() });
    else this.#open(Kind.Hungry, false);
  };

  #open(kind: Kind, mayClaim: boolean): void {
    const [slot, next] = this.end.open(kind, mayClaim);
    (this.#loops[slot.index] ??= new SlotLoop(this, slot)).serve(next);
  }

  #onSignal(signal: Signal): void {
    switch (signal.type) {
      case "leave":
        this.#mailbox.markLeaving();
        return void this.runner.close().finally(() => this.#exit());
      case "forget":
        return this.end.forget(signal.sharedInput);
      case "room":
        return this.#loops.length > 0 ? this.offerRoom() : undefined;
      case "answer": {
        const subtask = this.#outlet!.takeAnswered(signal.ticket);
        if (subtask !== undefined) {
          this.subtasks.answer(subtask, { kind: signal.kind, payload: Payload.fromPort(signal) });
        }
        this.#saidHungry = false;
        return this.offerRoom();
      }
      case "grant":
        return this.#loops[signal.slot].grant(signal.run, signal.elements);
      case "interrupt":
        return this.#loops[signal.slot].answerInterrupt();
    }
  }

  #endIfCondemned(): void {
    if (!this.#mailbox.condemned || this.#life === "exiting" || this.#mailbox.isLoading) return;
    if (this.#mailbox.claimEnding()) this.#exit();
    this.#mailbox.standStill(STANDSTILL_MILLIS);
    // The thread's one stop was swallowed after all. Unwind the task instead.
    throw new Error("The thread is being stopped");
  }

  #crash(error: unknown): void {
    if (this.#mailbox.condemned) return; // The host is ending this thread already.
    this.send(0, fault(Kind.Crashed, summary(error), error));
    this.#exit();
  }

  /** Ends this thread only. */
  #exit(): void {
    if (!this.isServing) return;
    this.#life = "exiting";
    process.exit();
    this.#life = "exited";
  }
}

/** Runs the tasks of one slot, one after another, for as long as the slot is in use. */
class SlotLoop implements RunChannel {
  readonly threadName: string;
  readonly #thread: ThreadMain;
  readonly #end: ThreadEnd;
  readonly #slot: SlotEnd;
  readonly #spinner = new Spinner();
  #run: Run | undefined;
  #isStarting = false;
  /** The id of the last task, if it began and had a large input. */
  #largeTask: number | undefined;
  /** The latest reading of the clock. One serves as a run's end and as the next one's start. */
  #time = 0;
  /** When the event loop is last known to have turned. */
  #turnStarted = 0;

  constructor(thread: ThreadMain, slot: SlotEnd) {
    this.threadName = thread.name;
    this.#thread = thread;
    this.#end = thread.end;
    this.#slot = slot;
  }

  get hasRun(): boolean {
    return this.#run !== undefined;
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
    this.#slot.words.begin();
    this.#largeTask = this.#slot.largeTask;
  }

  listen(): void {
    this.#slot.words.listen();
  }

  family(run: Run): Family {
    return this.#thread.subtasks.plant(run, this, this.#slot.index, this.#slot.flags);
  }

  grant(run: number, elements: number): void {
    if (run === this.#slot.words.run) this.#run?.grant(elements);
  }

  answerInterrupt(): void {
    if (!this.interrupted) return;
    this.#slot.words.answer();
    this.#run?.abort();
  }

  async serve(first: Next): Promise<void> {
    const end = this.#end, { mailbox } = end, isPosted = (): boolean => mailbox.posted;
    let next: Next | undefined | Promise<Message> = first, flowing = false;
    this.#turnStarted = this.#time = now();
    while (next !== undefined && next !== Next.Freed) {
      let isCommitted = false;
      // A thread that has emptied the window is ahead of the host, and spinning would only take the host's core.
      if (next !== Next.Parked) flowing = false;
      else {
        // Beside other runs, a slot must leave the event loop free while it waits.
        const parkedAt = this.#time, isAlone = end.usesOneSlot, largeTask = isAlone ? this.#largeTask : undefined;
        // Large inputs tend to come in runs, and the host can send the next without waiting to be asked.
        if (largeTask !== undefined) {
          if (parkedAt - this.#turnStarted > TURN_MILLIS) this.#turnStarted = await giveWay().then(now);
          mailbox.standBy(largeTask);
        }
        const wasPosted = flowing && isAlone && this.#spinner.spin(isPosted);
        if (largeTask !== undefined) isCommitted = mailbox.awaitCommit(STANDBY_MILLIS);
        const sleeps = !wasPosted && !mailbox.posted;
        if (sleeps) { do await mailbox.sleep(); while (!mailbox.posted); }
        this.#time = now();
        flowing = this.#time - parkedAt < FLOWING_MILLIS;
        if (sleeps && !flowing) this.#turnStarted = this.#time; // The event loop has had all that time.
        end.take(this.#slot);
        this.#thread.markHandedOff();
      }
      if (this.#time - this.#turnStarted > TURN_MILLIS && !isCommitted && end.usesOneSlot) {
        this.#isStarting = true;
        await giveWay();
        this.#isStarting = false;
        this.#turnStarted = this.#time = now();
      }
      next = this.#runTask();
      while (typeof next === "object") {
        this.#thread.offerRoom();
        // With no microtask between a claim and its start, the tasks of several slots start in the order of their claims.
        next = this.#finish(await next);
      }
    }
    if (next === Next.Freed) this.#thread.offerRoom();
    else if (this.#thread.isServing) this.#thread.giveUp();
  }

  /** A method of its own, since the variables of `serve` would keep the last result while the thread idles. */
  #runTask(): Next | undefined | Promise<Message> {
    const thread = this.#thread, slot = this.#slot;
    this.#largeTask = undefined;
    if (!thread.isServing || this.#end.isCondemnedForAnother) return undefined;
    if (!slot.words.accept()) return this.#finish(interrupted());
    const isSubtask = slot.flags >> DEPTH_SHIFT > 0, run = this.#run = new Run(this);
    if (!isSubtask) thread.countTask();
    const outcome = thread.runner.run(slot, run);
    if (!(outcome instanceof Promise)) return this.#finish(outcome);
    if (isSubtask) run.joinFamily();
    return outcome;
  }

  #finish(outcome: Message): Next | undefined | Promise<Message> {
    const began = this.#time, wasAccepted = this.#run !== undefined, thread = this.#thread, end = this.#end;
    const report = this.#run?.end(this.#slot.flags >> DEPTH_SHIFT > 0 ? relayable(outcome) : outcome) ?? outcome;
    if (report instanceof Promise) return report;
    this.#run = undefined;
    if (!thread.isServing) return undefined;
    const ended = this.#time = now();
    // A task that goes back to the host may have to start before those in the window. And beside other runs, a slot
    // whose turn is over claims nothing: the task would wait behind whichever of them computes next.
    const mayClaim = wasAccepted && thread.hasTasksLeft && outcome.kind !== Kind.StillNotLoaded &&
      (end.usesOneSlot || ended - this.#turnStarted <= TURN_MILLIS);
    return end.finish(this.#slot, report, began, ended, mayClaim);
  }
}
