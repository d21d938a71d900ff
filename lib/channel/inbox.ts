import { nothing } from "../codec/encode.ts";
import { Payload, type PortPayload } from "../codec/payload.ts";
import { type SharedContent, SharedInput } from "../codec/shared_input.ts";
import type { Address } from "../definition.ts";
import type { ThreadMailbox } from "./memory/mailbox.ts";
import { Kind, type OwnWindow, receive, type WindowAccess } from "./protocol.ts";
import type { ReportSink } from "./memory/reporter.ts";
import type { RequestCopy } from "./memory/request.ts";
import type { ThreadSlotWords } from "./memory/slot_words.ts";
import { ThreadWindow } from "./memory/window.ts";

/** What has come through a thread's port. */
export class Inbox {
  readonly shared: ThreadSharedInputs = new ThreadSharedInputs((isHere) => this.#fetchShared(isHere));
  readonly #port: MessagePort;
  readonly #mailbox: ThreadMailbox;
  readonly #reports: ReportSink;
  readonly #addresses: Array<Address | undefined> = [];
  /** By slot, the inputs of the current runs. */
  readonly #inputs = new Map<number, Payload>();
  readonly #windows: Array<ThreadWindow | undefined> = [];
  /** The slot whose input is being decoded. */
  #reader = 0;

  constructor(port: MessagePort, mailbox: ThreadMailbox, reports: ReportSink) {
    this.#port = port;
    this.#mailbox = mailbox;
    this.#reports = reports;
  }

  window(which: OwnWindow): ThreadWindow {
    while (this.#windows[which] === undefined) this.#receive();
    return this.#windows[which];
  }

  address(id: number): Address {
    while (this.#addresses[id] === undefined) this.#receive();
    return this.#addresses[id]!;
  }

  payloadOf(index: number, request: RequestCopy, words: ThreadSlotWords): Payload {
    this.#reader = index;
    if (!request.onPort) return request.payload;
    if (!words.isDelivered) {
      words.askForInput();
      this.#reports.send(index, { kind: Kind.NeedsInput, payload: nothing() });
      words.awaitInput();
    }
    return this.#input(index);
  }

  dropInput(slot: number): void {
    this.#input(slot);
    this.#inputs.delete(slot);
  }

  forget(sharedInput: number): void {
    while (this.#receive());
    this.shared.delete(sharedInput);
  }

  #input(slot: number): Payload {
    while (!this.#inputs.has(slot)) this.#receive();
    return this.#inputs.get(slot)!;
  }

  /** The host sends shared inputs along with a hand-off. For a task from a window, the thread must ask. */
  #fetchShared(isHere: () => boolean): void {
    while (this.#receive());
    if (isHere()) return;
    this.#mailbox.awaitSupply(() => this.#reports.send(this.#reader, { kind: Kind.NeedsShared, payload: nothing() }));
    while (this.#receive());
  }

  /** False if the port is empty. */
  #receive(): boolean {
    type Incoming =
      | Address
      | SharedContent
      | { which: OwnWindow; window: WindowAccess }
      | PortPayload & { slot: number };
    const message = receive(this.#port) as Incoming | undefined;
    if (message === undefined) return false;
    if ("slot" in message) this.#inputs.set(message.slot, Payload.fromPort(message, this.shared));
    else if ("url" in message) this.#addresses[message.id] = message;
    else if ("window" in message) this.#windows[message.which] = new ThreadWindow(message.window);
    else this.shared.add(message);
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
