/** The connection to Redis. ioredis waits and reconnects without end; the time limit on that is here. */
import { isIP } from "node:net";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import type * as Scope from "effect/Scope";
import { Redis, type RedisOptions } from "ioredis";
import { RedisUnavailable } from "./errors.ts";
import { KEY_PREFIX } from "./format.ts";
import type { QueueSettings } from "./settings.ts";

/** Silence is counted in ticks, not read off the clock, so that a blocked host does not blame Redis. */
const TICKS_PER_TIMEOUT = 10;
const RECONNECT_MILLIS = 250;

/** ioredis hears only a socket's first error. A second, as when TLS refuses a client, would end the process. */
class Connection extends Redis {
  constructor(options: Omit<RedisOptions, "replyMapping">) {
    super(options);
    this.on("connect", () => this.stream.on("error", () => {}));
  }

  /** BullMQ makes its blocking connections this way. */
  override duplicate(override?: Partial<RedisOptions>): never {
    return new Connection({ ...this.options, ...override }) as never;
  }
}

interface Request {
  readonly since: number;
  /** Present until the command has been sent. */
  send: (() => void) | undefined;
  fail(reason: string): void;
}

/** One connection, on which every request gets an answer or a `RedisUnavailable`. */
export class Link {
  readonly redis: Redis;
  readonly settings: QueueSettings;
  readonly #requests = new Set<Request>();
  readonly #timer: ReturnType<typeof setInterval>;
  #tick = 0;
  #lastAnswer = 0;
  #lastError: string | undefined;
  #closed = false;

  private constructor(settings: QueueSettings) {
    const { host, port, username, password, db, tls } = settings.address;
    this.settings = settings;
    this.redis = new Connection({
      host,
      port,
      username,
      password: password && Redacted.value(password),
      db,
      tls: tls ? { servername: isIP(host) ? undefined : host, ...tls === true ? {} : tls } : undefined,
      connectTimeout: settings.connectionTimeout,
      disconnectTimeout: RECONNECT_MILLIS,
      maxRetriesPerRequest: null,
      retryStrategy: () => RECONNECT_MILLIS,
      // After a failover the address leads to the new primary. The command was refused, so it is sent again.
      reconnectOnError: ({ message }) => /\b(READONLY|UNBLOCKED)\b/.test(message) && 2,
    });
    this.redis.on("error", (error: Error) => {
      this.#lastError = this.describe(error);
      // Redis is there and has said no, as to a wrong password, so waiting would change nothing.
      if (error.name === "ReplyError") this.#requests.forEach((request) => request.fail(`refused: ${this.#lastError}`));
      // Nor would it for a missing permission.
      if (this.#lastError.includes("--allow-net")) {
        this.#requests.forEach((request) => request.fail(`is out of bounds: ${this.#lastError}`));
      }
    });
    this.redis.on("ready", () => {
      this.#lastError = undefined;
      this.#requests.forEach((request) => request.send?.());
    });
    this.#timer = setInterval(() => this.#countSilence(), settings.connectionTimeout / TICKS_PER_TIMEOUT);
  }

  /** Connects for the current scope. */
  static open(settings: QueueSettings): Effect.Effect<Link, RedisUnavailable, Scope.Scope> {
    return Effect.acquireRelease(Effect.sync(() => new Link(settings)), (link) => Effect.sync(() => link.#close()))
      .pipe(Effect.tap((link) => link.effect("connect", () => link.redis.ping())));
  }

  /** What BullMQ's classes need in order to use this connection. Those that block make a copy of it. */
  get options(): { readonly connection: Redis; readonly prefix: string } {
    return { connection: this.redis, prefix: KEY_PREFIX };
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
          const { label, address: { host, port } } = this.settings;
          const message = `Cannot ${action} (queue ${label}) as Redis at ${host}:${port} ${reason}`;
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
    const { message, code } = Object(error), { password } = this.settings.address;
    const text = String(message || code || error).replace(/, with args beginning with.*/s, "");
    return password === undefined ? text : text.replaceAll(Redacted.value(password), "<redacted>");
  }

  #countSilence(): void {
    this.#tick++;
    const overdue = (since: number): boolean => this.#tick - Math.max(since, this.#lastAnswer) > TICKS_PER_TIMEOUT;
    const detail = this.#lastError === undefined ? "" : ` (${this.#lastError})`;
    let gaveUp = false;
    for (const request of this.#requests) {
      if (!overdue(request.since)) break;
      request.fail(`has not answered for ${this.settings.connectionTimeout} ms${detail}`);
      gaveUp = true;
    }
    // A socket whose peer has vanished looks open for many minutes.
    if (gaveUp && (this.redis.status === "ready" || this.redis.status === "connect")) this.redis.disconnect(true);
  }

  #close(): void {
    this.#closed = true;
    clearInterval(this.#timer);
    this.#requests.forEach((request) => request.fail("has been disconnected by closing"));
    this.redis.disconnect();
  }
}
