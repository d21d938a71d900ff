/** The connection to Redis. ioredis waits and reconnects without end; the time limit on that is here. */
import { Queue } from "bullmq";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import type * as Scope from "effect/Scope";
import { connect, type Connection } from "./connection.ts";
import { nextTick } from "./cron.ts";
import { RedisUnavailable } from "./errors.ts";
import { KEY_PREFIX } from "./format.ts";
import type { QueueSettings } from "./settings.ts";

/** Silence is counted in ticks, not read off the clock, so that a blocked host does not blame Redis. */
const TICKS_PER_TIMEOUT = 10;
const LASTING_REFUSAL = /^(WRONGPASS|NOAUTH|NOPERM|DENIED|ERR) /;
/** Only BullMQ's tools read its events, and each `completed` is one more copy of a result. */
const EVENTS_KEPT = 1000;

/** Lua that runs beside the queue's keys, with their common start in `prefix` and its own arguments from `ARGV[2]`. */
export interface Script {
  readonly name: string;
  readonly lua: string;
}

interface Request {
  readonly since: number;
  /** Present until the command has been sent. */
  send: (() => void) | undefined;
  fail(reason: string): void;
}

/** One connection, on which every request gets an answer or a `RedisUnavailable`. */
export class Link {
  readonly redis: Connection;
  readonly settings: QueueSettings;
  readonly #requests = new Set<Request>();
  readonly #timer: ReturnType<typeof setInterval>;
  readonly #afterBreak = new Set<() => void>();
  #breaks = 0;
  #tick = 0;
  #lastAnswer = 0;
  #lastError: string | undefined;
  #closed = false;

  private constructor(settings: QueueSettings) {
    this.settings = settings;
    this.redis = connect(settings);
    const hear = (event: Error & { lastNodeError?: Error }): void => {
      const error = event.lastNodeError ?? event;
      this.#lastError = this.describe(error);
      // Redis is there and has said no, as to a wrong password, so waiting would change nothing.
      if (LASTING_REFUSAL.test(error.message)) {
        this.#requests.forEach((request) => request.fail(`refused: ${this.#lastError}`));
      }
      // Nor would it for a missing permission.
      if (this.#lastError.includes("--allow-net")) {
        this.#requests.forEach((request) => request.fail(`is out of bounds: ${this.#lastError}`));
      }
    };
    const countBreak = (): void => {
      this.#breaks++;
      this.#afterBreak.forEach((listener) => listener());
    };
    // The second of each pair is a Cluster's.
    this.redis.on("error", hear).on("node error", hear).on("close", countBreak).on("-node", countBreak);
    this.redis.on("ready", () => {
      this.#lastError = undefined;
      this.#requests.forEach((request) => request.send?.());
    });
    this.#timer = setInterval(() => this.#countSilence(), settings.connectionTimeout / TICKS_PER_TIMEOUT);
  }

