import { clearInterval, setInterval } from "node:timers";
import { HostEnd } from "../channel/host_end.ts";
import type { Request, Signal } from "../channel/protocol.ts";
import type { ReportListener } from "../channel/reports.ts";
import { Watcher } from "../channel/watcher.ts";
import type { Address } from "../definition.ts";
import { type Boot, MAIN_URL } from "./main.ts";
import type { Spawn, Spawned } from "./spawn.ts";
import type { Thread, ThreadSpec } from "./thread.ts";

/** A real thread: a Deno Worker, and the host's end of the channel to it. */
export class WorkerThread implements Thread {
  ended: Thread["ended"];
  readonly #end: HostEnd;
  readonly #watcher: Watcher;
  readonly #lifeline: MessagePort;
  readonly #worker: Spawned;
  /** Keeps the process alive while the thread has work, which neither an unreferenced Worker nor a wait does. */
  readonly #anchor: ReturnType<typeof setInterval>;

  /** Throws what `spawn` throws. */
  constructor({ name, threadData, window, taskLimit, wake }: ThreadSpec, spawn: Spawn) {
    this.#end = new HostEnd(window);
    this.#watcher = new Watcher(this.#end.reports, wake);
    const { port1, port2 } = new MessageChannel();
    this.#lifeline = port1;
    const onEnd = (ended: NonNullable<Thread["ended"]>): void => {
      this.ended ??= ended;
      port1.close();
      queueMicrotask(wake);
    };
    port1.addEventListener("close", () => onEnd({}));
    port1.start();
    (port1 as MessagePort & { unref(): void }).unref();

    const { wiring } = this.#end;
    const data: Boot = { name, wiring, lifeline: port2, threadData: threadData.toParcel(), taskLimit };
    try {
      const transfer = [wiring.port, port2];
      this.#worker = spawn({ name, url: MAIN_URL, data, transfer, onError: (cause) => onEnd({ cause }) });
    } catch (error) {
      port1.close();
      this.#end.close();
      throw error;
    }
    this.#anchor = setInterval(() => {}, 2 ** 30);
  }

  get answered(): boolean {
    return this.#end.mailbox.answered;
  }

  get begun(): boolean {
    return this.#end.mailbox.begun;
  }

  introduce(address: Address): void {
    this.#end.introduce(address);
  }

  handOff(request: Request, cursor: number, recall: boolean): void {
    this.#end.handOff(request, cursor, recall);
  }

  read(listener: ReportListener): void {
    this.#end.read(listener);
  }

  watch(expected: number): void {
    if (expected > 0) this.#anchor.ref();
    else this.#anchor.unref();
    this.#watcher.watch(expected);
  }

  awaitBriefly(): boolean {
    return this.#watcher.awaitBriefly();
  }

  recall(): void {
    this.#end.mailbox.recall();
  }

  interrupt(which: "current" | "all"): void {
    this.#end.mailbox.interrupt(which);
    this.#signal({ type: "interrupt" });
  }

  grant(elements: number): void {
    this.#signal({ type: "grant", ticket: this.#end.mailbox.ticket, elements });
  }

  condemn(phase: "running" | "loading"): boolean {
    return this.#end.mailbox.condemn(phase);
  }

  leave(): void {
    this.#signal({ type: "leave" });
  }

  stop(): void {
    this.#worker.terminate();
  }

  close(): void {
    clearInterval(this.#anchor);
    this.#watcher.close();
    this.#end.close();
    // A web Worker that ended by itself holds the process until it is terminated as well.
    if (this.ended !== undefined) this.#worker.terminate();
  }

  #signal(signal: Signal): void {
    if (this.ended === undefined) this.#lifeline.postMessage(signal);
  }
}
