/** The program that a browser's Worker runs: a thread's, fed by `postMessage`. Importing it does nothing. */
import { Guard } from "../channel/messages/guard.ts";
import { type ForGuard, type Frame, type FromGuard, HANDED_OFF } from "../channel/messages/letters.ts";
import { MessageEnd } from "../channel/messages/message_end.ts";
import { type FromWorker, openParcel, ParcelWriter, type Post, type ToWorker } from "../channel/messages/parcels.ts";
import { endsRun, hasClaimed, Kind, type Next, type ThreadSettings } from "../channel/protocol.ts";
import { watchUses } from "../codec/built_in.ts";
import { recycle } from "../codec/encode.ts";
import { Payload } from "../codec/payload.ts";
import { countIdsFrom } from "../codec/shared_input.ts";
import type { Address } from "../definition.ts";
import { now, recently } from "../platform/time/clock.ts";
import { realTimer } from "../platform/time/timers.ts";
import { giveWay } from "../platform/time/turns.ts";
import { summary } from "./outcome.ts";
import { type ImportEffects, Runner } from "./runner.ts";
import { ThreadMain } from "./thread_main.ts";
import { markPoolThread } from "./top_level.ts";
import { isCancellation } from "./watched_promise.ts";

/** A handler can make these reports in a loop. So many are sent one by one, and after that a parcel each millisecond. */
const CHATTER = new Set<number>([Kind.Ask, Kind.Element, Kind.TaskLog, Kind.ThreadLog, Kind.Observed]), BURST = 8;
/** How long the host takes to ask for a subtask, or for one more. */
const STEAL_MILLIS = 3;
/** Unlike a pipe, `postMessage` never holds a thread back. So a batch ends if its reports outweigh it by this much. */
const MOST_GROWTH_BYTES = 1024 * 1024;

/** What Spindle needs of a Worker's global scope. */
export interface WorkerScope extends Post {
  // deno-lint-ignore no-explicit-any
  addEventListener(type: string, listener: (event: any) => void): void;
  close(): void;
}

/** Serves the pool that has made this Worker. */
export function main(
  scope: WorkerScope,
  importEffects: ImportEffects,
  importModule = (_: Address): unknown => undefined,
): void {
  const worker = new BrowserWorker(scope, (start) => {
    // Without `AsyncLocalStorage`, all that follows the first task counts as led to by a task.
    markPoolThread({ getStore: () => worker.hasHadTask, run: (_, code) => code() });
    countIdsFrom(start.firstId);
    watchUses((needs) => worker.end.note({ needs }));
    return new Runner(Payload.fromPort(start.threadData), importModule, importEffects);
  });
}

/** The Worker's end of `postMessage`. It decides when reports are sent. */
export class BrowserWorker {
  readonly #parcels: ParcelWriter<FromWorker>;
  readonly #makeRunner: (start: ThreadSettings) => Runner;
  readonly #close: () => void;
  readonly #guard: Guard;
  #end!: MessageEnd;
  #thread: ThreadMain | undefined;
  #hasHadTask = false;
  /** True while reports wait for a turn of the event loop, unless another has them sent sooner. */
  #isHolding = false;
  /** It runs ahead of the clock by a millisecond for each parcel of chatter. */
  #chatterTime = 0;
  #isCutShort = false;
  /** The weight of the reports since the last hand-off, less that of the requests. */
  #growth = 0;
  #lastSoughtAt = -Infinity;

