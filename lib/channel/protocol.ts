/** What the host and a thread say to each other. */
import type { EffectPart } from "../codec/built_in.ts";
import type { Reasons } from "../codec/cause.ts";
import { INLINE_LIMIT, type Payload, type PortPayload } from "../codec/payload.ts";
import type { SharedContent } from "../codec/shared_input.ts";
import type { Address, Definition } from "../definition.ts";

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
  /** Note when the handler is called, since it has a time limit. */
  Timed: 2,
  /** The caller has a tracer, which wants the handler's spans. */
  Spans: 4,
  /** The host submits such tasks one by one, and so is likely to be busy with more. */
  Single: 8,
  /** The task gets a span of its own, on the host. */
  Traced: 16,
} as const;

/** These bits of the flags hold the caller's minimum log level, as an index into `LogLevel.values`. */
export const LOG_LEVEL_SHIFT = 5, LOG_LEVEL_MASK: number = 7 << LOG_LEVEL_SHIFT;

/** The flags from this bit up hold how far a subtask is below the task that a user submitted, which has 0. */
export const DEPTH_SHIFT = 8;

/** A subtask that is deeper than this fails the task at the top. */
export const MAX_SUBTASK_DEPTH = 100_000;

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
  /** The task was interrupted before its handler started, or interrupted itself. */
  Interrupted: 7,
  /** The run had been revoked when the thread came to it. */
  Revoked: 8,
  /** The thread has started, and its first slot is parked. */
  Ready: 9,
  /** The thread is loading code for its task. True if the handler has been called. */
  Loading: 10,
  /** The thread waits for an input that the host has kept, or for the shared inputs of its task. */
  NeedsInput: 11,
  /** The handler's time runs from now: it is being called with a time limit, or it goes on after some loading. */
  Started: 12,
  /** One element of a streaming task. */
  Element: 13,
  /** A {@linkcode LogEntry} from the running task. */
  TaskLog: 14,
  /** A {@linkcode LogEntry} from a fiber that outlives tasks, such as a layer's. */
  ThreadLog: 15,
  /** A {@linkcode Fault}, from an uncaught error. The thread reports nothing after it. */
  Crashed: 16,
  /** The request of this claim, which was sent ahead, has come back. */
  Returned: 17,
  /** All that the thread holds is awaiting, and it has taken another slot into use. */
  Room: 18,
  /** The thread's event loop has seen the order to leave. */
  Leaving: 19,
  /** A {@linkcode Note}. */
  Note: 20,
  /** The thread's deque has a subtask, and the host had asked to be told. */
  Forked: 21,
  /** The input of a subtask that does not fit the deque. A note has said which. */
  Spilled: 22,
  /** The ticket of a subtask that has left the thread, and is cancelled. */
  Withdrawn: 23,
  /** The thread's runs wait for subtasks, and it has none to run. It has a parked slot, which may be this one. */
  Hungry: 24,
  /** The name of a subtask that would be too deep. */
  TooDeep: 25,
  /** How many subtasks a run and its own made in this thread. */
  SubtaskCount: 26,
  /** A {@linkcode PoolFault}: the outcome of a subtask that the pool has failed. */
  PoolError: 27,
  /** A question for the host: its number, its `Topic` and its content. */
  Ask: 28,
  /** `Observations`: spans, and updates of metrics. */
  Observed: 29,
  /** The thread now keeps state for the key of the slot's task, under this number. Negated: it no longer does. */
  Resident: 30,
  /** The loading is over, and the handler has yet to be called. */
  Loaded: 31,
  /** Added to a kind that ends a run: the run has that outcome, and goes on until its cancelled subtasks have ended. */
  Early: 32,
} as const;

/** One of the values of {@linkcode Kind}. */
export type Kind = typeof Kind[keyof typeof Kind];

/** True for the kinds of report that end a run. */
export function endsRun(kind: Kind): boolean {
  return kind <= Kind.Revoked;
}

