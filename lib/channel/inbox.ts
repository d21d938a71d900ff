import { Payload, type PortPayload } from "../codec/payload.ts";
import { SharedInput } from "../codec/shared_input.ts";
import type { Address } from "../definition.ts";
import { ThreadWindow } from "./memory/window.ts";
import type { ForInbox, OwnWindow, Replies } from "./protocol.ts";

/** What a thread has been sent besides its requests. It is itself the thread's shared inputs, by number. */
export class Inbox extends Map<number, SharedInput> {
  readonly #next: () => unknown;
  readonly #askForShared: () => void;
  readonly #addresses: Array<Address | undefined> = [];
  /** By slot, the inputs of the current runs. */
  readonly #inputs = new Map<number, Payload>();
  readonly #windows: Array<ThreadWindow | undefined> = [];
  readonly #replies: Array<Replies> = [];

  /** `next` takes a message, if one has come. `askForShared` blocks until the host has sent the current task's. */
  constructor(next: () => unknown, askForShared: () => void) {
    super();
    this.#next = next;
    this.#askForShared = askForShared;
  }

  window(which: OwnWindow): ThreadWindow {
    while (this.#windows[which] === undefined) this.#receive();
    return this.#windows[which];
  }

  address(id: number): Address {
    while (this.#addresses[id] === undefined) this.#receive();
    return this.#addresses[id]!;
  }

  input(slot: number): Payload {
    while (!this.#inputs.has(slot)) this.#receive();
    return this.#inputs.get(slot)!;
  }

  dropInput(slot: number): void {
    this.input(slot);
    this.#inputs.delete(slot);
  }

  /** The host sends shared inputs along with a hand-off. For a task from a window, the thread must ask. */
  override get(id: number): SharedInput | undefined {
    if (!this.has(id)) this.readAll();
    if (!this.has(id)) this.#askForShared();
    if (!this.has(id)) this.readAll();
    return super.get(id);
  }

  takeReplies(): Array<Replies> {
    this.readAll();
    return this.#replies.splice(0);
  }

  readAll(): void {
    while (this.#receive());
  }

  /** False if nothing has come. */
  #receive(): boolean {
    const message = this.#next() as ForInbox | PortPayload & { slot: number } | undefined;
    if (message === undefined) return false;
    if (typeof message === "number") this.delete(message);
    else if ("replies" in message) this.#replies.push(message);
    else if ("slot" in message) this.#inputs.set(message.slot, Payload.fromPort(message, this));
    else if ("url" in message) this.#addresses[message.id] = message;
    else if ("window" in message) this.#windows[message.which] = new ThreadWindow(message.window);
    else this.set(message.id, new SharedInput(message));
    return true;
  }
}
