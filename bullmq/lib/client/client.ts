/**
 * How a client learns of endings. Servers tell its inbox at once. A server can vanish before it has,
 * so the client also asks about each future in turn, which is how it notices silence too.
 */
import { type FailureLog, UnseenFailures } from "@spindle/executor/remote";
import type { Queue } from "bullmq";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Scope from "effect/Scope";
import { RedisUnavailable } from "../errors.ts";
import { every } from "../every.ts";
import { jobIdFor } from "../format.ts";
import { Inbox, type Note, presenceKey } from "../inbox.ts";
import type { Link } from "../link.ts";
import type { Draft } from "./draft.ts";
import { RemoteJob } from "./remote_job.ts";
import type { RemoteSeries } from "./remote_series.ts";
import type { FutureSetup, RemoteFuture } from "./remote_future.ts";
import { Room } from "./room.ts";

const PROBE_MILLIS = 500;
const PROBES_PER_ROUND = 200;
/** A probe may bring a result, so this bounds what is on its way to a client. */
const PROBES_AT_ONCE = 32;
/** How long after a client has vanished servers still leave the failures of its jobs to it. */
const PRESENCE_MILLIS = 5000;

/** The connections of one client, and the futures that have not settled. */
export class Client implements FutureSetup {
  readonly link: Link;
  readonly queue: Queue;
  readonly room: Room;
  readonly unseen = new UnseenFailures();
  readonly #inbox = crypto.randomUUID();
  #jobCount = 0;
  /** By id, the one that has gone longest without a probe first. */
  readonly #futures = new Map<string, RemoteJob | RemoteSeries>();
  /** Those whose jobs have ended, with results that are still to be read. */
  readonly #ended = new Set<RemoteJob>();
  #readers = 0;
  /** How many futures have not been probed since the connection last broke. */
  #inDoubt = 0;
  #shownAt = -Infinity;
  #isClosed = false;
  readonly #cancellations = new Set<Promise<unknown>>();
  readonly #stopProbing = every(PROBE_MILLIS, () => this.#probeInTurn());

  private constructor(link: Link, queue: Queue, inbox: Inbox) {
    this.link = link;
    this.queue = queue;
    this.room = new Room(link);
    link.onBreak(() => this.#inDoubt = this.#futures.size);
    inbox.listen(this.#inbox, (note) => this.#hear(note));
  }

  /** A client that lasts as long as the scope. */
  static open(link: Link): Effect.Effect<Client, RedisUnavailable, Scope.Scope> {
    return Effect.gen(function* () {
      // A connection's errors reach whoever is waiting, through the link.
      const queue = yield* link.queue(() => {}), inbox = yield* Inbox.open(link);
      yield* link.effect("connect", () => queue.waitUntilReady());
      return yield* Effect.acquireRelease(
        Effect.sync(() => new Client(link, queue, inbox)),
        (client) => Effect.promise(() => client.#close()),
      );
    });
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** The future that the client follows under the same id, if there is one. */
  following(future: RemoteSeries): RemoteFuture | undefined {
    return this.#futures.get(future.id);
  }

  /** Sends a job, and follows it. */
  follow(draft: Draft, delay: number, log?: FailureLog): RemoteJob {
    this.#showPresence();
    return this.watch(new RemoteJob(this, jobIdFor(this.#inbox, ++this.#jobCount), draft, delay, log));
  }

  /** Follows a future until it settles. */
  watch<T extends RemoteJob | RemoteSeries>(future: T): T {
    this.#futures.set(future.id, future);
    future.onExit(() => this.#futures.delete(future.id));
    return future;
  }

  /** Cancels a job that nobody waits for any more. The caller goes on at once; closing waits. */
  abandon(future: RemoteFuture): void {
    this.finishBeforeClosing(future.ask(() => future.stop({}), false));
  }

  finishBeforeClosing(cancellation: Promise<unknown>): void {
    this.#cancellations.add(cancellation);
    cancellation.then(() => this.#cancellations.delete(cancellation));
  }

  #showPresence(): void {
    if (this.#isClosed || performance.now() - this.#shownAt < PRESENCE_MILLIS / 4) return;
    this.#shownAt = performance.now();
    const { link } = this, key = presenceKey(link, this.#inbox);
    // At worst, a server logs a failure that this client gets too.
    link.request("follow jobs", () => link.redis.set(key, "", "PX", PRESENCE_MILLIS)).catch(() => {});
  }

  #hear({ jobId, result }: Note): void {
    const future = this.#futures.get(jobId);
    if (!(future instanceof RemoteJob) || (result !== "" && future.completed(result))) return;
    this.#ended.add(future);
    if (this.#readers < PROBES_AT_ONCE) this.#readEnded();
  }

  async #readEnded(): Promise<void> {
    this.#readers++;
    for (const future of this.#ended) {
      this.#ended.delete(future);
      await this.#ask(future, () => future.collect());
    }
    this.#readers--;
  }

  /** Goes straight on after a break, and while it finds endings that it was not told of. */
  async #probeInTurn(): Promise<void> {
    let settled: number;
    do {
      const round = this.#futures.values().take(PROBES_PER_ROUND).toArray(), left = round.values();
      if (round.length > 0) this.#showPresence();
      for (const future of round) {
        this.#futures.delete(future.id);
        this.#futures.set(future.id, future);
      }
      this.#inDoubt -= PROBES_PER_ROUND;
      await Promise.all(
        round.slice(0, PROBES_AT_ONCE).map(async () => {
          for (const future of left) await this.#ask(future, () => future.probe());
        }),
      );
      settled = round.filter(({ exit }) => exit !== undefined).length;
    } while (this.#futures.size > 0 && (this.#inDoubt > 0 || settled > PROBES_PER_ROUND / 2));
  }

  async #ask(future: RemoteFuture, question: () => Promise<void>): Promise<void> {
    // A job that Redis refused is its submitter's matter, and has settled. Any other failure is every future's.
    if (future.exit === undefined) await question().catch((error) => future.exit ?? this.#failAll(error));
  }

  #failAll(error: RedisUnavailable): void {
    for (const future of [...this.#futures.values()]) future.settle(Exit.fail(error), !this.#isClosed);
  }

  async #close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.#cancellations);
    this.#stopProbing();
    // Closing does not wait for a Redis that is away, and the key expires in any case.
    this.link.redis.del(presenceKey(this.link, this.#inbox)).catch(() => {});
    this.unseen.logAll();
    const message = `Cannot await the task as the client of queue ${this.link.settings.label} has closed; ` +
      "its job stays in Redis";
    this.#failAll(new RedisUnavailable({ message }));
  }
}
