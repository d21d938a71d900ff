import { Guard } from "../../channel/messages/guard.ts";
import { type Carrier, type Frame, HANDED_OFF, type ToGuard, type ToMain } from "../../channel/messages/letters.ts";
import { type FromWorker, openParcel, ParcelWriter, type Post, type ToWorker } from "../../channel/messages/parcels.ts";
import { MovedStreams } from "../../platform/threads/moved_streams.ts";
import { realTimer } from "../../platform/time/timers.ts";
import { beginTurn, soon } from "../../platform/time/turns.ts";
import { summary } from "../../runner/outcome.ts";
import { MessageThread, type Recipient } from "../message_thread.ts";
import { settingsFor, type Thread, type ThreadSpec } from "../thread.ts";

/** Nothing tells a page that a Worker has ended. Chromium lets one that computes run for two seconds more. */
const STOP_MILLIS = 2100;

const NOT_LOADED = 'its script could not be loaded. Check the Worker\'s URL, its { type: "module" }, and that the ' +
  "page's security headers allow it";

/** What Spindle needs of a browser's `Worker`. */
export interface BrowserWorker extends Post {
  // deno-lint-ignore no-explicit-any
  addEventListener(type: string, listener: (event: any) => void): void;
  terminate(): void;
}

/** A browser's Worker as a pool's thread. `isShared` is true on a page that has shared memory. */
export function startBrowserThread(worker: BrowserWorker, spec: ThreadSpec, isShared: boolean): Thread {
  return new MessageThread((recipient) => new WorkerPost(worker, spec, recipient, isShared), spec.wake);
}

/** `postMessage` to one Worker. */
class WorkerPost implements Carrier {
  readonly batchBytes = 2 * 1024 * 1024;
  readonly joins = true;
  readonly moves = true;
  readonly stopMillis = STOP_MILLIS;
  readonly isDeaf: boolean;
  readonly #worker: BrowserWorker;
  readonly #spec: ThreadSpec;
  readonly #recipient: Recipient;
  readonly #parcels: ParcelWriter<ToWorker>;
  readonly #streams: MovedStreams;
  /** Absent if the page has no shared memory. */
  readonly #guard: Guard | undefined;
  /** A message is lost if it comes while the entry's imports await. So these wait until the Worker says that it listens. */
  #early: Array<Parameters<Post["postMessage"]>> | undefined = [];
  #hasLostReports = false;

  constructor(worker: BrowserWorker, spec: ThreadSpec, recipient: Recipient, isShared: boolean) {
    this.isDeaf = !isShared;
    this.#worker = worker;
    this.#spec = spec;
    this.#recipient = recipient;
    this.#streams = new MovedStreams(spec.wake);
    const postMessage: Post["postMessage"] = (message, moved) =>
      this.#early?.push([message, moved]) ?? worker.postMessage(message, moved);
    this.#parcels = new ParcelWriter({ postMessage }, this.#breakOff);
    this.#guard = isShared
      ? new Guard((news) => soon(() => recipient.hear(news)), (signal) => this.tell({ signal }), () => {})
      : undefined;
    worker.addEventListener("message", ({ data }) => (beginTurn(), openParcel(data, this.#onFrame, this.#onLetter)));
    worker.addEventListener("messageerror", () => this.#breakOff(new Error("A message from it could not be read")));
    worker.addEventListener("error", (event: ErrorEvent) => {
      event.preventDefault();
      this.#end(event.message || NOT_LOADED);
    });
    this.#parcels.letter({ start: settingsFor(spec), isShared });
  }

  get hasLostReports(): boolean {
    return this.#hasLostReports;
  }

  get isServing(): boolean {
    return this.#streams.areServed;
  }

  send(requests: ReadonlyArray<Frame>): void {
    for (const request of requests) {
      if (request.payload.moves) request.payload.replaceMoved((item) => this.#streams.entering(item));
      this.#parcels.frame(request, request.kind !== HANDED_OFF);
    }
    this.#parcels.sendSoon();
  }

  tell(letter: ToMain, moved?: Array<Transferable>): void {
    this.#parcels.letter(letter, moved);
  }

  /** Two kinds of order are always for the guard on the thread's own event loop. */
  tellGuard(order: ToGuard, moved?: Array<Transferable>): void {
    if (this.#guard === undefined || "replies" in order || "isThere" in order) this.#parcels.letter({ order }, moved);
    else this.#guard.obey(order);
  }

  stop(): void {
    this.#worker.terminate();
    realTimer(STOP_MILLIS, () => this.#recipient.markEnded({}));
  }

  close(): void {
    this.#guard?.stopLooking();
    this.#streams.threadEnded(this.#spec.name);
  }

  readonly #onFrame = (frame: Frame): void => {
    const { attachments } = frame.payload;
    if (attachments !== undefined) attachments.values = attachments.values.map((it) => this.#streams.leaving(it));
    this.#recipient.receive(frame);
  };

  readonly #onLetter = (letter: FromWorker): void => {
    if ("news" in letter) this.#recipient.hear(letter.news);
    else if ("memory" in letter) this.#guard!.add(letter.memory);
    else if ("failure" in letter) this.#breakOff(new Error(letter.failure));
    else if (letter.state === "ended") this.#end();
    else {
      for (const [message, moved] of this.#early ?? []) this.#worker.postMessage(message, moved);
      this.#early = undefined;
    }
  };

  /** For a message that is lost, after which the two ends no longer agree. */
  readonly #breakOff = (cause: unknown): void => {
    this.#hasLostReports = true;
    this.#end(summary(cause), cause);
  };

  #end(message?: string, cause: unknown = message && new Error(message)): void {
    this.#worker.terminate();
    this.#recipient.markEnded({ message, cause });
  }
}
