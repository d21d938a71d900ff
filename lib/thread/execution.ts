import { type Kind, type Message, STREAM_LEAD } from "../channel/protocol.ts";
import type { Payload } from "../channel/codec/payload.ts";
import type { TaskContext } from "../task.ts";

/** A running task's way to its pool: through shared memory from a thread, or by plain calls on the host. */
export interface Outlet {
  readonly threadName: string;
  /** True if the current task has been flagged. */
  readonly interrupted: boolean;
  /** Sends a report that ends no task. */
  send(message: Message): void;
  /** Brackets the loading of code, during which the thread must not be stopped. False if it is condemned. */
  setLoading(loading: boolean): boolean;
  /** Notes that the handler is about to be called, so that the task must never be tried again. */
  begin(): void;
}

/** One run of one task, and the context that its handler sees. */
export class Execution implements TaskContext {
  threadData: unknown;
  readonly #outlet: Outlet;
  #aborted = false;
  #ended = false;
  #controller: AbortController | undefined;
  #credit = STREAM_LEAD;
  #onCredit: (() => void) | undefined;
  #onAbort: (() => void) | undefined;

  constructor(outlet: Outlet) {
    this.#outlet = outlet;
  }

  get threadName(): string {
    return this.#outlet.threadName;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.isInterrupted) this.#controller.abort();
    return this.#controller.signal;
  }

  // A getter, so that it works when destructured and costs nothing when unused.
  get interrupted(): () => boolean {
    return () => this.isInterrupted;
  }

  get isInterrupted(): boolean {
    return this.#aborted || (!this.#ended && this.#outlet.interrupted);
  }

  get hasEnded(): boolean {
    return this.#ended;
  }

  get outlet(): Outlet {
    return this.#outlet;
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
    if (this.#aborted) callback();
    else this.#onAbort = callback;
  }

  /** Detaches the context from the outlet, whose flag will soon be about another task. */
  end(): void {
    this.#ended = true;
  }

  send(kind: Kind, payload: Payload): void {
    this.#outlet.send({ kind, payload });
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
