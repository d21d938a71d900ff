import { setImmediate } from "node:timers";
import * as Effect from "effect/Effect";
import { HostEnd } from "../channel/host_end.ts";
import type {
  OwnWindow,
  Report,
  Signal,
  SignalPort,
  SubtaskSource,
  ThreadSlot,
  WindowAccess,
} from "../channel/protocol.ts";
import { Watcher } from "../channel/watcher.ts";
import type { Payload } from "../codec/payload.ts";
import type { SharedInput } from "../codec/shared_input.ts";
import type { Address } from "../definition.ts";
import { moduleFor } from "../platform/entry.ts";
import type { Spawn, Spawned } from "../platform/spawn.ts";
import { threadPort } from "../platform/thread_port.ts";
import { ProcessHold } from "../platform/timers.ts";
import { soon } from "../platform/turns.ts";
import { MAIN_URL, type ThreadStart } from "../runner/main.ts";
import { settingsFor } from "./settings.ts";
import type { Thread, ThreadKind, ThreadSpec } from "./thread.ts";

/** Making a Worker blocks the host for tens of milliseconds, so all pools together make one per turn of the event loop. */
let lastTurn: Promise<unknown> = Promise.resolve();
const turnToStart = Effect.asVoid(
  Effect.promise(() => lastTurn = lastTurn.then(() => new Promise((done) => setImmediate(done)))),
);

/** Real threads: the Workers that `spawn` starts. */
export function workerThreads(spawn: Spawn, entry: string | undefined): ThreadKind {
  return {
    usesWindow: true,
    isParallel: true,
    isElsewhere: false,
    turnToStart,
    start: (spec) => new WorkerThread(spec, spawn, moduleFor("thread", MAIN_URL, entry)),
  };
}

/** A Deno Worker, and the host's end of the channel to it. */
class WorkerThread implements Thread {
  readonly #name: string;
  readonly #end: HostEnd;
  readonly #watcher: Watcher;
  readonly #signals: MessagePort;
  /** The same, for as long as the thread lives. */
  readonly #port: SignalPort = { postMessage: (signal, moved) => this.#signal(signal, moved) };
  readonly #worker: Spawned;
  readonly #hold: ProcessHold;
  #ended: Thread["ended"];
  #isClosed = false;

  /** Throws what `spawn` throws. */
  constructor(spec: ThreadSpec, spawn: Spawn, url: string) {
    const { name, window, wake } = spec;
    this.#name = name;
    this.#end = new HostEnd(window, this.#port, wake);
    this.#watcher = new Watcher(this.#end.reports, wake);
    const { host, thread: signals } = threadPort(() => this.#worker?.exited?.then(() => onEnd({})) ?? onEnd({}));
    this.#signals = host;
    const onEnd = (ended: NonNullable<Thread["ended"]>): void => {
      this.#ended ??= ended;
      host.close();
      this.#release();
      soon(wake);
    };

    const { connection } = this.#end, data: ThreadStart = { ...settingsFor(spec), connection, signals };
    try {
      const transfer = [connection.port, signals];
      this.#worker = spawn({ name, url, data, transfer, onError: (cause) => onEnd({ cause }) });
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

  get isLeaving(): boolean {
    return this.#end.mailbox.isLeaving;
  }

  get isLoading(): boolean {
    return this.#end.mailbox.isLoading;
  }

  get subtasks(): SubtaskSource | undefined {
    return this.#end.inlet;
  }

  get isServing(): boolean {
    return this.#end.streams.areServed;
  }

  introduce(address: Address): void {
    this.#end.introduce(address);
  }

  slot(index: number): ThreadSlot {
    return this.#end.slot(index);
  }

  connect(which: OwnWindow, window: WindowAccess): void {
    this.#end.connect(which, window);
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

  setClaims(claims: number): void {
    this.#end.mailbox.setClaims(claims);
  }

  setLimit(tasks: number): void {
    this.#end.mailbox.setLimit(tasks);
    this.#signal({ type: "room" });
  }

  forget(input: SharedInput): void {
    this.#end.forget(input);
  }

  reply(id: number, payload: Payload): void {
    payload.post(this.#port, { type: "reply", id });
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

  #signal(signal: Signal, moved: Array<Transferable> = []): void {
    if (this.#ended === undefined) this.#signals.postMessage(signal, moved);
  }
}
