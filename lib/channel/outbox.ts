import type { Payload } from "../codec/payload.ts";
import type { SharedContent, SharedInput } from "../codec/shared_input.ts";
import type { SignalPort } from "./protocol.ts";

/** Sends a thread shared inputs, and knows which it has been sent. */
export class Outbox {
  readonly signals: SignalPort;
  readonly #port: { postMessage(content: SharedContent): void };
  readonly #supplied = new Set<number>();

  constructor(port: { postMessage(content: SharedContent): void }, signals: SignalPort) {
    this.#port = port;
    this.signals = signals;
  }

  /** Sends the shared inputs of a payload: all of them, or those that the thread has not been sent. */
  sendShared({ attachments }: Payload, which: "all" | "new"): void {
    for (const { content } of attachments?.shared?.values() ?? []) {
      if (which === "new" && this.#supplied.has(content.id)) continue;
      this.#supplied.add(content.id);
      this.#port.postMessage(content);
    }
  }

  forget({ content: { id } }: SharedInput): void {
    if (this.#supplied.delete(id)) this.signals.postMessage({ type: "forget", sharedInput: id });
  }
}
