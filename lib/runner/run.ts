import type { Payload } from "../codec/payload.ts";
import { type Kind, type Message, STREAM_LEAD } from "../channel/protocol.ts";
import type { TaskContext } from "../task.ts";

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
}

/** One run of one task, and the context that its handler sees. */
export class Run implements TaskContext {
  readonly #channel: RunChannel;
  #threadData: unknown;
  #aborted = false;
  #ended = false;
  #controller: AbortController | undefined;
  #credit = STREAM_LEAD;
  #onCredit: (() => void) | undefined;
  #onAbort: (() => void) | undefined;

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

  get isInterrupted(): boolean {
    return this.#aborted || (!this.#ended && this.#channel.interrupted);
  }

  get hasEnded(): boolean {
    return this.#ended;
  }

  begin(threadData: unknown): void {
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
    this.#onCredit?.();
  }

  /** Like listening to `signal`, at a fraction of the cost. There is room for one callback. */
  onAbort(callback: () => void): void {
    this.listen();
    if (this.#aborted) callback();
    else this.#onAbort = callback;
  }

  /** Detaches the context from the channel, whose flag will soon be about another run. */
  end(): void {
    this.#ended = true;
    this.#onAbort = this.#onCredit = undefined;
  }

  send(kind: Kind, payload: Payload): void {
    this.#channel.send({ kind, payload });
  }

  /** Lets a streaming task send more elements. */
  grant(elements: number): void {
    this.#credit += elements;
    this.#onCredit?.();
  }

  /** Uses up the credit for one element. If it was the last, returns a promise for more, or for interruption. */
  spend(): Promise<void> | undefined {
    if (--this.#credit > 0 || this.isInterrupted) return undefined;
    return new Promise((resolve) => this.#onCredit = resolve);
  }
}
