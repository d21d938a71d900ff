/** What the host and a thread say to each other through a carrier. */
import type { Payload, PortPayload } from "../../codec/payload.ts";
import type { ForInbox, Replies, Signal, ThreadMemory } from "../protocol.ts";
import type { Label } from "../subtasks/deque.ts";

/** A report, or a request. */
export interface Frame {
  /** A report's `Kind`, or one of those below. */
  readonly kind: number;
  /** A report's slot, what that does next, and its claim. Or a request's task id, flags and number. */
  readonly first: number;
  readonly second: number;
  readonly third: number;
  /** The milliseconds of a report's run. Or the date after which a request that was sent ahead must not be claimed. */
  readonly time: number;
  readonly payload: Payload;
}

/** The kinds of frame that hold a request. A joined one is sent ahead, and may begin before its claim is reported. */
export const HANDED_OFF = 0, SENT_AHEAD = 1, JOINED = 2;

/** To the thread's event loop, in order with its requests. */
export type ToMain = { readonly forInbox: ForInbox } | { readonly limit: number } | { readonly signal: Signal };

/** A run, by how many its slot had ended before it. */
export interface RunNumber {
  readonly slot: number;
  readonly run: number;
}

/** To the thread's guard. `isThere` asks only for an answer, which is that the run has not been revoked. */
export type ToGuard =
  | RunNumber & { readonly interrupt: "current" | "all" }
  | RunNumber & { readonly grant: number }
  | RunNumber & { readonly revoke: true }
  | RunNumber & { readonly isThere: true }
  | Replies
  | { readonly recall: number }
  | { readonly steal: true };

/** A subtask that the guard has taken from the deque, after so many reports. */
export interface Stolen extends Label {
  readonly id: number;
  readonly flags: number;
  readonly reported: number;
  readonly input: PortPayload;
}

/** From the guard. */
export type FromGuard =
  | RunNumber & { readonly answered: boolean; readonly listens: boolean }
  | RunNumber & { readonly revoked: boolean }
  | RunNumber & { readonly neverBegins: boolean }
  | { readonly stolen: Stolen | undefined }
  | { readonly recalledFrom: number };

/** The memory that a thread shares with its guard. */
export type ForGuard = Record<"taken", SharedArrayBuffer> | ThreadMemory;

/** The way to one thread, such as the pipes to a child process. */
export interface Carrier {
  /** True if reports arrive as they are made, so that the thread cannot have done what the host has not heard. */
  readonly isInstant?: boolean;
  /** True while a thread that is not blocked may still be reading what it was sent. */
  readonly mayBeReading?: boolean;
  /** The most bytes to send ahead at a time. */
  readonly batchBytes?: number;
  /** True if the guard is on the thread's own event loop, and so hears nothing while the thread computes. */
  readonly isDeaf?: boolean;
  /** True if a message takes far longer than a short task. Requests are then joined, and sent at the end of a microtask. */
  readonly joins?: boolean;
  /** True if what a payload moves is given up as it is sent. */
  readonly moves?: boolean;
  /** True once the thread has been ended because a message could not be delivered. */
  readonly hasLostReports?: boolean;
  /** These are as for a `Thread`. */
  readonly stack?: () => Promise<string>;
  readonly isServing?: boolean;
  readonly stopMillis?: number;
  /** To the thread's event loop, in order: requests and letters. A hand-off comes with those that are sent ahead. */
  send(requests: ReadonlyArray<Frame>): void;
  tell(letter: ToMain, moved?: Array<Transferable>): void;
  tellGuard(letter: ToGuard, moved?: Array<Transferable>): void;
  /** Stops reading the thread's reports, which in time holds it back, or goes on. */
  setPaused?(isPaused: boolean): void;
  /** Ends the thread by force. */
  stop(): void;
  close(): void;
}
