import type * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Connection, Phase, Report, Request } from "../channel/protocol.ts";
import type { Payload } from "../codec/payload.ts";
import type { SharedInput } from "../codec/shared_input.ts";
import type { Address } from "../definition.ts";

/** One kind of thread: what it can do, and how to start one. */
export interface ThreadKind {
  /** True if its threads can claim tasks from the window. */
  readonly sharesMemory: boolean;
  /** True if its tasks run while the host does something else, so that waiting for more results can pay. */
  readonly isParallel: boolean;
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
  /** The pool's services. */
  readonly context: Context.Context<never>;
  /** Called, never from within a method of the thread, when it has reports to read, or `ended` or `isServing` changes. */
  readonly wake: () => void;
}

/** A thread, as its pool sees it. "The current run" is the one that the reports read so far imply. */
export interface Thread {
  /** Set once the thread has really ended. The cause is there if the runtime gave one. */
  readonly ended: { readonly cause?: unknown } | undefined;
  /** The id of the current run. */
  readonly run: number;
  readonly phase: Phase;
  /** True if its event loop has seen the current run's interruption, or the order to leave. */
  readonly answered: boolean;
  /** True if the current run's handler was called. */
  readonly begun: boolean;
  /** True if that handler can learn of an interruption. */
  readonly listens: boolean;
  /** True while it serves a stream that a task moved out. */
  readonly isServing: boolean;

  /** Tells the thread of a task's address, before any request names it. */
  introduce(address: Address): void;
  /** Gives a parked thread a task. Unless recalled, it then claims from the window, starting at `cursor`. */
  handOff(request: Request, cursor: number, recall: boolean): void;
  /** The next pending report. Ask until there is none. */
  nextReport(): Report | undefined;
  /** Asks for one `wake`. The thread has `expected` tasks ahead of it; with none, it lets the process exit. */
  watch(expected: number): void;
  /** Spins for a report, if the thread's tasks are so short that this beats sleeping. True if one is there. */
  awaitBriefly(): boolean;
  /** Makes the thread park after its current run. */
  recall(): void;
  /** Interrupts the current run, or it and every later one. True if its handler will never be called. */
  interrupt(which: "current" | "all"): boolean;
  /** Lets the current run send more elements. */
  grant(elements: number): void;
  /** Sends the shared inputs of the current run, which the thread has asked for. */
  supply(request: Request): void;
  /** Has the thread let go of a shared input, if it has that. */
  forget(input: SharedInput): void;
  /** Takes the current run back, unless the thread has taken it up. A report ends it if the thread comes round. */
  revoke(): boolean;
  /** Wins the right to stop the thread. False if it is not in that phase. */
  condemn(phase: "running" | "loading" | "revoked"): boolean;
  /** Asks the thread to release its layers and end. */
  leave(): void;
  /** Stops the thread by force. This can miss: watch `ended`. */
  stop(): void;
  /** Releases what the host holds. An abandoned thread still sets `ended` and wakes, if it ever ends. */
  close(): void;
}
