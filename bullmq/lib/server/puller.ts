import { type Job, type JobJson, Worker } from "bullmq";
import { nextTick } from "../cron.ts";
import type { Link } from "../link.ts";
import type { ServerSettings } from "./settings.ts";

/** How long one wait for a job blocks its connection. Its watchdog can outlive closing by about as long. */
const BLOCK_SECONDS = 2;
const RETRY_PULL_MILLIS = 1000;

/** BullMQ's worker, set up for a server. It pulls nothing until `run` is called. */
export class Puller extends Worker {
  constructor(link: Link, settings: ServerSettings, concurrency: number, process: (job: Job) => Promise<unknown>) {
    super(settings.key, process, {
      ...link.options,
      autorun: false,
      concurrency,
      drainDelay: BLOCK_SECONDS,
      runRetryDelay: RETRY_PULL_MILLIS,
      lockDuration: settings.lockDuration,
      stalledInterval: Math.ceil(settings.lockDuration / 2),
      // One count for both kinds of loss: BullMQ otherwise counts crashes and stalls apart.
      maxStartedAttempts: settings.attempts,
      maxStalledCount: settings.attempts,
      settings: { backoffStrategy: () => settings.retryDelay, repeatStrategy: nextTick },
    });
  }

  /** Drops the timers and the blocking connection, which `close` does only while Redis answers. */
  async abandon(): Promise<void> {
    await this.pause(true);
    await this.lockManager.close();
    await this.getBackend().close(true);
  }

  /** BullMQ throws on data that is not JSON before anything can fail the job, which then comes back for ever. */
  protected override createJob(json: JobJson, id: string): Job {
    try {
      return super.createJob(json, id);
    } catch {
      return super.createJob({ ...json, data: "null" }, id);
    }
  }
}
