/** Fixed-rate and cron series, as BullMQ's job schedulers. */
import type { FutureStatus } from "@spindle/executor";
import type { JobSchedulerJson } from "bullmq";
import type { Client } from "./client.ts";
import type { Draft } from "./terms.ts";
import { CANCELLED, Ticket } from "./ticket.ts";

/** When a series runs. */
export interface Timing {
  readonly every?: number;
  readonly startDate?: number;
  readonly pattern?: string;
  readonly tz?: string;
}

/** One series. It ends when any client removes it. */
export class SeriesTicket extends Ticket {
  readonly id: string;
  readonly label: string;
  readonly #client: Client;
  readonly #key: string;

  constructor(client: Client, key: string) {
    super();
    this.id = `repeat:${key}`;
    this.label = JSON.stringify(decodeURIComponent(key));
    this.#client = client;
    this.#key = key;
  }

  /** Storing a series again drops a run that is due and waiting, so a machine that restarts must leave it alone. */
  async store({ codec, data, options }: Draft, timing: Timing): Promise<void> {
    const stored = await this.#read();
    const gist = ({ every, pattern, tz }: Timing, data: unknown, priority = 0): string =>
      JSON.stringify([every, pattern, tz, data, priority]);
    const { template } = stored ?? {};
    if (stored && gist(stored, template?.data, template?.opts?.priority) === gist(timing, data, options.priority)) {
      return;
    }
    const job = { name: codec.name, data, opts: options };
    await this.#request("schedule", () => this.#client.queue.upsertJobScheduler(this.#key, timing, job));
  }

  async probe(): Promise<void> {
    await this.due();
  }

  async withdraw(): Promise<boolean> {
    const { queue } = this.#client;
    const removed = await this.#request("remove", () => queue.removeJobScheduler(this.#key));
    this.settle(CANCELLED);
    return removed;
  }

  protected async locate(): Promise<FutureStatus> {
    await this.probe();
    return "queued";
  }

  protected async due(): Promise<number> {
    const stored = await this.#read();
    if (stored === undefined) this.settle(CANCELLED);
    return stored?.next ?? 0;
  }

  #read(): Promise<JobSchedulerJson | undefined> {
    return this.#request("read", () => this.#client.queue.getJobScheduler(this.#key));
  }

  #request<A>(verb: string, command: () => Promise<A>): Promise<A> {
    return this.#client.link.request(`${verb} series ${this.label}`, command);
  }
}
