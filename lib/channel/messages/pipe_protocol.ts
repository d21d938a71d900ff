/** What the host and a child process say to each other, besides requests and reports. */
import type { PortPayload } from "../../codec/payload.ts";
import type { SharedContent } from "../../codec/shared_input.ts";
import type { Address } from "../../definition.ts";
import type { Label } from "../subtasks/deque.ts";
import type { Signal, ThreadSettings } from "../protocol.ts";

/** A child's file descriptors. The first is written to while the child's main thread blocks, and so has its own. */
export const Pipe = { Reports: 3, Requests: 4, Guard: 5 } as const;

/** The kinds of frame that hold a request. */
export const HANDED_OFF = 0, SENT_AHEAD = 1;

/** What a child is started with. */
export interface ChildStart extends ThreadSettings {
  /** In bytes. */
  readonly memoryLimit: number;
}

/** To a child's main thread, in order with its requests. */
export type ToMain =
  | { readonly start: ChildStart }
  | { readonly forInbox: Address | SharedContent }
  | { readonly limit: number }
  | { readonly signal: Signal };

/** A run, by how many its slot had ended before it. */
export interface RunNumber {
  readonly slot: number;
  readonly run: number;
}

/** To a child's guard, which listens while the main thread computes. */
export type ToGuard =
  | RunNumber & { readonly interrupt: "current" | "all" }
  | RunNumber & { readonly grant: number }
  | RunNumber & { readonly revoke: true }
  | { readonly recall: number }
  | { readonly steal: true };

/** A subtask that the guard has taken from the deque, after so many reports. */
export interface Stolen extends Label {
  readonly id: number;
  readonly flags: number;
  readonly reported: number;
  readonly input: PortPayload;
}

/** From a child's guard. */
export type FromGuard =
  | RunNumber & { readonly answered: boolean; readonly listens: boolean }
  | RunNumber & { readonly revoked: boolean }
  | { readonly stolen: Stolen | undefined }
  | { readonly recalledFrom: number }
  | { readonly isOverLimit: true };

/** From a child's main thread to its guard. */
export type ForGuard = { readonly taken: SharedArrayBuffer } | { readonly page: SharedArrayBuffer } | {
  readonly deque: SharedArrayBuffer;
};
