import { receiveMessageOnPort } from "node:worker_threads";
import type { Address } from "../definition.ts";
import { type Parcel, Payload } from "./codec/payload.ts";
import { HostMailbox } from "./mailbox.ts";
import { isInline, type Request } from "./protocol.ts";
import { type ReportListener, ReportReader } from "./reports.ts";

/** What a thread needs to open its end of the channel. The port must be transferred. */
export interface Wiring {
  readonly mailbox: SharedArrayBuffer;
  readonly reports: SharedArrayBuffer;
  /** Absent if this thread gets every task by hand-off. */
  readonly window: { readonly buffer: SharedArrayBuffer; readonly claimant: number } | undefined;
  /** Carries parcels and task addresses. It is read synchronously, so it is never started. */
  readonly port: MessagePort;
}

/** Takes the next message from a port. Shared memory has said that one is there. */
export function receive(port: MessagePort): unknown {
  return receiveMessageOnPort(port as never)!.message;
}

/** The host's end of the channel to one thread. */
export class HostEnd {
  readonly mailbox: HostMailbox = new HostMailbox();
  readonly reports: ReportReader = new ReportReader(() => Payload.fromParcel(receive(this.#port) as Parcel));
  readonly wiring: Wiring;
  readonly #port: MessagePort;

  constructor(window: Wiring["window"]) {
    const { port1, port2 } = new MessageChannel();
    this.#port = port1;
    this.wiring = { mailbox: this.mailbox.buffer, reports: this.reports.buffer, window, port: port2 };
  }

  /** Tells the thread what a task id stands for. This must come before any entry with that id. */
  introduce({ id, url, name, isMain }: Address): void {
    this.#port.postMessage({ id, url, name, isMain });
  }

  /** Gives a parked thread one task. Unless recalled, it goes on from `cursor` in the window. */
  handOff(request: Request, cursor: number, recall: boolean): void {
    if (!isInline(request.payload)) request.payload.post(this.#port);
    this.mailbox.post(request, cursor, recall);
  }

  /** Gives the listener the pending reports. While it hears one that ends a task, the next task is current. */
  read(listener: ReportListener): void {
    this.reports.read(listener, this.mailbox);
  }

  close(): void {
    this.#port.close();
  }
}
