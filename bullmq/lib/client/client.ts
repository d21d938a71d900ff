/**
 * How a client learns of endings. The queue's events bring them at once. Redis keeps only so many
 * events, so the client also asks about each future in turn, which is how it notices silence too.
 */
import { UnseenFailures } from "@spindle/executor/remote";
import { Queue, QueueEvents } from "bullmq";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Scope from "effect/Scope";
import { nextTick } from "../cron.ts";
import { RedisUnavailable } from "../errors.ts";
import { every } from "../every.ts";
import type { Link } from "../link.ts";
import { RemoteJob } from "./remote_job.ts";
import type { RemoteSeries } from "./remote_series.ts";
import type { FutureSetup, RemoteFuture } from "./remote_future.ts";

const PROBE_MILLIS = 500;
const PROBES_PER_ROUND = 200;
/** How long one read of events blocks its connection. Its watchdog can outlive closing by about as long. */
const BLOCK_MILLIS = 2000;

/** The connections of one client, and the futures that have not settled. */
export class Client implements FutureSetup {
  readonly link: Link;
  readonly queue: Queue;
  readonly unseen = new UnseenFailures();
  /** By id, the one that has gone longest without a probe first. */
  readonly #futures = new Map<string, RemoteJob | RemoteSeries>();
  #isClosed = false;
  readonly #removals = new Set<Promise<unknown>>();
  readonly #stopProbing = every(PROBE_MILLIS, () => this.#probe());
  #events: QueueEvents | undefined;

  private constructor(link: Link) {
    this.link = link;
    this.queue = new Queue(link.settings.key, { ...link.options, settings: { repeatStrategy: nextTick } });
    this.queue.on("error", reportedByRequests);
  }

  /** A client that lasts as long as the scope. */
  static open(link: Link): Effect.Effect<Client, RedisUnavailable, Scope.Scope> {
    return Effect.acquireRelease(Effect.sync(() => new Client(link)), (client) => Effect.promise(() => client.#close()))
      .pipe(Effect.tap((client) => link.effect("connect", () => client.#listen())));
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** The future that the client follows under the same id, if there is one. */
  following(future: RemoteSeries): RemoteFuture | undefined {
    return this.#futures.get(future.id);
  }

  /** Follows a future until it settles. */
  watch<T extends RemoteJob | RemoteSeries>(future: T): T {
    this.#futures.set(future.id, future);
    future.onExit(() => this.#futures.delete(future.id));
    return future;
  }

  /** Removes a job that nobody waits for any more, if it has not started. The caller goes on at once; closing waits. */
  abandon(future: RemoteFuture): void {
    const removal: Promise<unknown> = future.ask(() => future.remove(), false).then(() =>
      this.#removals.delete(removal)
    );
    this.#removals.add(removal);
  }

  async #listen(): Promise<void> {
    await this.queue.waitUntilReady();
    // "From now on" would be read only later, and miss the first jobs' events.
    const [latest] = await this.link.redis.xrevrange(this.queue.keys.events, "+", "-", "COUNT", 1);
    if (this.#isClosed) return;
    const job = (id: string): RemoteJob | undefined => {
      const future = this.#futures.get(id);
      return future instanceof RemoteJob ? future : undefined;
    };
    const options = { ...this.link.options, lastEventId: latest?.[0] ?? "0-0", blockingTimeout: BLOCK_MILLIS };
    this.#events = new QueueEvents(this.link.settings.key, options)
      .on("completed", ({ jobId, returnvalue }) => job(jobId)?.completed(returnvalue))
      .on("failed", ({ jobId, failedReason }) => job(jobId)?.failed(failedReason))
      .on("removed", ({ jobId }) => job(jobId)?.removed())
      .on("error", reportedByRequests);
    await this.#events.waitUntilReady();
  }

  /** Goes straight on while it finds endings whose events were missed. */
  async #probe(): Promise<void> {
    while (await this.#probeSome() && !this.#isClosed);
  }

  /** True if that settled most of a full round. */
  async #probeSome(): Promise<boolean> {
    const round = this.#futures.values().take(PROBES_PER_ROUND).toArray();
    for (const future of round) {
      this.#futures.delete(future.id);
      this.#futures.set(future.id, future);
    }
    // A job that Redis refused is its submitter's matter, and has settled. Any other failure is every future's.
    await Promise.all(round.map((future) => future.probe().catch((error) => future.exit ?? this.#failAll(error))));
    return round.filter(({ exit }) => exit !== undefined).length > PROBES_PER_ROUND / 2;
  }

  #failAll(error: RedisUnavailable): void {
    for (const future of [...this.#futures.values()]) future.settle(Exit.fail(error), !this.#isClosed);
  }

  async #close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.#removals);
    this.#stopProbing();
    this.unseen.logAll();
    const message = `Cannot await the task as the client of queue ${this.link.settings.label} has closed; ` +
      "its job stays in Redis";
    this.#failAll(new RedisUnavailable({ message }));
    // Alone, `close` would wait for a connection that may never come.
    this.#events?.close().catch(reportedByRequests);
    await this.#events?.getBackend().close(true);
    await this.queue.close();
  }
}

/** A connection's errors reach whoever is waiting, through the link. Without a listener BullMQ would print them. */
function reportedByRequests(): void {}
