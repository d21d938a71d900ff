/** What the host and a thread say to each other through a carrier. */
import type { Payload, PortPayload } from "../../codec/payload.ts";
import type { ForInbox, Note, Replies, Signal } from "../protocol.ts";
import type { Label } from "../subtasks/deque.ts";

/** A report, or a request. */
export interface Frame {
  /** A report's `Kind`, or one of those below. */
  readonly kind: number;
  /** A report's slot, what that does next, and its claim. Or a request's task id, flags and number. */
  readonly first: number;
  readonly second: number;
  readonly third: number;
  /** The milliseconds of a report's run. */
  readonly time: number;
  readonly payload: Payload;
}

/** The kinds of frame that hold a request. */
export const HANDED_OFF = 0, SENT_AHEAD = 1;

/** To the thread's event loop, in order with its requests. */
export type ToMain = { readonly forInbox: ForInbox } | { readonly limit: number } | { readonly signal: Signal };

/** A run, by how many its slot had ended before it. */
export interface RunNumber {
  readonly slot: number;
  readonly run: number;
}

/** To the thread's guard, which listens while the thread computes. */
export type ToGuard =
  | RunNumber & { readonly interrupt: "current" | "all" }
  | RunNumber & { readonly grant: number }
  | RunNumber & { readonly revoke: true }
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
export type ForGuard =
  | Record<"taken", SharedArrayBuffer>
  | Extract<Note, { page: unknown } | { deque: unknown } | { replyWords: unknown }>;

/** The way to one thread, such as the pipes to a child process. */
export interface Carrier {
  /** True if reports arrive as they are made, so that the thread cannot have done what the host has not heard. */
  readonly isInstant?: boolean;
  /** True while a thread that is not blocked may still be reading what it was sent. */
  readonly mayBeReading?: boolean;
  /** As for a `Thread`. */
  readonly stack?: () => Promise<string>;
  /** To the thread's event loop, in order: requests, of which the last is the hand-off, and letters. */
  send(requests: ReadonlyArray<Frame>): void;
  tell(letter: ToMain): void;
  tellGuard(letter: ToGuard): void;
  /** Stops reading the thread's reports, which in time holds it back, or goes on. */
  setPaused?(isPaused: boolean): void;
  /** Ends the thread by force. */
  stop(): void;
  close(): void;
}
