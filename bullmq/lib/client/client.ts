/**
 * How a client learns of endings. The queue's events bring them at once. Redis keeps only so many
 * events, so the client also asks about each ticket in turn, which is how it notices silence too.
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
import { JobTicket } from "./job_ticket.ts";
import type { SeriesTicket } from "./series.ts";
import type { Ticket } from "./ticket.ts";

const PROBE_MILLIS = 500;
const PROBES_PER_ROUND = 200;
/** How long one read of events blocks its connection. Its watchdog can outlive closing by about as long. */
const BLOCK_MILLIS = 2000;

/** The connections of one client, and the tickets that have not settled. */
export class Client {
  readonly link: Link;
  readonly queue: Queue;
  readonly unseen = new UnseenFailures();
  /** By id, the one that has gone longest without a probe first. */
  readonly tickets = new Map<string, JobTicket | SeriesTicket>();
  isClosed = false;
  readonly #errands = new Set<Promise<unknown>>();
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

  /** Follows a ticket until it settles. */
  watch<T extends JobTicket | SeriesTicket>(ticket: T): T {
    this.tickets.set(ticket.id, ticket);
    ticket.listen(() => this.tickets.delete(ticket.id));
    return ticket;
  }

  /** Removes a job that nobody waits for any more, if it has not started. The caller goes on at once; closing waits. */
  abandon(ticket: Ticket): void {
    const errand: Promise<unknown> = ticket.ask(() => ticket.withdraw(), false).then(() =>
      this.#errands.delete(errand)
    );
    this.#errands.add(errand);
  }

  async #listen(): Promise<void> {
    await this.queue.waitUntilReady();
    // "From now on" would be read only later, and miss the first jobs' events.
    const [latest] = await this.link.redis.xrevrange(this.queue.keys.events, "+", "-", "COUNT", 1);
    if (this.isClosed) return;
    const job = (id: string): JobTicket | undefined => {
      const ticket = this.tickets.get(id);
      return ticket instanceof JobTicket ? ticket : undefined;
    };
    const options = { ...this.link.options, lastEventId: latest?.[0] ?? "0-0", blockingTimeout: BLOCK_MILLIS };
    this.#events = new QueueEvents(this.link.settings.key, options)
      .on("completed", ({ jobId, returnvalue }) => job(jobId)?.completed(returnvalue))
      .on("failed", ({ jobId, failedReason }) => job(jobId)?.failed(failedReason))
      .on("removed", ({ jobId }) => job(jobId)?.removed())
      .on("error", reportedByRequests);
    await this.#events.waitUntilReady();
  }

  async #probe(): Promise<void> {
    const round = this.tickets.values().take(PROBES_PER_ROUND).toArray();
    for (const ticket of round) {
      this.tickets.delete(ticket.id);
      this.tickets.set(ticket.id, ticket);
    }
    // A job that Redis refused is its submitter's matter, and has settled. Any other failure is every ticket's.
    await Promise.all(round.map((ticket) => ticket.probe().catch((error) => ticket.exit ?? this.#failAll(error))));
  }

  #failAll(error: RedisUnavailable): void {
    for (const ticket of [...this.tickets.values()]) ticket.settle(Exit.fail(error));
  }

  async #close(): Promise<void> {
    this.isClosed = true;
    await Promise.all(this.#errands);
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
