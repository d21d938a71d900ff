/** What users say to clients and servers. */
import type { ConnectionOptions } from "node:tls";
import type * as Duration from "effect/Duration";
import type * as Redacted from "effect/Redacted";

/** Where a Redis server is, part by part. */
export interface RedisAddress {
  /** A name or an IP address. */
  readonly host: string;
  /** Default: 6379. */
  readonly port?: number;
  /** For an ACL user. */
  readonly username?: string;
  /** As it is, with no escaping. */
  readonly password?: string | Redacted.Redacted<string>;
  /** The database's number. Default: 0. */
  readonly db?: number;
  /** Connects with TLS, and with these options of `tls.connect`, such as `ca`, `cert` and `key`. Default: false. */
  readonly tls?: boolean | ConnectionOptions;
}

/** What clients and servers both need. */
export interface QueueOptions {
  /** Any text. Clients and servers meet by it. */
  readonly queue: string;
  /** `redis://user:password@host:port/db`, the same with `rediss:` for TLS, or the parts. */
  readonly connection: string | Redacted.Redacted<string> | RedisAddress;
  /** How long Redis may stay silent before it counts as unavailable. Default: 10 seconds. */
  readonly connectionTimeout?: Duration.Input;
  /** The longest encoded input that a client sends, or result that a server returns. Default: 1 MiB. */
  readonly maxBytes?: number;
}

/** The options of a server. */
export interface ServerOptions extends QueueOptions {
  /** The results of `defineTasks` whose tasks this server runs. It runs no others. */
  readonly tasks: ReadonlyArray<object>;
  /** How many times a job may start, when its thread crashes or its server vanishes. Default: 3. */
  readonly attempts?: number;
  /** The pause before the attempt that follows a crashed thread. Default: 1 second. */
  readonly retryDelay?: Duration.Input;
  /** How long a silent server keeps its jobs. It is no limit on a task's running time. Default: 30 seconds. */
  readonly lockDuration?: Duration.Input;
  /** How long a finished job and its result stay in Redis. Default: 10 minutes. */
  readonly keepFinished?: Duration.Input;
  /** How long closing waits for the jobs in hand, before it interrupts them for another attempt. Default: no limit. */
  readonly closeTimeout?: Duration.Input;
}
