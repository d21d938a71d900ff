import { setImmediate as nextTurn } from "node:timers/promises";
import { createRedisBackendFactory, type Job, type JobJson, RedisQueueBackend, Worker } from "bullmq";
import { nextTick } from "../cron.ts";
import { malformed, writeFailure } from "../format.ts";
import type { Link, Script } from "../link.ts";
import type { ServerSettings } from "./settings.ts";

/** How long one wait for a job blocks its connection. Its watchdog can outlive closing by about as long. */
const BLOCK_SECONDS = 2;
const RETRY_PULL_MILLIS = 1000;
/** How often a tick that is due looks whether the run before it has ended. */
const RETRY_TICK_MILLIS = 200;
const MOST_LOST_STARTS = 1000;

/** The jobs that a worker has locked, each with its count of starts and its lock. */
const LOCKED: Script = {
  name: "spindleLocked",
  lua: `
    local found = {}
    for _, id in ipairs(redis.call("LRANGE", prefix .. "active", 0, -1)) do
      local lock = redis.call("GET", prefix .. id .. ":lock")
      if lock and string.sub(lock, 1, #ARGV[2]) == ARGV[2] then
        table.insert(found, { id, tonumber(redis.call("HGET", prefix .. id, "ats") or 0), lock })
      end
    end
    return found`,
};

/** Takes one start off a job's count, if that start still holds the lock. */
const UNCOUNT: Script = {
  name: "spindleUncount",
  lua: `
    local job, starts = prefix .. ARGV[2], tonumber(ARGV[3])
    if redis.call("GET", job .. ":lock") ~= ARGV[4] or tonumber(redis.call("HGET", job, "ats")) > starts then return 0 end
    redis.call("HSET", job, "ats", starts - 1)
    return 1`,
};

class Backend extends RedisQueueBackend {
  /** When a Cluster's node goes, BullMQ's watchdog resets the connection, and can wait for that for good. */
  override waitForJob(seconds: number): ReturnType<RedisQueueBackend["waitForJob"]> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(resolve, (seconds + BLOCK_SECONDS) * 1000, null);
      super.waitForJob(seconds).then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }

  /** BullMQ throws on a field that is not JSON before anything can fail the job, which then comes back for ever. */
  protected override decodeJob(raw: Record<string, string>): JobJson {
    try {
      return super.decodeJob(raw);
    } catch (error) {
      const { name, ats } = raw, problem = `its 'opts' or 'progress' is damaged (${error})`;
      return super.decodeJob({ name, ats, defa: writeFailure(malformed("job", problem)) });
    }
  }
}

/** BullMQ's worker, set up for a server. It pulls nothing until `run` is called. */
export class Puller extends Worker {
  readonly #link: Link;
  /** The starts that have reached this server, until Redis has their endings. */
  readonly #received = new Set<string>();
  #recovery: "none" | "running" | "again" = "none";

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
    }, createRedisBackendFactory({ Backend }));
    this.#link = link;
    const forget = (job?: Job): unknown => job && this.#received.delete(startOf(job.id!, job.attemptsStarted));
    this.on("completed", forget).on("failed", forget);
    link.onBreak(() => this.#recover());
  }

  /** Returns a job that has not run to the queue, as if it had never been pulled. */
  async giveBack(id: string, starts: number, lock: string): Promise<void> {
    if (await this.#link.run(UNCOUNT, id, starts, lock)) await this.getBackend().moveJobFromActiveToWait(id, lock);
  }

  /** Drops the timers and the blocking connection, which `close` does only while Redis answers. */
  async abandon(): Promise<void> {
    await this.pause(true);
    await this.lockManager.close();
    await this.getBackend().close(true);
  }

  /**
   * Puts off a tick while a server holds an earlier one of its series. That comes before BullMQ makes the next tick,
   * so the one that waits serves for all that pass meanwhile.
   */
  protected override async nextJobFromJobData(json?: JobJson, id?: string, lock?: string): Promise<Job> {
    if (json) this.#received.add(startOf(id!, json.attemptsStarted));
    // A start whose lock was lost has no ending, and only a recovery forgets it.
    if (this.#received.size > 2 * this.concurrency + MOST_LOST_STARTS && this.#recovery === "none") this.#recover();
    if (!json?.repeatJobKey) return super.nextJobFromJobData(json, id, lock);
    try {
      const oldest = (await this.#link.activeTicks(json.repeatJobKey)).at(-1);
      if (oldest === id) return super.nextJobFromJobData(json, id, lock);
      if (await this.#link.run(UNCOUNT, id!, json.attemptsStarted, lock!)) {
        await this.getBackend().moveToDelayed(id!, Date.now(), RETRY_TICK_MILLIS, lock, { skipAttempt: true });
      }
    } catch (error) {
      this.emit("error", error as Error); // The tick comes back when its lock has expired.
    }
    this.#received.delete(startOf(id!, json.attemptsStarted));
    return undefined as never; // BullMQ's type leaves out that there may be no job.
  }

  protected override createJob(json: JobJson, id: string): Job {
    try {
      return super.createJob(json, id);
    } catch {
      return super.createJob({ ...json, data: "null" }, id); // As in `decodeJob`.
    }
  }

  async #recover(): Promise<void> {
    const isRunning = this.#recovery !== "none";
    this.#recovery = "again";
    if (isRunning) return;
    while (this.#recovery === "again") {
      this.#recovery = "running";
      await this.#giveBackLost().catch((error) => this.emit("error", error));
    }
    this.#recovery = "none";
  }

  /** A job whose reply was lost is locked for this server, which has never heard of it. */
  async #giveBackLost(): Promise<void> {
    const earlier = new Set(this.#received);
    const locked = await this.#link.run<Array<[string, number, string]>>(LOCKED, this.id);
    await nextTurn(); // BullMQ reads the replies that came before this one.
    for (const [id, starts, lock] of locked) {
      const start = startOf(id, starts);
      if (!earlier.delete(start) && !this.#received.has(start)) await this.giveBack(id, starts, lock);
    }
    earlier.forEach((start) => this.#received.delete(start));
  }
}

function startOf(id: string, starts: number): string {
  return `${starts} ${id}`;
}
