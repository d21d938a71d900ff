import { setImmediate } from "node:timers";
import * as Effect from "effect/Effect";
import { HostDeque } from "../channel/subtasks/deque.ts";
import { type HostEnd, HostSlot } from "../channel/memory/host_slot.ts";
import { Inlet } from "../channel/subtasks/inlet.ts";
import { HostMailbox } from "../channel/memory/mailbox.ts";
import { Outbox } from "../channel/outbox.ts";
import {
  endsRun,
  Kind,
  type Note,
  type OwnWindow,
  receive,
  type Report,
  type Signal,
  type SignalPort,
  type WindowAccess,
} from "../channel/protocol.ts";
import { ReportReader } from "../channel/memory/reports.ts";
import { HostSlotWords, newPage, SLOTS_PER_PAGE } from "../channel/memory/slot_words.ts";
import { Watcher } from "../channel/memory/watcher.ts";
import { decode } from "../codec/decode.ts";
import { Payload, type PortPayload } from "../codec/payload.ts";
import type { SharedInput } from "../codec/shared_input.ts";
import { type Address, addressOf, NO_CLASSES } from "../definition.ts";
import { moduleFor } from "../platform/threads/entry.ts";
import { MovedStreams } from "../platform/threads/moved_streams.ts";
import type { Spawn, Spawned } from "../platform/threads/spawn.ts";
import { threadPort } from "../platform/threads/thread_port.ts";
import { ProcessHold } from "../platform/time/timers.ts";
import { soon } from "../platform/time/turns.ts";
import { MAIN_URL, type ThreadStart } from "../runner/main.ts";
import { settingsFor } from "./settings.ts";
import type { RunsApart, SharesMemory, Thread, ThreadKind, ThreadSpec } from "./thread.ts";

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

/** The shared-memory transport: a Deno Worker, and the host's end of the channel to it. */
class WorkerThread implements Thread, RunsApart, SharesMemory, HostEnd {
  readonly apart: RunsApart = this;
  readonly memory: SharesMemory = this;
  readonly mailbox = new HostMailbox();
  readonly reports = new ReportReader(() => this.#receive());
  readonly outbox: Outbox;
  readonly #name: string;
  readonly #watcher: Watcher;
  readonly #streams: MovedStreams;
  readonly #port: MessagePort;
  readonly #signalPort: MessagePort;
  /** The same, for as long as the thread lives. */
  readonly #signals: SignalPort = {
    postMessage: (signal: Signal, moved = []) => this.#ended ?? this.#signalPort.postMessage(signal, moved),
  };
  readonly #pages = [newPage()];
  readonly #slots: Array<HostSlot> = [];
  readonly #worker: Spawned;
  readonly #hold: ProcessHold;
  #inlet: Inlet | undefined;
  #ended: Thread["ended"];
  #isClosed = false;

  /** Throws what `spawn` throws. */
  constructor(spec: ThreadSpec, spawn: Spawn, url: string) {
    const { name, window, wake } = spec, { port1, port2: port } = new MessageChannel();
    const { host, thread: signals } = threadPort(() => this.#worker?.exited?.then(() => onEnd({})) ?? onEnd({}));
    this.#name = name;
    this.#port = port1;
    this.#signalPort = host;
    this.outbox = new Outbox(port1, this.#signals);
    this.#streams = new MovedStreams(wake);
    this.#watcher = new Watcher(this.reports, wake);
    const onEnd = (ended: NonNullable<Thread["ended"]>): void => {
      this.#ended ??= ended;
      host.close();
      this.#release();
      soon(wake);
    };

    const connection = {
      mailbox: this.mailbox.buffer,
      slots: this.#pages[0],
      reports: this.reports.buffer,
      window,
      port,
    };
    const data: ThreadStart = { ...settingsFor(spec), connection, signals };
    try {
      this.#worker = spawn({ name, url, data, transfer: [port, signals], onError: (cause) => onEnd({ cause }) });
    } catch (error) {
      host.close();
      port1.close();
      throw error;
    }
    this.#hold = new ProcessHold();
  }

  get ended(): Thread["ended"] {
    return this.#ended;
  }

  get isLeaving(): boolean {
    return this.mailbox.isLeaving;
  }

  get isLoading(): boolean {
    return this.mailbox.isLoading;
  }

  get isServing(): boolean {
    return this.#streams.areServed;
  }

  get subtasks(): Inlet | undefined {
    return this.#inlet;
  }

  slot(index: number): HostSlot {
    const page = this.#pages[Math.floor(index / SLOTS_PER_PAGE)];
    return this.#slots[index] ??= new HostSlot(index, new HostSlotWords(page, index), this);
  }

  introduce(address: Address): void {
    this.#port.postMessage(addressOf(address));
  }

  connect(which: OwnWindow, window: WindowAccess): void {
    this.#port.postMessage({ which, window });
  }

  sendInput(slot: number, input: Payload): void {
    if (input.moves) input.replaceMoved((item) => this.#streams.entering(item));
    input.post(this.#port, { slot });
  }

  nextReport(): Report | undefined {
    for (let report; (report = this.reports.read()) !== undefined;) {
      if (endsRun(report.kind)) this.#slots[report.slot].advance();
      else if (this.#consume(report)) continue;
      return report;
    }
    return undefined;
  }

  watch(expected: number): void {
    this.#hold.set(expected > 0);
    this.#watcher.watch(expected);
  }

  awaitBriefly(): boolean {
    return this.#watcher.awaitBriefly();
  }

  setClaims(claims: number): void {
    this.mailbox.setClaims(claims);
  }

  setLimit(tasks: number): void {
    this.mailbox.setLimit(tasks);
    this.#signals.postMessage({ type: "room" });
  }

  forget(input: SharedInput): void {
    this.outbox.forget(input);
  }

  reply(id: number, payload: Payload): void {
    payload.post(this.#signals, { type: "reply", id });
  }

  leave(): void {
    this.#signals.postMessage({ type: "leave" });
  }

  stop(): void {
    if (this.mailbox.claimEnding()) this.#worker.terminate();
  }

  close(): void {
    this.#isClosed = true;
    this.#hold.close();
    this.#watcher.close();
    this.#port.close();
    this.#inlet?.close();
    this.#streams.threadEnded(this.#name);
    this.#release();
  }

  /** A web Worker that ended by itself holds the process until it is terminated as well. */
  #release(): void {
    if (this.#isClosed && this.#ended !== undefined) this.#worker.terminate();
  }

  /** True for a report that is the channel's own business. */
  #consume({ kind, slot, payload }: Report): boolean {
    if (kind === Kind.NeedsInput) this.#slots[slot].sendInput();
    else if (kind === Kind.NewSlots) this.#pages.push(decode(payload, NO_CLASSES) as SharedArrayBuffer);
    else if (kind !== Kind.Note) return false;
    else {
      const note = decode(payload, NO_CLASSES) as Note;
      if (!("deque" in note)) this.#inlet!.note(note);
      else this.#inlet = new Inlet(new HostDeque(note.deque), this.reports, this.#signals);
    }
    return true;
  }

  #receive(): Payload {
    const message = receive(this.#port) as PortPayload;
    return Payload.fromPort({ ...message, values: message.values?.map((value) => this.#streams.leaving(value)) });
  }
}
