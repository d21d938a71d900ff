import type * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Mirrored } from "../channel/memory/window.ts";
import {
  type Fault,
  type ForInbox,
  Kind,
  type Note,
  type Replies,
  type Report,
  type SendSignal,
  type ThreadSettings,
  type ThreadSlot,
  type WindowAccess,
} from "../channel/protocol.ts";
import { ReplyWriter } from "../channel/reply_bytes.ts";
import { type Deque, Inlet } from "../channel/subtasks/inlet.ts";
import { type EffectPart, isLoaded } from "../codec/built_in.ts";
import { decode } from "../codec/decode.ts";
import { reclaim } from "../codec/encode.ts";
import { loadEffect } from "../codec/load_effect.ts";
import type { Payload } from "../codec/payload.ts";
import { farId } from "../codec/shared_input.ts";
import { NO_CLASSES } from "../definition.ts";
import { process } from "../platform/process.ts";
import { ProcessHold } from "../platform/time/timers.ts";
import { soon } from "../platform/time/turns.ts";

/** One kind of thread: what it can do, and how to start one. */
export interface ThreadKind {
  /** True if its tasks run while the host does something else. Only then are windows and waiting for more results of use. */
  readonly isParallel: boolean;
  /** True if its threads are in other processes, which some values cannot reach. */
  readonly isElsewhere?: boolean;
  /** True if its threads run in parallel, and are reached by messages that take their time. */
  readonly sendsAhead?: boolean;
  /** Completes when the host can afford to start one. */
  readonly turnToStart?: Effect.Effect<void>;
  /** It may throw. */
  start(spec: ThreadSpec): Thread;
}

/** What a pool says when it starts a thread. */
export interface ThreadSpec extends Pick<ThreadSettings, "name" | "taskLimit" | "startTimeout"> {
  readonly threadData: Payload;
  readonly window: WindowAccess | undefined;
  /** The pool's services. */
  readonly context: Context.Context<never>;
  /** Called, never from within a method of the thread, when there may be news of it. */
  readonly wake: () => void;
}

/** Threads import their code by URL. Nothing calls this: naming that code has Deno fetch and cache it with the host's. */
export const threadsCode = (): unknown => import("../thread.ts");

/** What a Worker or a child process is told at its start. */
export function settingsFor({ name, threadData, taskLimit, startTimeout }: ThreadSpec): ThreadSettings {
  return {
    name,
    threadData: threadData.toPort(),
    taskLimit,
    startTimeout,
    argv: process?.argv ?? [],
    firstId: farId(),
  };
}

/** A thread, as its pool sees it. Each transport fills in the rest, and has or lacks each of the capabilities. */
export abstract class Thread {
  readonly memory?: SharesMemory;
  readonly sendAhead?: SendsAhead;
  /** Gives its frames now, each after a line break, even while it computes. They are none if it does not answer soon. */
  stack?: () => Promise<string>;
  /** How long a forced stop is known to take. */
  stopMillis = 0;
  protected holdsProcess = true;
  protected readonly wake: () => void;
  readonly #hold = new ProcessHold();
  /** The shared inputs that it has been sent. */
  readonly #supplied = new Set<number>();
  #replies: ReplyWriter | undefined;
  #subtasks: Inlet | undefined;
  #isLeaving = false;
  #isOnHold = false;
  #isSpent = false;
  #crash: Fault | undefined;
  #ended: Partial<Fault> | undefined;

  constructor(wake: () => void) {
    this.wake = wake;
  }

  abstract readonly signal: SendSignal;
  /** Sends what the thread must have before a request names it. */
  abstract post(message: ForInbox): void;
  /** One of the slots that a report has named. */
  abstract slot(index: number): ThreadSlot;
  /** Changes the windows that the thread may claim from, until its next hand-off. */
  abstract setClaims(claims: number): void;
  /** Sets how many tasks the thread may hold. At first it is one. */
  abstract setLimit(tasks: number): void;
  /** Stops the thread by force. This can miss: watch `ended`. */
  abstract stop(): void;
  /** Once a report has ended a run, the slot's next run is current. */
  protected abstract read(): Report | undefined;
  protected abstract note(note: Note): void;
  protected abstract postReplies(replies: Replies, moved: Array<Transferable>): void;
  /** Asks for one `wake` when there are reports. */
  protected abstract awaitReports(expected: number): void;