  constructor(scope: WorkerScope, makeRunner: (start: ThreadSettings) => Runner) {
    this.#parcels = new ParcelWriter(scope, (error) => this.#exit(error));
    this.#makeRunner = makeRunner;
    this.#close = scope.close.bind(scope);
    this.#guard = new Guard(this.#tellHost, (it) => this.#thread!.hear(it), (it) => this.#end.hear({ forInbox: it }));
    // The browser's own would let the task go on, and tell nobody.
    scope.close = () => this.#crash(new Error("The Worker has closed itself"));
    scope.addEventListener("message", ({ data }) => openParcel(data, this.#onFrame, this.#onLetter));
    scope.addEventListener("messageerror", () => this.#crash(new Error("A message from the host could not be read")));
    scope.addEventListener("error", (event: ErrorEvent) => {
      event.preventDefault();
      this.#crash(event.error ?? new Error(event.message));
    });
    scope.addEventListener("unhandledrejection", (event: PromiseRejectionEvent) => {
      event.preventDefault();
      if (!isCancellation(event.reason)) this.#crash(event.reason);
    });
    this.#parcels.letter({ state: "listening" });
  }

  get end(): MessageEnd["end"] {
    return this.#end.end;
  }

  get hasHadTask(): boolean {
    return this.#hasHadTask;
  }

  readonly #onFrame = (request: Frame): void => {
    this.#hasHadTask = true;
    this.#growth = (request.kind === HANDED_OFF ? 0 : this.#growth) - request.payload.weight;
    this.#end.post(request);
  };

  readonly #onLetter = (letter: ToWorker): void => {
    if ("order" in letter) this.#guard.obey(letter.order);
    else if ("start" in letter) this.#start(letter.start, letter.isShared);
    else this.#end.hear(letter);
  };

  #start(settings: ThreadSettings, isShared: boolean): void {
    const share = (memory: ForGuard): void =>
      isShared && !("replyWords" in memory) ? this.#parcels.letter({ memory }) : this.#guard.add(memory);
    this.#end = new MessageEnd(this.#report, share, (signal) => this.#thread!.hear(signal));
    this.#thread = new ThreadMain(settings, {
      end: this.#end.end,
      runner: this.#makeRunner(settings),
      exit: () => this.#exit(),
      // What a task has left behind could block the thread in that turn.
      giveWay: () => (this.#parcels.send(), giveWay()),
      // The host can interrupt only the run that it knows of.
      onListen: this.#parcels.send,
      awaitThieves: isShared ? undefined : () => this.#awaitThieves(),
    });
    this.#thread.start();
  }

  readonly #report = (frame: Frame): void => {
    const parcels = this.#parcels, kind = frame.kind as Kind;
    if ((this.#growth += frame.payload.weight) > MOST_GROWTH_BYTES) this.#end.dropAhead();
    parcels.frame(frame);
    recycle(frame.payload);
    if (kind === Kind.Forked) this.#lastSoughtAt = recently();
    // A failure may have the host cancel other tasks. After an early outcome, it waits for that run's end.
    const isRoutine = kind === Kind.Value && !this.#isCutShort;
    if (kind >= Kind.Early || kind === Kind.TooDeep || endsRun(kind)) this.#isCutShort = !endsRun(kind);
    if (isRoutine && hasClaimed(frame.second as Next) && this.#end.claimMayWait) return this.#hold();
    if (!CHATTER.has(kind)) return parcels.send();
    const time = recently();
    if (this.#chatterTime > time + BURST) return parcels.sendSoon();
    this.#chatterTime = Math.max(this.#chatterTime, time) + 1;
    parcels.send();
  };

  /** The next task may await, and then no later report comes for a while. */
  #hold(): void {
    if (!this.#isHolding) giveWay().then(() => (this.#isHolding = false, this.#parcels.send()));
    this.#isHolding = true;
  }

  /** A task may follow in the same message, and must not keep the answer back. */
  readonly #tellHost = (news: FromGuard): void => {
    if ("stolen" in news && news.stolen !== undefined) this.#lastSoughtAt = now();
    this.#parcels.letter({ news });
    this.#parcels.send();
  };

  async #awaitThieves(): Promise<void> {
    while (now() - this.#lastSoughtAt < STEAL_MILLIS) await new Promise<void>((resolve) => realTimer(1, resolve));
  }

  #crash(error: unknown): void {
    if (this.#thread === undefined) this.#exit(error);
    else this.#thread.crash(error);
  }

  #exit(error?: unknown): void {
    this.#parcels.letter(error === undefined ? { state: "ended" } : { failure: summary(error) });
    this.#parcels.send();
    this.#close();
  }
}
