import type * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type {
  Connection,
  Fault,
  OwnWindow,
  Report,
  SubtaskSource,
  ThreadSlot,
  WindowAccess,
} from "../channel/protocol.ts";
import type { Mirrored } from "../channel/memory/window.ts";
import type { Payload } from "../codec/payload.ts";
import type { SharedInput } from "../codec/shared_input.ts";
import type { Address } from "../definition.ts";

/** One kind of thread: what it can do, and how to start one. */
export interface ThreadKind {
  /** True if its threads can claim tasks from the window, or have them claimed. */
  readonly usesWindow: boolean;
  /** True if its tasks run while the host does something else, so that waiting for more results can pay. */
  readonly isParallel: boolean;
  /** True if its threads are in other processes, which some values cannot reach. */
  readonly isElsewhere: boolean;
  /** Completes when the host can afford to start one. */
  readonly turnToStart: Effect.Effect<void>;
  /** It may throw. */
  start(spec: ThreadSpec): Thread;
}

/** What a pool says when it starts a thread. */
export interface ThreadSpec {
  readonly name: string;
  readonly threadData: Payload;
  readonly window: Connection["window"];
  readonly taskLimit: number;
  readonly startTimeout: number;
  /** The pool's services. */
  readonly context: Context.Context<never>;
  /** Called, never from within a method of the thread, when it has reports to read, or `ended` or `isServing` changes. */
  readonly wake: () => void;
}

/** A thread, as its pool sees it: what every kind can do, and the capabilities that a kind has or lacks. */
export interface Thread {
  /** Set once the thread has really ended. It has what is known of why. */
  readonly ended: Partial<Fault> | undefined;
  /** True if its event loop has seen the order to leave. */
  readonly isLeaving: boolean;
  /** One of the slots that a report has named. */
  slot(index: number): ThreadSlot;
  /** The next pending report. Ask until there is none. Once it has ended a run, the slot's next run is current. */
  nextReport(): Report | undefined;
  /** Sets how many tasks the thread may hold. At first it is one. */
  setLimit(tasks: number): void;
  /** Answers a handler's question. */
  reply(id: number, payload: Payload): void;
  /** Asks the thread to release its layers and end. */
  leave(): void;

  readonly apart?: RunsApart;
  readonly memory?: SharesMemory;
  readonly sendAhead?: SendsAhead;
  /** Absent until it has had a subtask that another thread could run. */
  readonly subtasks?: SubtaskSource;
}

/** For a thread that has an event loop and modules of its own. */
export interface RunsApart {
  /** Tells the thread of a task's address, before any request names it. */
  introduce(address: Address): void;
  /** Has the thread let go of a shared input, if it has that. */
  forget(input: SharedInput): void;
  /** Asks for one `wake`. The thread has `expected` tasks ahead of it; with none, it lets the process exit. */
  watch(expected: number): void;
  /** Changes the windows that the thread may claim from, until its next hand-off. */
  setClaims(claims: number): void;
  /** Stops the thread by force. This can miss: watch `ended`. */
  stop(): void;
  /** Releases what the host holds. An abandoned thread still sets `ended` and wakes, if it ever ends. */
  close(): void;
}

/** For a thread of the host's own process. */
export interface SharesMemory {
  /** True while it loads code, when a stop could panic the process. */
  readonly isLoading: boolean;
  /** True while it serves a stream that a task moved out. */
  readonly isServing: boolean;
  /** Tells the thread of a window that it has to itself, before it is let claim from that. */
  connect(which: OwnWindow, window: WindowAccess): void;
  /** Spins for a report, if the thread's tasks are so short that this beats sleeping. True if one is there. */
  awaitBriefly(): boolean;
}

/** For a thread that cannot reach the pool's window. */
export interface SendsAhead {
  /** Has the host claim jobs for it, which go with its next hand-off. */
  take(claim: () => Mirrored | undefined): void;
}
