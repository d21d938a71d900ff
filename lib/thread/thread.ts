import type { Payload } from "../channel/codec/payload.ts";
import type { Wiring } from "../channel/host_end.ts";
import type { Request } from "../channel/protocol.ts";
import type { ReportListener } from "../channel/reports.ts";
import type { Address } from "../definition.ts";

/** What a pool says when it starts a thread. */
export interface ThreadSpec {
  readonly name: string;
  readonly threadData: Payload;
  readonly window: Wiring["window"];
  readonly taskLimit: number;
  /** Called, never from within a method of the thread, when it has reports to read or has ended. */
  readonly wake: () => void;
}

/** A thread, as its pool sees it. "The current task" is the one that the reports read so far imply. */
export interface Thread {
  /** Set once the thread has really ended. The cause is there if the runtime gave one. */
  readonly ended: { readonly cause?: unknown } | undefined;
  /** True if its event loop has seen the current task's interruption, or the order to leave. */
  readonly answered: boolean;
  /** True if the current task's handler was called. */
  readonly begun: boolean;

  /** Tells the thread of a task's address, before any request names it. */
  introduce(address: Address): void;
  /** Gives a parked thread a task. Unless recalled, it then claims from the window, starting at `cursor`. */
  handOff(request: Request, cursor: number, recall: boolean): void;
  /** Gives the listener the pending reports. */
  read(listener: ReportListener): void;
  /** Asks for one `wake`. The thread has `expected` tasks ahead of it; with none, it lets the process exit. */
  watch(expected: number): void;
  /** Spins for a report, if the thread's tasks are so short that this beats sleeping. True if one is there. */
  awaitBriefly(): boolean;
  /** Makes the thread park after its current task. */
  recall(): void;
  /** Interrupts the current task, or it and any that the thread has claimed or will be given. */
  interrupt(which: "current" | "all"): void;
  /** Lets the current task send more elements. */
  grant(elements: number): void;
  /** Wins the right to stop the thread. False if its task has ended or is in the other phase. */
  condemn(phase: "running" | "loading"): boolean;
  /** Asks the thread to release its layers and end. */
  leave(): void;
  /** Stops the thread by force. This can miss: watch `ended`. */
  stop(): void;
  /** Releases what the host holds. An abandoned thread still sets `ended` and wakes, if it ever ends. */
  close(): void;
}
