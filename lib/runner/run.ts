import type { Payload } from "../codec/payload.ts";
import { Kind, type LogEntry, type Message, STREAM_LEAD } from "../channel/protocol.ts";
import type { Heritage, Trailer } from "../codec/trailer.ts";
import type { TaskSet } from "../definition.ts";
import type { TaskContext } from "../task.ts";
import { encodeNews, sendable } from "./outcome.ts";
import { SubtaskPromise, type UnseenFailure } from "./subtask_promise.ts";

/** A run's way to its pool: through shared memory from a thread, or by plain calls on the host. */
export interface RunChannel {
  readonly threadName: string;
  /** True if the current run has been flagged. */
  readonly interrupted: boolean;
  /** Sends a report that ends no run. */
  send(message: Message): void;
  /** Brackets the loading of code, during which the thread must not be stopped. False if it is condemned. */
  setLoading(loading: boolean): boolean;
  /** Notes that the handler is about to be called, so that the task must never be tried again. */
  begin(): void;
  /** Notes that the handler can learn of an interruption, and so deserves time to clean up. */
  listen(): void;
  /** For a streaming run that may send no more: how many more it now may. If none, the run's `grant` follows. */
  takeGrant(): number;
  /** Called once at most, for a run that is to have subtasks. */
  family(run: Run): Family;
}

/** The parent of one subtask. */
export interface Receiver {
  /** What the subtask is to know of its submitter. Throws `Uncloneable`. */
  trailerFor(set: TaskSet): Trailer | undefined;
  /** Is told how it ended. For a fault, `content` is the pool's error. */
  receive(kind: Kind, content: unknown): void;
}

/** A run's subtasks. */
export interface Family {
  /** Throws a `TypeError` for what is no task. */
  fork(task: unknown, receiver: Receiver): { cancel(): void };
  cancelChildren(): void;
  /** What to report of a run that has ended. It may have to wait for subtasks to stop. */
  conclude(outcome: Message): Message | Promise<Message>;
}

/** One run of one task, and the context that its handler sees. */
export class Run implements TaskContext {
  readonly #channel: RunChannel;
  #threadData: unknown;
  #heritage: Heritage | undefined;
  #family: Family | undefined;
  #unseen: Array<UnseenFailure> | undefined;
  #begun = false;
  #aborted = false;
  #ended = false;
  #controller: AbortController | undefined;
  #credit = STREAM_LEAD;
  #onCredit: (() => void) | undefined;
  #onAbort: (() => void) | undefined;
  #onLeave: (() => void) | undefined;

  constructor(channel: RunChannel) {
    this.#channel = channel;
  }

  get threadName(): string {
    return this.#channel.threadName;
  }

  get threadData(): unknown {
    return this.#threadData;
  }

  get signal(): AbortSignal {
    this.listen();
    this.#controller ??= new AbortController();
    if (this.isInterrupted) this.#controller.abort();
    return this.#controller.signal;
  }

  // A getter, so that it works when destructured and costs nothing when unused.
  get interrupted(): () => boolean {
    this.listen();
    return () => this.isInterrupted;
  }

  get subtask(): TaskContext["subtask"] {
    return (task) => {
      const receiver = new SubtaskPromise(this, this.#heritage);
      try {
        this.fork(task, receiver);
      } catch (error) {
        return Promise.reject(error);
      }
      return receiver.promise as Promise<unknown> as Promise<never>;
    };
  }

  get isInterrupted(): boolean {
    return this.#aborted || (!this.#ended && this.#channel.interrupted);
  }

  get hasBegun(): boolean {
    return this.#begun;
  }

  get hasEnded(): boolean {
    return this.#ended;
  }

  begin(threadData: unknown, heritage: Heritage | undefined): void {
    this.#begun = true;
    this.#heritage = heritage;
    this.#threadData = threadData;
    this.#channel.begin();
  }

  listen(): void {
    if (!this.#ended) this.#channel.listen();
  }

  setLoading(loading: boolean): boolean {
    return this.#channel.setLoading(loading);
  }

  abort(): void {
    if (this.#aborted || this.#ended) return;
    this.#aborted = true;
    this.#controller?.abort();
    this.#onAbort?.();
    this.#onLeave?.();
    this.#family?.cancelChildren();
    this.#onCredit?.();
  }

  /** Like listening to `signal`, at a fraction of the cost. There is room for one callback. */
  onAbort(callback: () => void): void {
    this.listen();
    if (this.#aborted) callback();
    else this.#onAbort = callback;
  }

  /** Calls back if the run is interrupted, and as it ends. Calls after the first add to it. */
  onLeave(callback: () => void): void {
    const earlier = this.#onLeave;
    this.#onLeave = earlier === undefined ? callback : () => (earlier(), callback());
  }

  /** Throws if the run has ended, or is given what is no task. */
  fork(task: unknown, receiver: Receiver): { cancel(): void } {
    if (this.#ended) throw new Error("Cannot start a subtask as its parent task has ended; await it in the handler");
    return this.joinFamily().fork(task, receiver);
  }

  joinFamily(): Family {
    return this.#family ??= this.#channel.family(this);
  }

  noteUnseen(failure: UnseenFailure): void {
    const unseen = this.#unseen ??= [];
    // Whenever the list has doubled, so that a long run keeps few.
    if (Number.isInteger(Math.log2(unseen.push(failure)))) this.#unseen = unseen.filter((it) => !it.promise.isSeen);
  }

  /**
   * Detaches the context from the channel, whose flag will soon be about another run, and cancels the subtasks that
   * are left. Returns what to report, which comes later if some of those run on.
   */
  end(outcome: Message): Message | Promise<Message> {
    const family = this.#family;
    this.#onLeave?.();
    this.#ended = true;
    this.#onLeave =
      this.#onAbort =
      this.#onCredit =
      this.#family =
        undefined;
    if (family === undefined) return outcome;
    family.cancelChildren();
    for (const { promise, error } of this.#unseen?.splice(0) ?? []) if (!promise.isSeen) this.#logUnseen(error);
    return family.conclude(outcome);
  }

  send(kind: Kind, payload: Payload): void {
    this.#channel.send({ kind, payload });
  }

  /** Lets a streaming task send more elements. */
  grant(elements: number): void {
    if ((this.#credit += elements) > 0) this.#onCredit?.();
  }

  /** Uses up the credit for one element. If it was the last, returns a promise for more, or for interruption. */
  spend(): Promise<void> | undefined {
    if (--this.#credit > 0 || this.isInterrupted || (this.#credit += this.#channel.takeGrant()) > 0) return undefined;
    return new Promise((resolve) => this.#onCredit = resolve);
  }

  #logUnseen(error: unknown): void {
    const message = ["A subtask failed, and nothing awaited it"];
    const entry: LogEntry = { level: "Error", message, reasons: [["Fail", sendable(error)]], annotations: {} };
    this.send(Kind.TaskLog, encodeNews(entry));
  }
}