/** What became of the slot that a report is about. */
export const Next = {
  /** It goes on with its run. */
  Stays: 0,
  /** It waits for a hand-off. */
  Parked: 1,
  /** It is no longer in use. */
  Freed: 2,
  /** It has claimed a request from the pool's window. */
  ClaimedCommon: 3,
  /** It has claimed a request from the window of the thread's lane. */
  ClaimedOwn: 4,
  /** It has claimed one of the subtasks that the host has stolen ahead for the thread. */
  ClaimedStolen: 5,
} as const;

/** One of the values of {@linkcode Next}. */
export type Next = typeof Next[keyof typeof Next];

/** True if the slot has found its next task by itself. */
export function hasClaimed(next: Next): boolean {
  return next >= Next.ClaimedCommon;
}

/** The bits that say which windows a thread may claim from. It looks in the highest first. */
export const Claim = { None: 0, Common: 1, Own: 2, Stolen: 4 } as const;

/** A window that one thread has to itself. */
export type OwnWindow = typeof Claim.Own | typeof Claim.Stolen;

/** How far a thread has got with a run. `ended` means that its last report is on the way. */
export type Phase = "pending" | "running" | "loading" | "revoked" | "condemned" | "ended";

/** Why a task failed outside its handler. */
export interface Fault {
  readonly message: string;
  readonly cause: unknown;
}

/** One of the pool's errors, as the parent of a subtask is sent it. */
export interface PoolFault extends Fault {
  readonly tag: "NotCloneable" | "StartFailed" | "TaskCancelled" | "ThreadCrashed";
}

/** Memory that a thread has made, for the host or its guard. */
export type ThreadMemory =
  | { readonly replyWords: SharedArrayBuffer }
  | { readonly page: SharedArrayBuffer }
  | { readonly deque: SharedArrayBuffer };

/** What the host must know before it can read on. A set with no contents is no longer needed. */
export type Note =
  | { readonly needs: EffectPart }
  | { readonly isSpent: true }
  | ThreadMemory
  | { readonly address: Omit<Address, "isMain"> }
  | { readonly sharedSet: number; readonly contents: ReadonlyArray<SharedContent> }
  | { readonly spilled: Record<"ticket" | "slot" | "sharedSet" | "id" | "flags", number> };

/** A subtask that the host has taken from a thread. */
export interface Subtask extends Request {
  readonly definition: Definition;
  /** Its number in that thread. */
  readonly ticket: number;
  /** The slot of the run that it descends from. */
  readonly slot: number;
}

/** One call of a thread's logger. */
export interface LogEntry {
  readonly level: "Fatal" | "Error" | "Warn" | "Info" | "Debug" | "Trace";
  readonly message: ReadonlyArray<unknown>;
  readonly reasons: Reasons;
  readonly annotations: Record<string, unknown>;
  /** The id of the handler's own span that it was logged in. */
  readonly span?: string;
}

/** Something for the host to know. */
export interface Message {
  readonly kind: Kind;
  readonly payload: Payload;
}

/** A message as the host reads it. The object and its payload are reused for the next report. */
export interface Report extends Message {
  readonly slot: number;
  readonly next: Next;
  /** The sequence number of the request that the slot has claimed, if it has. */
  readonly claimed: number;
  /** For the end of a run: when it began, by the host's clock, and its milliseconds. An element has the latter too. */
  readonly began: number;
  readonly took: number;
}

/** Where a thread's reports go. */
export interface ReportSink {
  /** How far they have got. */
  readonly written: number;
  /** Makes room for a report. False if the host has so much to read that the thread should claim no more. */
  prepare(payload: Payload): boolean;
  write(slot: number, message: Message, next: Next, claimed: number, began: number, ended: number): void;
}

/** One slot of a thread, as the host sees it. "The current run" is the one that the reports read so far imply. */
export interface ThreadSlot {
  /** The id of the current run. */
  readonly run: number;
  readonly phase: Phase;
  /** True if the thread's event loop has seen the current run's interruption. */
  readonly answered: boolean;
  /** True if the current run's handler was called. Only reliable while the thread is not running. */
  readonly begun: boolean;
  /** For a run with a time limit: the real time since its handler is known to have been called. */
  readonly millisRun: number | undefined;
  /** True if that handler can learn of an interruption. */
  readonly listens: boolean;

