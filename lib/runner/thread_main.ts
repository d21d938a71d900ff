import type { ThreadMailbox } from "../channel/memory/mailbox.ts";
import { Outlet } from "../channel/subtasks/outlet.ts";
import { Kind, type Message, type Signal, type ThreadSettings } from "../channel/protocol.ts";
import type { ThreadEnd } from "../channel/thread_end.ts";
import { nothing } from "../codec/encode.ts";
import { Payload } from "../codec/payload.ts";
import { inCleanContext } from "../platform/effect/async_context.ts";
import { IS_BROWSER } from "../platform/process.ts";
import { now } from "../platform/time/clock.ts";
import { giveWay } from "../platform/time/turns.ts";
import { fault, summary } from "./outcome.ts";
import { Profiles } from "./profiles.ts";
import type { Runner } from "./runner.ts";
import { type SlotHome, SlotLoop } from "./slot_loop.ts";
import { type Branch, Subtasks } from "./subtasks.ts";
import { onBehalfOfTasks } from "./top_level.ts";

/** Long enough for a stop that is on its way to arrive. */
const STANDSTILL_MILLIS = 50;
/** How long subtasks may follow one another before the event loop gets a turn, which costs as much as twenty do. */
const SUBTASK_TURN_MILLIS = 4;

/** What a thread is made of. */
export interface ThreadParts {
  readonly end: ThreadEnd;
  /** One that has its own subtasks keeps them from other threads. */
  readonly runner: Runner & { readonly subtasks?: Subtasks };
  /** Ends this thread only. */
  exit(): void;
  /** Stops listening for signals, after which the thread ends by itself. Exiting during the host's stop can freeze it. */
  readonly giveUp?: () => void;
  /** For a thread whose event loop is the host's. */
  readonly giveWay?: () => Promise<unknown>;
  /** For a thread that nothing can be stolen from while it computes: settles once no other has come for a while. */
  readonly awaitThieves?: () => Promise<unknown>;
  /** Is called when a handler shows that it can learn of an interruption. */
  readonly onListen?: () => void;
  /** Is asked between tasks. Once it is true, the thread takes no more, and the pool replaces it. */
  readonly isSpent?: () => boolean;
}

/** The thread as a whole: its life, its signals, and when it takes another slot into use. */
export class ThreadMain implements SlotHome {
  readonly name: string;
  readonly end: ThreadEnd;
  readonly runner: ThreadParts["runner"];
  readonly giveUp: ThreadParts["giveUp"];
  readonly giveWay: () => Promise<unknown>;
  readonly onListen: ThreadParts["onListen"];
  readonly #mailbox: ThreadMailbox;
  readonly #exitThread: () => void;
  readonly #isSpent: ThreadParts["isSpent"];
  readonly #awaitThieves: ThreadParts["awaitThieves"];
  readonly #loops: Array<SlotLoop> = [];
  readonly #startTimeout: number;
  #tasksLeft: number;
  #roomCheckIsDue = false;
  #profiles: Profiles | undefined;
  /** Both are absent until the first subtask. */
  #subtasks: Subtasks | undefined;
  #outlet: Outlet<Branch> | undefined;
  /** True while the host takes the thread to be hungry, as it does until it sends a task or an answer. */
  #saidHungry = false;
  /** `process.exit` runs listeners, and may return before the thread stops. */
  #life: "serving" | "exiting" | "exited" = "serving";

  constructor(settings: Pick<ThreadSettings, "name" | "taskLimit" | "startTimeout">, parts: ThreadParts) {
    this.name = settings.name;
    this.end = parts.end;
    this.runner = parts.runner;
    this.giveUp = parts.giveUp;
    this.giveWay = parts.giveWay ?? giveWay;
    this.onListen = parts.onListen;
    this.#mailbox = parts.end.mailbox;
    this.#exitThread = parts.exit;
    this.#isSpent = parts.isSpent;
    this.#awaitThieves = parts.awaitThieves;
    this.#tasksLeft = settings.taskLimit;
    this.#startTimeout = settings.startTimeout;
    this.runner.questions.connect(this.end, parts.giveWay === undefined);
    this.runner.setLoading = (loading) => this.setLoading(loading);
  }

  get isServing(): boolean {
    return this.#life === "serving";
  }

  get subtasks(): Subtasks {
    const mailbox = this.#mailbox;
    let turnStarted = this.#awaitThieves ? -Infinity : now();
    return this.runner.subtasks ?? (this.#subtasks ??= new Subtasks(this.runner, {
      waiting: this.#outlet = new Outlet(this.end),
      startTimeout: this.#startTimeout,
      get limit(): number {
        return mailbox.limit;
      },
      giveWay: () => {
        const millis = now() - turnStarted;
        if (millis <= SUBTASK_TURN_MILLIS) return undefined;
        // After a long subtask, or before a first, the next may be long too.
        const awaitThieves = millis > 2 * SUBTASK_TURN_MILLIS ? this.#awaitThieves : undefined;
        return (awaitThieves ? giveWay().then(awaitThieves) : giveWay()).then(() => turnStarted = now());
      },
      setLoading: (loading) => this.setLoading(loading),
      onHungry: () => this.#saidHungry || this.#scheduleRoomCheck(),
    }));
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

  mayTakeMore(): boolean {
    if (this.#tasksLeft > 0 && this.#isSpent?.()) {
      this.#tasksLeft = 0;
      this.end.note({ isSpent: true });
    }
    return this.#tasksLeft > 0;
  }

  countTask(): void {
    this.#tasksLeft--;
  }

  send(slot: number, { kind, payload }: Message): void {
    if (this.isServing && !this.#mailbox.condemned) this.end.say(slot, kind, payload);
  }

  offerRoom(): void {
    if (this.#roomCheckIsDue) return;
    if ((this.end.hasRoom && this.end.canOpen) || this.#subtasks?.isHungry) this.#scheduleRoomCheck();
  }

  hear(signal: Signal): void {
    onBehalfOfTasks(() => this.#onSignal(signal));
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
    inCleanContext(() => this.giveWay().then(this.#checkRoom));
  }

  readonly #checkRoom = (): void => {
    const { end } = this;
    this.#roomCheckIsDue = false;
    // A task that is about to start comes first, and asks again if it awaits.
    if (!this.isServing || (end.usesOneSlot && this.#loops.some((loop) => loop.isStarting))) return;
    if (end.hasRoom && end.canOpen) this.#open(Kind.Room, this.mayTakeMore());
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
        this.end.say(0, Kind.Leaving);
        return void Promise.all([this.runner.close(), this.#profiles?.stop()]).finally(() => this.#exit());
      case "startProfile":
        return IS_BROWSER ? undefined : (this.#profiles ??= new Profiles(this)).start(signal.id);
      case "stopProfile":
        return void this.#profiles?.stop(signal.id);
      case "readInbox":
        this.end.inbox.readAll();
        return this.runner.questions.wake();
      case "room":
        return this.#loops.length > 0 ? this.offerRoom() : undefined;
      case "answers":
        for (const answer of signal.answers) {
          const subtask = this.#outlet!.takeAnswered(answer.ticket);
          if (subtask) this.subtasks.answer(subtask, { kind: answer.kind, payload: Payload.fromPort(answer) });
        }
        this.#saidHungry = false;
        return this.offerRoom();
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
