/** What the host and a thread say to each other. */
import { receiveMessageOnPort } from "node:worker_threads";
import type { Reasons } from "../codec/cause.ts";
import type { Payload } from "../codec/payload.ts";
import type { Address } from "../definition.ts";

/** One task, as a thread is given it. */
export interface Request {
  readonly definition: Address;
  /** {@linkcode Flag} bits. */
  readonly flags: number;
  readonly payload: Payload;
}

/** The bits of a request's flags. */
export const Flag = {
  /** Report each element of the handler's output. */
  Stream: 1,
  /** Report when the handler starts, since it has a time limit. */
  Timed: 2,
  /** The caller's span follows the input in the payload. */
  Traced: 4,
} as const;

/** The flags from this bit up hold the caller's minimum log level, as an index into `LogLevel.values`. */
export const LOG_LEVEL_SHIFT = 3;

/** The trailer of a traced request. */
export type SpanIds = readonly [traceId: string, spanId: string, sampled: boolean];

/** What a report says. */
export const Kind = {
  /** The handler's result. */
  Value: 0,
  /** What a plain or async handler threw. */
  Threw: 1,
  /** An Effect handler's cause, as {@linkcode Reasons}. */
  Failed: 2,
  /** A {@linkcode Fault}. */
  NotCloneable: 3,
  /** A {@linkcode Fault}, from building the task's layer. */
  StartFailed: 4,
  /** A {@linkcode Fault}, from importing the task's module. The thread will fail in the same way from now on. */
  LoadFailed: 5,
  /** The same {@linkcode Fault} for a later task of that module, which a new thread might run. */
  StillNotLoaded: 6,
  /** The task was interrupted before its handler started, or interrupted itself, or the host had revoked it. */
  Interrupted: 7,
  /** The thread has started, and is parked. */
  Ready: 8,
  /** The thread is loading code for its task. `Started` or the run's end follows. */
  Loading: 9,
  /** The thread waits for the input that the host has kept. */
  NeedsInput: 10,
  /** The handler is starting. */
  Started: 11,
  /** One element of a streaming task. */
  Element: 12,
  /** A {@linkcode LogEntry} from the running task. */
  TaskLog: 13,
  /** A {@linkcode LogEntry} from a fiber that outlives tasks, such as a layer's. */
  ThreadLog: 14,
  /** A {@linkcode Fault}, from an uncaught error. The thread reports nothing after it. */
  Crashed: 15,
  /** The thread waits for the shared inputs of its task. */
  NeedsShared: 16,
} as const;

/** One of the values of {@linkcode Kind}. */
export type Kind = typeof Kind[keyof typeof Kind];

/** True for the kinds of report that end a run. */
export function endsRun(kind: Kind): boolean {
  return kind <= Kind.Interrupted;
}

/** How far a thread has got with a run. `ended` means that its last report is on the way. */
export type Phase = "pending" | "running" | "loading" | "revoked" | "condemned" | "ended";

/** Why a task failed outside its handler. */
export interface Fault {
  readonly message: string;
  readonly cause: unknown;
}

/** One call of a thread's logger. */
export interface LogEntry {
  readonly level: "Fatal" | "Error" | "Warn" | "Info" | "Debug" | "Trace";
  readonly message: ReadonlyArray<unknown>;
  readonly reasons: Reasons;
  readonly annotations: Record<string, unknown>;
}

/** Something for the host to know. */
export interface Message {
  readonly kind: Kind;
  readonly payload: Payload;
}

/** A message as the host reads it. The object and its payload are reused for the next report. */
export interface Report extends Message {
  /** For the end of a run: the window request that the thread runs next, or undefined if it has parked. */
  readonly claimed: number | undefined;
  /** For the end of a run: when it began, by the host's clock, and its milliseconds. */
  readonly began: number;
  readonly took: number;
}

/** What the host sends to a thread's event loop. */
export type Signal =
  | { readonly type: "interrupt" }
  | { readonly type: "grant"; readonly run: number; readonly elements: number }
  | { readonly type: "forget"; readonly sharedInput: number }
  | { readonly type: "leave" };

/** How many elements a streaming task may be ahead of its consumer. */
export const STREAM_LEAD = 16;

/** The longest payload that goes through shared memory. */
export const INLINE_LIMIT = 32 * 1024;

/** True if the payload can go through shared memory; otherwise it takes the port. */
export function isInline(payload: Payload): boolean {
  return (payload.attachments === undefined || payload.attachments.values.length === 0) &&
    payload.length <= INLINE_LIMIT;
}

/** What a thread needs to open its end of the channel. The port must be transferred. */
export interface Connection {
  readonly mailbox: SharedArrayBuffer;
  readonly reports: SharedArrayBuffer;
  /** Absent if this thread gets every task by hand-off. */
  readonly window: { readonly buffer: SharedArrayBuffer; readonly threadId: number } | undefined;
  /** Carries large payloads, shared inputs and task addresses. It is read synchronously, so it is never started. */
  readonly port: MessagePort;
}

/** Takes the next message from a port, if one is there. */
export function receive(port: MessagePort): unknown {
  return receiveMessageOnPort(port as never)?.message;
}
