import { Payload, type PortPayload } from "../codec/payload.ts";
import type { SharedInput } from "../codec/shared_input.ts";
import type { Address } from "../definition.ts";
import { MovedStreams } from "../platform/moved_streams.ts";
import { HostMailbox } from "./mailbox.ts";
import { type Connection, endsRun, isInline, Kind, receive, type Report, type Request } from "./protocol.ts";
import { ReportReader } from "./reports.ts";

/** Long enough for a sleeping thread to wake. Were the host to go on, the task would wait behind the host's own code. */
const ASK_MILLIS = 1;

/** The host's end of the channel to one thread. */
export class HostEnd {
  readonly mailbox: HostMailbox = new HostMailbox();
  readonly reports: ReportReader = new ReportReader(() => this.#receive());
  readonly streams: MovedStreams;
  readonly connection: Connection;
  readonly #port: MessagePort;
  /** The current run's input, if it takes the port. */
  #input: Payload | undefined;
  /** The numbers of the shared inputs that the thread has been sent. */
  readonly #supplied = new Set<number>();

  /** `onStreamsEnded` is called when the last of the streams that were moved out of the thread has ended. */
  constructor(window: Connection["window"], onStreamsEnded: () => void) {
    const { port1, port2 } = new MessageChannel();
    this.#port = port1;
    this.streams = new MovedStreams(onStreamsEnded);
    this.connection = { mailbox: this.mailbox.buffer, reports: this.reports.buffer, window, port: port2 };
  }

  /** Tells the thread what a task id stands for. This must come before any request with that id. */
  introduce({ id, url, name, isMain }: Address): void {
    this.#port.postMessage({ id, url, name, isMain });
  }

  /** Gives a parked thread one task. Unless recalled, it goes on from `cursor` in the window. */
  handOff(request: Request, cursor: number, recall: boolean): void {
    const { payload } = request;
    payload.attachments?.shared?.forEach((input, id) => this.#supplied.has(id) || this.#sendShared(input));
    if (isInline(payload)) return this.mailbox.post(request, cursor, recall);
    this.#input = payload;
    // What is moved cannot be had back, so it waits until the thread is sure to call the handler.
    if (!payload.moves || this.mailbox.commit(request.definition.id)) this.#sendInput();
    this.mailbox.post(request, cursor, recall);
    if (payload.moves && !payload.isSpent && this.mailbox.awaitAsking(ASK_MILLIS)) this.#sendInput();
  }

  /** The next report, until there is none. Once it has given one that ends a run, the next run is current. */
  nextReport(): Report | undefined {
    const report = this.reports.next();
    if (report === undefined) return undefined;
    if (endsRun(report.kind)) {
      this.mailbox.advance();
      if (this.#input !== undefined) this.mailbox.forgetDelivery();
      this.#input = undefined;
    }
    if (report.kind !== Kind.NeedsInput) return report;
    if (!this.#input!.isSpent) this.#sendInput();
    return this.nextReport();
  }

  /** Answers a thread that lacks a shared input of this payload. It may have forgotten one that it was sent. */
  supply({ attachments }: Payload): void {
    attachments?.shared?.forEach((input) => this.#sendShared(input));
    this.mailbox.markSupplied();
  }

  /** True if the thread was sent the input, and so must be told to forget it. */
  forget({ content }: SharedInput): boolean {
    return this.#supplied.delete(content.id);
  }

  /** Takes the current run back. False if the thread has taken it up, or is bound to. */
  revoke(): boolean {
    return !this.#input?.isSpent && this.mailbox.revoke();
  }

  close(): void {
    this.#port.close();
  }

  #sendShared({ content }: SharedInput): void {
    this.#supplied.add(content.id);
    this.#port.postMessage(content);
  }

  #sendInput(): void {
    const input = this.#input!;
    if (input.moves) input.replaceMoved((item) => this.streams.entering(item));
    input.post(this.#port);
    this.mailbox.markDelivered();
  }

  #receive(): Payload {
    const message = receive(this.#port) as PortPayload;
    return Payload.fromPort({ ...message, values: message.values?.map((value) => this.streams.leaving(value)) });
  }
}
