import { nothing, reclaim } from "../codec/encode.ts";
import { attachmentsOf, Payload, type PortPayload } from "../codec/payload.ts";
import { type SharedContent, SharedInput } from "../codec/shared_input.ts";
import type { Address } from "../definition.ts";
import { now } from "../platform/clock.ts";
import { ThreadMailbox } from "./mailbox.ts";
import { type Connection, isInline, Kind, type Message, receive, type Request } from "./protocol.ts";
import { ReportWriter } from "./reports.ts";
import { RequestCopy } from "./request.ts";
import { ThreadWindow } from "./window.ts";

/** With this many bytes unread on the port, a thread claims no more, so that the host can hold large results back. */
const MOST_UNREAD_BYTES = 512 * 1024;

/** A thread's end of the channel. While the thread is active, it is also the request to run. */
export class ThreadEnd implements Request {
  readonly mailbox: ThreadMailbox;
  readonly #reports: ReportWriter;
  readonly #window: ThreadWindow | undefined;
  readonly #port: MessagePort;
  readonly #request = new RequestCopy();
  readonly #addresses: Array<Address | undefined> = [];
  readonly #shared = new ThreadSharedInputs((isHere) => this.#fetchShared(isHere));
  /** The current run's input, once it has come through the port. */
  #received: Payload | undefined;
  #unreadBytes = 0;

  constructor({ mailbox, reports, window, port }: Connection) {
    this.mailbox = new ThreadMailbox(mailbox);
    this.#reports = new ReportWriter(reports);
    this.#window = window && new ThreadWindow(window.buffer, window.threadId);
    this.#port = port;
    this.#request.payload.attachments = attachmentsOf([], this.#shared);
  }

  get definition(): Address {
    while (this.#addresses[this.#request.id] === undefined) this.#receive();
    return this.#addresses[this.#request.id]!;
  }

  get flags(): number {
    return this.#request.flags;
  }

  /** Reading it may take the input from the host for good, so only a run that is about to begin does. */
  get payload(): Payload {
    if (!this.#request.onPort) return this.#request.payload;
    if (!this.mailbox.isDelivered) this.#askForInput();
    return this.#input();
  }

  /** The id of the current task, if its input took the port. */
  get largeTask(): number | undefined {
    return this.#request.onPort ? this.#request.id : undefined;
  }

  /** Takes the request that the mailbox says was posted. */
  take(): void {
    const cursor = this.mailbox.take(this.#request);
    this.#window?.seek(cursor);
  }

  /** Lets go of a shared input, which may still be on the port. */
  forget(sharedInput: number): void {
    while (this.#receive());
    this.#shared.delete(sharedInput);
  }

  /** Sends a report that ends no run. */
  send(message: Message): void {
    this.#prepare(message.payload);
    const time = now();
    this.#reports.write(message, undefined, time, time);
    reclaim(message.payload);
  }

  /** Ends the current run and, if `mayClaim`, claims the next. One report tells the host of both. */
  finish(outcome: Message, began: number, ended: number, mayClaim: boolean): "claimed" | "parked" | "condemned" {
    // An input that was never read must not be left on the port for the next run.
    if (this.#request.onPort && this.mailbox.isDelivered) this.#input();
    this.#received = undefined;
    // Whatever can block comes first: a claimed task must not wait unseen.
    const hasRoom = this.#prepare(outcome.payload);
    if (!this.mailbox.end()) return "condemned";
    const claimed = mayClaim && hasRoom && !this.mailbox.recalled ? this.#window?.claim(this.#request) : undefined;
    this.#reports.write(outcome, claimed, began, ended);
    reclaim(outcome.payload);
    return claimed === undefined ? "parked" : "claimed";
  }

  /** Makes room for a report, and posts its payload if that takes the port. False if the port now holds enough. */
  #prepare(payload: Payload): boolean {
    this.#reports.reserve(payload);
    if (isInline(payload)) return true;
    this.#unreadBytes = (this.#reports.areAllRead ? 0 : this.#unreadBytes) + payload.weight;
    payload.post(this.#port);
    return this.#unreadBytes < MOST_UNREAD_BYTES;
  }

  #askForInput(): void {
    this.mailbox.askForInput();
    this.send({ kind: Kind.NeedsInput, payload: nothing() });
    this.mailbox.awaitInput();
  }

  #input(): Payload {
    while (this.#received === undefined) this.#receive();
    return this.#received;
  }

  /** The host sends shared inputs along with a hand-off. For a task from the window, the thread must ask. */
  #fetchShared(isHere: () => boolean): void {
    while (this.#receive());
    if (isHere()) return;
    this.mailbox.awaitSupply(() => this.send({ kind: Kind.NeedsShared, payload: nothing() }));
    while (this.#receive());
  }

  /** False if the port is empty. */
  #receive(): boolean {
    const message = receive(this.#port) as Address | SharedContent | PortPayload | undefined;
    if (message === undefined) return false;
    if ("url" in message) this.#addresses[message.id] = message;
    else if ("buffer" in message) this.#shared.add(message);
    else this.#received = Payload.fromPort(message, this.#shared);
    return true;
  }
}

/** The shared inputs that a thread has, by number. Looking up one that it lacks fetches it. */
class ThreadSharedInputs extends Map<number, SharedInput> {
  readonly #fetch: (isHere: () => boolean) => void;

  constructor(fetch: (isHere: () => boolean) => void) {
    super();
    this.#fetch = fetch;
  }

  add(content: SharedContent): void {
    if (!this.has(content.id)) this.set(content.id, new SharedInput(content));
  }

  override get(id: number): SharedInput | undefined {
    if (!this.has(id)) this.#fetch(() => this.has(id));
    return super.get(id);
  }
}