  /** True while it serves a stream that a task moved out. */
  abstract get isServing(): boolean;

  /** Set once the thread has really ended. It has what is known of why. */
  get ended(): Partial<Fault> | undefined {
    return this.#isOnHold ? undefined : this.#ended;
  }

  /** True while the host loads what it needs to read the next reports. Until then, nothing is known of the thread. */
  get isOnHold(): boolean {
    return this.#isOnHold;
  }

  /** The same, from when it says that it has crashed. */
  get death(): Partial<Fault> | undefined {
    return this.#crash ?? this.ended;
  }

  /** True if its event loop has seen the order to leave. */
  get isLeaving(): boolean {
    return this.#isLeaving;
  }

  /** True once it has asked to be replaced. */
  get isSpent(): boolean {
    return this.#isSpent;
  }

  /** Absent until it has had a subtask that another thread could run. */
  get subtasks(): Inlet | undefined {
    return this.#subtasks;
  }

  /** The next pending report. Ask until there is none. */
  nextReport(): Report | undefined {
    for (let report; !this.#isOnHold && (report = this.read()) !== undefined;) {
      if (report.kind === Kind.Note) this.#note(decode(report.payload, NO_CLASSES) as Note);
      else if (report.kind === Kind.Leaving) this.#isLeaving = true;
      else if (report.kind !== Kind.Crashed) return report;
      else {
        this.#crash = decode(report.payload, NO_CLASSES) as Fault;
        soon(this.wake);
      }
    }
    return undefined;
  }

  /** Asks for one `wake`. The thread has `expected` tasks ahead of it; with none, it lets the process exit. */
  watch(expected: number): void {
    this.#hold.set(expected > 0 && this.holdsProcess);
    if (!this.#isOnHold) this.awaitReports(expected);
  }

  /** Sends those shared inputs of a payload that the thread does not have. */
  sendShared({ attachments }: Payload): void {
    for (const { content } of attachments?.shared?.values() ?? []) {
      if (!this.#supplied.has(content.id)) this.post(content);
      this.#supplied.add(content.id);
    }
  }

  /** Has the thread let go of a shared input, if it has that. */
  forget(sharedInput: number): void {
    if (!this.#supplied.delete(sharedInput)) return;
    this.post(sharedInput);
    this.signal({ type: "readInbox" });
  }

  /** Answers a handler's question. The answers of one moment go together. */
  reply(id: number, payload: Payload): void {
    const replies = this.#replies ??= new ReplyWriter();
    if (replies.isEmpty) soon(this.#flushReplies);
    replies.add(id, payload);
    reclaim(payload);
  }

  readonly #flushReplies = (): void => {
    const [replies, moved] = this.#replies!.take();
    if (this.#ended === undefined) this.postReplies(replies, moved);
  };

  markEnded(ended: Partial<Fault>): void {
    this.#ended ??= ended;
    soon(this.wake);
  }

  /** Releases what the host holds. An abandoned thread still sets `ended` and wakes, if it ever ends. */
  close(): void {
    this.#hold.close();
    this.#subtasks?.close();
  }

  #note(note: Note): void {
    if ("isSpent" in note) this.#isSpent = true;
    else if (!("needs" in note)) this.note(note);
    else if (!isLoaded(note.needs)) this.#load(note.needs);
  }

  /** If it cannot be loaded, the value that needs it fails its task. */
  async #load(part: EffectPart): Promise<void> {
    this.#isOnHold = true;
    await loadEffect(part).catch(() => {});
    this.#isOnHold = false;
    this.wake();
  }

  protected openInlet(deque: Deque): Inlet {
    return this.#subtasks ??= new Inlet(deque, this.signal, this.wake);
  }
}

/** For a thread of the host's own process. */
export interface SharesMemory {
  /** True while it loads code, when a stop could panic the process. */
  readonly isLoading: boolean;
  /** Spins for a report, if the thread's tasks are so short that this beats sleeping. True if one is there. */
  awaitBriefly(): boolean;
}

/** For a thread that cannot reach the pool's window. */
export interface SendsAhead {
  /** Has the host claim jobs for it, which go with the hand-off of `first`. */
  take(first: Mirrored, claim: (accepts: (request: Mirrored) => boolean) => Mirrored | undefined): void;
  /** For a thread that has ended, and a job whose claim it has not reported. */
  mayHaveBegun(request: Mirrored): boolean;
}
