/** Fixed-rate and cron series, as BullMQ's job schedulers. */
import type { CancelOptions, FutureStatus } from "@spindle/executor";
import { cancelled } from "@spindle/executor/remote";
import type { JobSchedulerJson } from "bullmq";
import { nextTick } from "../cron.ts";
import { cancelJob } from "./cancel.ts";
import type { Draft } from "./draft.ts";
import { type FutureSetup, RemoteFuture } from "./remote_future.ts";

/** When a series runs. */
export interface Timing {
  readonly every?: number;
  readonly startDate?: number;
  readonly pattern?: string;
  readonly tz?: string;
}

/** One series. It ends when any client removes it. */
export class RemoteSeries extends RemoteFuture {
  readonly id: string;
  readonly label: string;
  readonly #key: string;

  constructor(setup: FutureSetup, key: string) {
    super(setup);
    this.id = `repeat:${key}`;
    this.label = JSON.stringify(decodeURIComponent(key));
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
    // BullMQ would keep the old period's offset, and add it to a tick of the new one that it has missed.
    if (stored !== undefined && stored.every !== timing.every) {
      await this.#request("schedule", () => this.setup.link.redis.hdel(this.setup.queue.toKey(this.id), "offset"));
    }
    const job = { name: codec.name, data, opts: options };
    await this.#request("schedule", () => this.setup.queue.upsertJobScheduler(this.#key, timing, job));
  }

  async probe(): Promise<void> {
    await this.due();
  }

  async stop({ interrupt = true, ifQueued = false }: CancelOptions): Promise<boolean> {
    if (ifQueued && await this.find() === "running") return false;
    const { queue, link } = this.setup, next = (await this.#read())?.next;
    const removed = await this.#request("remove", () => queue.removeJobScheduler(this.#key));
    await this.#request("remove", async () => {
      // BullMQ leaves a tick that is due, and waits for a free server.
      if (next !== undefined) await cancelJob(link, `${this.id}:${next}`, { ifQueued: true });
      if (!interrupt || ifQueued) return;
      await Promise.all((await link.activeTicks(this.#key)).map((id) => cancelJob(link, id, {})));
    });
    this.settle(cancelled());
    return removed;
  }

  protected async find(): Promise<FutureStatus> {
    await this.probe();
    const ticks = await this.#request("read", () => this.setup.link.activeTicks(this.#key));
    return ticks.length > 0 ? "running" : "queued";
  }

  protected async due(): Promise<number> {
    const stored = await this.#read();
    if (stored === undefined) this.settle(cancelled());
    return stored?.next ?? 0;
  }

  protected async dueTimes(count: number): Promise<Array<number>> {
    const stored = await this.#read(), times: Array<number> = [];
    for (let due = stored?.next; due !== undefined && times.length < count;) {
      times.push(due);
      due = stored!.every === undefined ? nextTick(due, stored!) : due + Number(stored!.every);
    }
    return times;
  }

  #read(): Promise<JobSchedulerJson | undefined> {
    return this.#request("read", () => this.setup.queue.getJobScheduler(this.#key));
  }

  #request<A>(verb: string, command: () => Promise<A>): Promise<A> {
    return this.setup.link.request(`${verb} series ${this.label}`, command);
  }
}