  /** Connects for the current scope. */
  static open(settings: QueueSettings): Effect.Effect<Link, RedisUnavailable, Scope.Scope> {
    return Effect.acquireRelease(Effect.sync(() => new Link(settings)), (link) => Effect.sync(() => link.#close()))
      // BullMQ needs INFO, so a user who lacks it is told here.
      .pipe(Effect.tap((link) => link.effect("connect", () => link.redis.info("server"))));
  }

  /** What BullMQ's classes need in order to use this connection. Those that block make a copy of it. */
  get options(): { readonly connection: Connection; readonly prefix: string } {
    return { connection: this.redis, prefix: KEY_PREFIX };
  }

  /** How often the connection has broken. Each time, replies may have been lost, and after a failover also writes. */
  get breaks(): number {
    return this.#breaks;
  }

  onBreak(listener: () => void): void {
    this.#afterBreak.add(listener);
  }

  /** BullMQ's queue, for the current scope. */
  queue(onError: (error: unknown) => void): Effect.Effect<Queue, never, Scope.Scope> {
    const options = { settings: { repeatStrategy: nextTick }, streams: { events: { maxLen: EVENTS_KEPT } } };
    return Effect.acquireRelease(
      Effect.sync(() => new Queue(this.settings.key, { ...this.options, ...options }).on("error", onError)),
      (queue) => Effect.promise(() => queue.close()),
    );
  }

  /** One of the queue's keys. */
  key(name: string): string {
    return `${KEY_PREFIX}:${this.settings.key}:${name}`;
  }

  /** The ids of a series' ticks that servers hold, the one that was taken last first. Rejects as ioredis does. */
  async activeTicks(seriesKey: string): Promise<Array<string>> {
    return (await this.redis.lrange(this.key("active"), 0, -1)).filter((id) => id.startsWith(`repeat:${seriesKey}:`));
  }

  /** Runs a script, with no time limit. Its one declared key leads a Cluster to the queue's node. */
  run<A>({ name, lua }: Script, ...args: Array<string | number>): Promise<A> {
    if (!(name in this.redis)) this.redis.defineCommand(name, { numberOfKeys: 1, lua: `local prefix = ARGV[1]${lua}` });
    return Reflect.get(this.redis, name).call(this.redis, this.key("meta"), this.key(""), ...args);
  }

  /**
   * Sends a command once Redis is connected, so that one given up on is not sent later. A busy Redis
   * is not an absent one: any answer restarts the time limit of all. Rejects with `RedisUnavailable`.
   */
  request<A>(action: string, command: () => Promise<A>): Promise<A> {
    return new Promise((resolve, reject) => {
      const request: Request = {
        since: this.#tick,
        send: async () => {
          request.send = undefined;
          try {
            resolve(await command());
            this.#lastAnswer = this.#tick;
            this.#requests.delete(request);
          } catch (error) {
            request.fail(`refused: ${this.describe(error)}`);
          }
        },
        fail: (reason) => {
          const { label, address } = this.settings;
          const message = `Cannot ${action} (queue ${label}) as Redis at ${address.label} ${reason}`;
          this.#requests.delete(request);
          reject(new RedisUnavailable({ message }));
        },
      };
      this.#requests.add(request);
      if (this.#closed) request.fail("has been disconnected by closing");
      else if (this.redis.status === "ready") request.send!();
    });
  }

  /** {@linkcode Link.request} as an Effect. */
  effect<A>(action: string, command: () => Promise<A>): Effect.Effect<A, RedisUnavailable> {
    return Effect.tryPromise({ try: () => this.request(action, command), catch: (error) => error as RedisUnavailable });
  }

  /** All of an error that may be shown. The error itself holds its command's arguments, and Redis may echo them. */
  describe(error: unknown): string {
    const { message, code } = Object(error), { password, sentinelPassword } = this.settings.address;
    return [password, sentinelPassword].reduce(
      (text, secret) => secret === undefined ? text : text.replaceAll(Redacted.value(secret), "<redacted>"),
      String(message || code || error).replace(/, with args beginning with.*/s, ""),
    );
  }

  #countSilence(): void {
    this.#tick++;
    const silence = (since: number): number => this.#tick - Math.max(since, this.#lastAnswer);
    const detail = this.#lastError === undefined ? "" : ` (${this.#lastError})`;
    let gaveUp = false;
    for (const request of this.#requests) {
      if (silence(request.since) <= TICKS_PER_TIMEOUT) break;
      request.fail(`has not answered for ${this.settings.connectionTimeout} ms${detail}`);
      gaveUp = true;
    }
    // A Cluster's other nodes know if a silent one has been replaced.
    const [oldest] = this.#requests, { redis } = this;
    if (oldest && silence(oldest.since) > 1 && "refreshSlotsCache" in redis && redis.status === "ready") {
      redis.refreshSlotsCache();
    }
    // A socket whose peer has vanished looks open for many minutes.
    if (gaveUp && (this.redis.status === "ready" || this.redis.status === "connect")) this.redis.disconnect(true);
  }

  #close(): void {
    this.#closed = true;
    clearInterval(this.#timer);
    this.#afterBreak.clear();
    this.#requests.forEach((request) => request.fail("has been disconnected by closing"));
    this.redis.disconnect();
  }
}