  /** True while a thread without shared memory owes the host a sign of life. */
  readonly isSilent?: boolean;
  /** Gives a parked slot a task. The thread then claims from the windows in `claims`, the pool's from `cursor`. */
  handOff(request: Request, cursor: number, claims: number): void;
  /** Interrupts the current run, or it and every later one. True if its handler will never be called. */
  interrupt(which: "current" | "all"): boolean;
  /** Lets the current run send more elements. */
  grant(elements: number): void;
  /** Sends what the current run lacks, which the thread has asked for. */
  supply?(request: Request): void;
  /** Takes the current run back, unless the thread has taken it up or has been sent what it moves. A report ends it later. */
  revoke(isSpent: boolean): boolean;
  /** Wins the right to stop the thread. False if the current run is not in that phase. */
  condemn(phase: "running" | "loading" | "revoked"): boolean;
}

/** The outcome of a subtask that had left its thread. */
export interface Answer extends PortPayload {
  readonly ticket: number;
  readonly kind: Kind;
}

/** What a question is about. A callback's topic is its own number, which is above these. */
export const Topic = {
  /** A `ConfigRequest`. */
  Config: 0,
  /** The question of this number needs no answer any more. */
  Withdrawn: -1,
  /** The failure that answered the question of this number has been awaited. */
  Seen: -2,
  /** The CPU profile of this number, as JSON, or else `{ error }`. It gets no answer. */
  Profile: -3,
  /** Which of this thread's residents a job waits for. The answer lists their numbers. */
  Wanted: -4,
} as const;

/** Answers to questions, as `reply_bytes.ts` lays them out. */
export interface Replies {
  readonly replies: ArrayBuffer;
  readonly large: Array<PortPayload> | undefined;
}

/** What the host sends to a thread's event loop. */
export type Signal =
  | { readonly type: "interrupt"; readonly slot: number }
  | { readonly type: "room" }
  | { readonly type: "answers"; readonly answers: ReadonlyArray<Answer> }
  | { readonly type: "grant"; readonly slot: number }
  | { readonly type: "startProfile" | "stopProfile"; readonly id: number }
  | { readonly type: "readInbox" }
  | { readonly type: "leave" };

/** Sends a signal, and moves the listed parts of it. */
export type SendSignal = (signal: Signal, moved?: Array<Transferable>) => void;

/** What a thread keeps until a request needs it. A number is that of a shared input to forget. */
export type ForInbox = Address | SharedContent | number | Replies | {
  readonly which: OwnWindow;
  readonly window: WindowAccess;
};

/** How many elements a streaming task may be ahead of its consumer. */
export const STREAM_LEAD = 16;

/** True if the payload can go through shared memory; otherwise it takes the port. */
export function isInline(payload: Payload): boolean {
  return (payload.attachments === undefined || payload.attachments.values.length === 0) &&
    payload.length <= INLINE_LIMIT;
}

/** What one thread needs to claim from a window. */
export interface WindowAccess {
  readonly buffer: SharedArrayBuffer;
  /** Where to start looking. */
  readonly head: number;
  readonly threadId: number;
}

/** What any thread is started with. */
export interface ThreadSettings {
  readonly name: string;
  readonly threadData: PortPayload;
  /** After this many tasks the thread claims no more. */
  readonly taskLimit: number;
  readonly startTimeout: number;
  readonly argv: ReadonlyArray<string>;
  /** Where the thread starts to number its own shared inputs. */
  readonly firstId: number;
}

/** What a thread needs to open its end of the channel. The port must be transferred. */
export interface Connection {
  readonly mailbox: SharedArrayBuffer;
  readonly reports: SharedArrayBuffer;
  /** Absent if this thread gets every task by hand-off. */
  readonly window: WindowAccess | undefined;
  /** Carries large payloads, shared inputs and task addresses. It is read synchronously, so it is never started. */
  readonly port: MessagePort;
}
