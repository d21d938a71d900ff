import type { Address } from "../definition.ts";
import { reclaim } from "./codec/encode.ts";
import { type Parcel, Payload } from "./codec/payload.ts";
import { EntryCopy } from "./entry.ts";
import { receive, type Wiring } from "./host_end.ts";
import { ThreadMailbox } from "./mailbox.ts";
import { isInline, type Message, type Request } from "./protocol.ts";
import { ReportWriter } from "./reports.ts";
import { Claimant } from "./window.ts";

/** A thread's end of the channel. While the thread is active, it is also the request to run. */
export class ThreadEnd implements Request {
  readonly mailbox: ThreadMailbox;
  readonly #reports: ReportWriter;
  readonly #window: Claimant | undefined;
  readonly #port: MessagePort;
  readonly #entry = new EntryCopy();
  readonly #addresses: Array<Address | undefined> = [];
  payload: Payload = this.#entry.payload;

  constructor({ mailbox, reports, window, port }: Wiring) {
    this.mailbox = new ThreadMailbox(mailbox);
    this.#reports = new ReportWriter(reports);
    this.#window = window && new Claimant(window.buffer, window.claimant);
    this.#port = port;
  }

  get definition(): Address {
    while (this.#addresses[this.#entry.id] === undefined) this.#receive();
    return this.#addresses[this.#entry.id]!;
  }

  get flags(): number {
    return this.#entry.flags;
  }

  /** Takes the task that the mailbox says was posted. */
  take(): void {
    const cursor = this.mailbox.take(this.#entry);
    if (this.#window !== undefined) this.#window.cursor = cursor;
    while (this.#entry.onPort && this.payload === this.#entry.payload) this.#receive();
  }

  /** Sends a report that ends no task. */
  send(message: Message): void {
    this.#prepare(message.payload);
    const now = performance.now();
    this.#reports.write(message, undefined, now, now);
    reclaim(message.payload);
  }

  /** Ends the current task and, if `mayClaim`, claims the next. One report tells the host of both. */
  finish(outcome: Message, began: number, ended: number, mayClaim: boolean): "claimed" | "parked" | "condemned" {
    // Whatever can block comes first: a claimed task must not wait unseen.
    this.#prepare(outcome.payload);
    if (!this.mailbox.end()) return "condemned";
    this.payload = this.#entry.payload;
    const claimed = mayClaim && !this.mailbox.recalled ? this.#window?.claim(this.#entry) : undefined;
    this.#reports.write(outcome, claimed, began, ended);
    reclaim(outcome.payload);
    return claimed === undefined ? "parked" : "claimed";
  }

  #prepare(payload: Payload): void {
    this.#reports.reserve(payload);
    if (!isInline(payload)) payload.post(this.#port);
  }

  #receive(): void {
    const message = receive(this.#port) as Address | Parcel;
    if ("id" in message) this.#addresses[message.id] = message;
    else this.payload = Payload.fromParcel(message);
  }
}
