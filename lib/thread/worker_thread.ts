import * as Effect from "effect/Effect";
import { type HostEnd, HostSlot } from "../channel/memory/host_slot.ts";
import { HostMailbox } from "../channel/memory/mailbox.ts";
import { ReportReader } from "../channel/memory/reports.ts";
import { SLOTS_PER_PAGE } from "../channel/memory/slot_words.ts";
import { Watcher } from "../channel/memory/watcher.ts";
import {
  endsRun,
  type Fault,
  type ForInbox,
  type Note,
  type Replies,
  type Report,
  type SendSignal,
} from "../channel/protocol.ts";
import { announceReplies } from "../channel/replies.ts";
import { HostDeque } from "../channel/subtasks/deque.ts";
import { Payload, type PortPayload } from "../codec/payload.ts";
import { moduleFor } from "../platform/threads/entry.ts";
import { remedyFor } from "../platform/threads/importing.ts";
import { MovedStreams } from "../platform/threads/moved_streams.ts";
import type { Spawn, Spawned } from "../platform/threads/spawn.ts";
import { receive, threadPort } from "../platform/threads/thread_port.ts";
import { setImmediate } from "../platform/time/runtime_timers.ts";
import type { ThreadStart } from "../runner/main.ts";
import { summary } from "../runner/outcome.ts";
import { settingsFor, type SharesMemory, Thread, type ThreadKind, type ThreadSpec } from "./thread.ts";

/** Making a Worker blocks the host for tens of milliseconds, so all pools together make one per turn of the event loop. */
let lastTurn: Promise<unknown> = Promise.resolve();
const turnToStart = Effect.asVoid(
  Effect.promise(() => lastTurn = lastTurn.then(() => new Promise<void>((done) => setImmediate(done)))),
);

/** Real threads: the Workers that `spawn` starts. */
export function workerThreads(spawn: Spawn, entry?: string): ThreadKind {
  const start = (spec: ThreadSpec): Thread => new WorkerThread(spec, spawn, moduleFor("thread", entry));
  return { isParallel: true, turnToStart, start };
}

/** The shared-memory transport: a Deno Worker, and the host's end of the channel to it. */
class WorkerThread extends Thread implements SharesMemory, HostEnd {
  override readonly memory: SharesMemory = this;
  readonly mailbox = new HostMailbox();
  readonly reports = new ReportReader(() => this.#receive());
  readonly #name: string;
  readonly #watcher = new Watcher(this.reports, this.wake, this.mailbox.rouse);
  readonly #streams = new MovedStreams(this.wake);
  readonly #port: MessagePort;
  readonly #signalPort: MessagePort;
  readonly #pages: Array<SharedArrayBuffer> = [];
  readonly #slots: Array<HostSlot> = [];
  readonly #worker: Spawned;
  #replyWords!: Int32Array;
  #isClosed = false;

  /** Throws what `spawn` throws. */
  constructor(spec: ThreadSpec, spawn: Spawn, url: string) {
    super(spec.wake);
    const { name, window } = spec, { port1, port2: port } = new MessageChannel();
    const onEnd = (): void => this.markEnded({});
    const onError = (cause: unknown): void =>
      this.markEnded({ message: summary(cause) + remedyFor(cause, url), cause });
    const { host, thread: signals } = threadPort(() => this.#worker?.exited?.then(onEnd) ?? onEnd());
    this.#name = name;
    this.#port = port1;
    this.#signalPort = host;
    const connection = { mailbox: this.mailbox.buffer, reports: this.reports.buffer, window, port };
    const data: ThreadStart = { ...settingsFor(spec), connection, signals };
    try {
      this.#worker = spawn({ name, url, data, transfer: [port, signals], onError });
      this.stack = this.#worker.stack;
    } catch (error) {
      host.close();
      port1.close();
      throw error;
    }
  }

  get isLoading(): boolean {
    return this.mailbox.isLoading;
  }

  get isServing(): boolean {
    return this.#streams.areServed;
  }

  readonly signal: SendSignal = (signal, moved = []) =>
    void (this.ended ?? this.#signalPort.postMessage(signal, moved));

  post(message: ForInbox): void {
    this.#port.postMessage(message);
  }

  slot(index: number): HostSlot {
    return this.#slots[index] ??= new HostSlot(this.#pages[Math.floor(index / SLOTS_PER_PAGE)], index, this);
  }

  sendInput(slot: number, input: Payload): void {
    if (input.moves) input.replaceMoved((item) => this.#streams.entering(item));
    input.post(this.#port, { slot });
  }

  protected awaitReports(expected: number): void {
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
    this.signal({ type: "room" });
  }

  stop(): void {
    if (this.mailbox.claimEnding()) this.#worker.terminate();
  }

  override markEnded(ended: Partial<Fault>): void {
    super.markEnded(ended);
    this.#signalPort.close();
    this.#release();
  }

  override close(): void {
    super.close();
    this.#isClosed = true;
    this.#watcher.close();
    this.#port.close();
    this.#streams.threadEnded(this.#name);
    this.#release();
  }

  protected read(): Report | undefined {
    const report = this.reports.read();
    if (report !== undefined && endsRun(report.kind)) this.#slots[report.slot].advance();
    return report;
  }

  protected postReplies(replies: Replies, moved: Array<Transferable>): void {
    this.#port.postMessage(replies, moved);
    announceReplies(this.#replyWords, this.signal);
    this.#watcher.expectMore();
  }

  protected note(note: Note): void {
    if ("page" in note) this.#pages.push(note.page);
    else if ("replyWords" in note) this.#replyWords = new Int32Array(note.replyWords);
    else if ("deque" in note) this.openInlet(new HostDeque(note.deque, (reported) => this.reports.hasRead(reported)));
    else this.subtasks!.note(note);
  }

  /** A web Worker that ended by itself holds the process until it is terminated as well. */
  #release(): void {
    if (this.#isClosed && this.ended !== undefined) this.#worker.terminate();
  }

  #receive(): Payload {
    const message = receive(this.#port) as PortPayload;
    return Payload.fromPort({ ...message, values: message.values?.map((value) => this.#streams.leaving(value)) });
  }
}
