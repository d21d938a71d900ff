import { setImmediate } from "node:timers";
import type { ThreadMailbox } from "../channel/memory/mailbox.ts";
import type { Outlet } from "../channel/subtasks/outlet.ts";
import { Kind, type Message, type Signal, type ThreadSettings } from "../channel/protocol.ts";
import type { ThreadEnd } from "../channel/thread_end.ts";
import { nothing } from "../codec/encode.ts";
import { Payload } from "../codec/payload.ts";
import { inCleanContext } from "../platform/effect/async_context.ts";
import { now } from "../platform/time/clock.ts";
import { giveWay } from "../platform/time/turns.ts";
import { fault, summary } from "./outcome.ts";
import type { Runner } from "./runner.ts";
import { type SlotHome, SlotLoop } from "./slot_loop.ts";
import { type Branch, Subtasks } from "./subtasks.ts";
import { onBehalfOfTasks } from "./top_level.ts";

/** Long enough for a stop that is on its way to arrive. */
const STANDSTILL_MILLIS = 50;
/** How long subtasks may follow one another before the event loop gets a turn, which costs as much as twenty do. */
const SUBTASK_TURN_MILLIS = 4;

/** Brings signals to a thread's event loop. */
export interface Signals {
  onmessage: ((event: { readonly data: Signal }) => void) | null;
  close(): void;
}

/** What a thread is made of. */
export interface ThreadParts {
  readonly end: ThreadEnd;
  readonly signals: Signals;
  readonly runner: Runner;
  /** Ends this thread only. */
  exit(): void;
}

/** The thread as a whole: its life, its signals, and when it takes another slot into use. */
export class ThreadMain implements SlotHome {
  readonly name: string;
  readonly end: ThreadEnd;
  readonly runner: Runner;
  readonly #mailbox: ThreadMailbox;
  readonly #signals: Signals;
  readonly #exitThread: () => void;
  readonly #loops: Array<SlotLoop> = [];
  readonly #startTimeout: number;
  #tasksLeft: number;
  #roomCheckIsDue = false;
  /** Both are absent until the first subtask. */
  #subtasks: Subtasks | undefined;
  #outlet: Outlet<Branch> | undefined;
  /** True while the host takes the thread to be hungry, as it does until it sends a task or an answer. */
  #saidHungry = false;
  /** `process.exit` runs listeners, and may return before the thread stops. */
  #life: "serving" | "exiting" | "exited" = "serving";

  constructor({ name, taskLimit, startTimeout }: ThreadSettings, { end, signals, runner, exit }: ThreadParts) {
    this.name = name;
    this.end = end;
    this.#mailbox = this.end.mailbox;
    this.runner = runner;
    this.#exitThread = exit;
    this.#tasksLeft = taskLimit;
    this.#startTimeout = startTimeout;
    this.#signals = signals;
    // The listener also keeps this thread alive, which a pending `Atomics.waitAsync` does not.
    signals.onmessage = ({ data }) => onBehalfOfTasks(() => this.#onSignal(data));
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
    let turnStarted = now();
    return this.#subtasks = new Subtasks(this.runner, {
      waiting: this.#outlet = this.end.openOutlet(),
      startTimeout: this.#startTimeout,
      get limit(): number {
        return mailbox.limit;
      },
      giveWay: () => {
        if (now() - turnStarted > SUBTASK_TURN_MILLIS) return giveWay().then(() => turnStarted = now());
      },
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

  offerRoom(): void {
    if (this.#roomCheckIsDue) return;
    if ((this.end.hasRoom && this.end.canOpen) || this.#subtasks?.isHungry) this.#scheduleRoomCheck();
  }

  /** Exiting while the host's stop is under way can freeze the thread. With no listener left, it ends by itself. */
  giveUp(): void {
    this.#signals.close();
  }

  endIfCondemned(): void {
    if (!this.#mailbox.condemned || this.#life === "exiting" || this.#mailbox.isLoading) return;
    if (this.#mailbox.claimEnding()) this.#exit();
    this.#mailbox.standStill(STANDSTILL_MILLIS);
    // The thread's one stop was swallowed after all. Unwind the task instead.
    throw new Error("The thread is being stopped");
  }

  /** For an uncaught error. */
  crash(error: unknown): void {
    if (this.#mailbox.condemned) return; // The host is ending this thread already.
    this.send(0, fault(Kind.Crashed, summary(error), error));
    this.#exit();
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
    onBehalfOfTasks(() => (this.#loops[slot.index] ??= new SlotLoop(this, slot)).serve(next));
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
      case "answers":
        for (const answer of signal.answers) {
          const subtask = this.#outlet!.takeAnswered(answer.ticket);
          if (subtask) this.subtasks.answer(subtask, { kind: answer.kind, payload: Payload.fromPort(answer) });
        }
        this.#saidHungry = false;
        return this.offerRoom();
      case "reply":
        return this.runner.reply(signal.id, Payload.fromPort(signal));
      case "grant":
        return this.#loops[signal.slot].collectGrant();
      case "interrupt":
        return this.#loops[signal.slot].answerInterrupt();
    }
  }

  #exit(): void {
    if (!this.isServing) return;
    this.#life = "exiting";
    this.#exitThread();
    this.#life = "exited";
  }
}
