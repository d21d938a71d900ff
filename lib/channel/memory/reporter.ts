import { recycle } from "../../codec/encode.ts";
import type { Payload } from "../../codec/payload.ts";
import { now } from "../../platform/time/clock.ts";
import { isInline, type Message, Next } from "../protocol.ts";
import type { ReportWriter } from "./reports.ts";

/** With this many bytes unread on the port, a thread claims no more, so that the host can hold large results back. */
const MOST_UNREAD_BYTES = 512 * 1024;

/** Where a thread's reports go. */
export type ReportSink = Pick<Reporter, "written" | "prepare" | "write" | "send">;

/** What a thread tells the host: through its ring, and for what does not fit there, its port. */
export class Reporter {
  readonly #ring: ReportWriter;
  readonly #port: MessagePort;
  #unreadBytes = 0;

  constructor(ring: ReportWriter, port: MessagePort) {
    this.#ring = ring;
    this.#port = port;
  }

  get written(): number {
    return this.#ring.written;
  }

  /** Makes room for a report, and posts its payload if that takes the port. False if the port now holds enough. */
  prepare(payload: Payload): boolean {
    this.#ring.reserve(payload);
    if (isInline(payload)) return true;
    this.#unreadBytes = (this.#ring.areAllRead ? 0 : this.#unreadBytes) + payload.weight;
    payload.post(this.#port);
    return this.#unreadBytes < MOST_UNREAD_BYTES;
  }

  /** Writes a report that has been prepared. */
  write(slot: number, message: Message, next: Next, claimed: number, began: number, ended: number): void {
    this.#ring.write(slot, message, next, claimed, began, ended);
    recycle(message.payload);
  }

  send(slot: number, message: Message): void {
    this.prepare(message.payload);
    const time = now();
    this.write(slot, message, Next.Stays, 0, time, time);
  }
}
