import process from "node:process";
import { setImmediate } from "node:timers";
import * as Effect from "effect/Effect";
import { HostEnd } from "../channel/host_end.ts";
import type { Phase, Report, Request, Signal } from "../channel/protocol.ts";
import { Watcher } from "../channel/watcher.ts";
import type { SharedInput } from "../codec/shared_input.ts";
import type { Address } from "../definition.ts";
import type { Spawn, Spawned } from "../platform/spawn.ts";
import { threadPort } from "../platform/thread_port.ts";
import { ProcessHold } from "../platform/timers.ts";
import { soon } from "../platform/turns.ts";
import { MAIN_URL, type ThreadStart } from "../runner/main.ts";
import type { Thread, ThreadKind, ThreadSpec } from "./thread.ts";

/** Making a Worker blocks the host for tens of milliseconds, so all pools together make one per turn of the event loop. */
let lastTurn: Promise<unknown> = Promise.resolve();
const turnToStart = Effect.asVoid(
  Effect.promise(() => lastTurn = lastTurn.then(() => new Promise((done) => setImmediate(done)))),
);

/** Real threads: the Workers that `spawn` starts. */
export function workerThreads(spawn: Spawn): ThreadKind {
  return { sharesMemory: true, isParallel: true, turnToStart, start: (spec) => new WorkerThread(spec, spawn) };
}

/** A Deno Worker, and the host's end of the channel to it. */
class WorkerThread implements Thread {
  readonly #name: string;
  readonly #end: HostEnd;
  readonly #watcher: Watcher;
  readonly #signals: MessagePort;
  readonly #worker: Spawned;
  readonly #hold: ProcessHold;
  #ended: Thread["ended"];
  #isClosed = false;

  /** Throws what `spawn` throws. */
  constructor({ name, threadData, window, taskLimit, wake }: ThreadSpec, spawn: Spawn) {
    this.#name = name;
    this.#end = new HostEnd(window, wake);
    this.#watcher = new Watcher(this.#end.reports, wake);
    const { host, thread: signals } = threadPort(() => onEnd({}));
    this.#signals = host;
    const onEnd = (ended: NonNullable<Thread["ended"]>): void => {
      this.#ended ??= ended;
      host.close();
      this.#release();
      soon(wake);
    };

    const { connection } = this.#end, { argv } = process;
    const data: ThreadStart = { name, connection, signals, threadData: threadData.toPort(), taskLimit, argv };
    try {
      const transfer = [connection.port, signals];
      this.#worker = spawn({ name, url: MAIN_URL, data, transfer, onError: (cause) => onEnd({ cause }) });
    } catch (error) {
      host.close();
      this.#end.close();
      throw error;
    }
    this.#hold = new ProcessHold();
  }

  get ended(): Thread["ended"] {
    return this.#ended;
  }

  get run(): number {
    return this.#end.mailbox.run;
  }

  get phase(): Phase {
    return this.#end.mailbox.phase;
  }

  get answered(): boolean {
    return this.#end.mailbox.answered;
  }

  get begun(): boolean {
    return this.#end.mailbox.begun;
  }

  get listens(): boolean {
    return this.#end.mailbox.listens;
  }

  get isServing(): boolean {
    return this.#end.streams.areServed;
  }

  introduce(address: Address): void {
    this.#end.introduce(address);
  }

  handOff(request: Request, cursor: number, recall: boolean): void {
    this.#end.handOff(request, cursor, recall);
  }

  nextReport(): Report | undefined {
    return this.#end.nextReport();
  }

  watch(expected: number): void {
    this.#hold.set(expected > 0);
    this.#watcher.watch(expected);
  }

  awaitBriefly(): boolean {
    return this.#watcher.awaitBriefly();
  }

  recall(): void {
    this.#end.mailbox.recall();
  }

  interrupt(which: "current" | "all"): boolean {
    const inTime = this.#end.mailbox.interrupt(which);
    this.#signal({ type: "interrupt" });
    return inTime;
  }

  grant(elements: number): void {
    this.#signal({ type: "grant", run: this.run, elements });
  }

  supply({ payload }: Request): void {
    this.#end.supply(payload);
  }

  forget(input: SharedInput): void {
    if (this.#end.forget(input)) this.#signal({ type: "forget", sharedInput: input.content.id });
  }

  revoke(): boolean {
    return this.#end.revoke();
  }

  condemn(phase: "running" | "loading" | "revoked"): boolean {
    return this.#end.mailbox.condemn(phase);
  }

  leave(): void {
    this.#signal({ type: "leave" });
  }

  stop(): void {
    if (this.#end.mailbox.claimEnding()) this.#worker.terminate();
  }

  close(): void {
    this.#isClosed = true;
    this.#hold.close();
    this.#watcher.close();
    this.#end.close();
    this.#end.streams.threadEnded(this.#name);
    this.#release();
  }

  /** A web Worker that ended by itself holds the process until it is terminated as well. */
  #release(): void {
    if (this.#isClosed && this.#ended !== undefined) this.#worker.terminate();
  }

  #signal(signal: Signal): void {
    if (this.#ended === undefined) this.#signals.postMessage(signal);
  }
}
