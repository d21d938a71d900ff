/** What users say to clients and servers. */
import type { ConnectionOptions } from "node:tls";
import type * as Duration from "effect/Duration";
import type * as Redacted from "effect/Redacted";
import type { ClusterOptions, RedisOptions } from "ioredis";

/** Where a server listens. */
export interface Endpoint {
  /** A name or an IP address. */
  readonly host: string;
  /** Default: 6379, or 26379 for a Sentinel. */
  readonly port?: number;
}

/** How to be let in. */
export interface RedisAccess {
  /** For an ACL user. */
  readonly username?: string;
  /** As it is, with no escaping. */
  readonly password?: string | Redacted.Redacted<string>;
  /** Connects with TLS, and with these options of `tls.connect`, such as `ca`, `cert` and `key`. Default: false. */
  readonly tls?: boolean | ConnectionOptions;
}

/** A single Redis server, part by part. */
export interface RedisAddress extends Endpoint, RedisAccess {
  /** The database's number. Default: 0. */
  readonly db?: number;
}

/** A primary that Sentinels point to. The names are those of ioredis. */
export interface SentinelAddress extends RedisAccess, Pick<RedisOptions, "natMap" | "sentinelUsername"> {
  /** One or more. The others are found through these. */
  readonly sentinels: ReadonlyArray<Endpoint>;
  /** The name under which they watch the primary. */
  readonly name: string;
  /** The database's number. Default: 0. */
  readonly db?: number;
  /** The Sentinels' own password. */
  readonly sentinelPassword?: string | Redacted.Redacted<string>;
  /** Like `tls`, for the connections to the Sentinels. Default: false. */
  readonly sentinelTLS?: boolean | ConnectionOptions;
}

/** A Redis Cluster. `natMap` and `dnsLookup` are those of ioredis. */
export interface ClusterAddress extends RedisAccess, Pick<ClusterOptions, "natMap" | "dnsLookup"> {
  /** One or more of its nodes. The others are found through these. */
  readonly cluster: ReadonlyArray<Endpoint>;
}

/** What clients and servers both need. */
export interface QueueOptions {
  /** Any text. Clients and servers meet by it. */
  readonly queue: string;
  /** `redis://user:password@host:port/db`, the same with `rediss:` for TLS, the parts, Sentinels or a Cluster. */
  readonly connection: string | Redacted.Redacted<string> | RedisAddress | SentinelAddress | ClusterAddress;
  /** How long Redis may stay silent before it counts as unavailable. Default: 10 seconds. */
  readonly connectionTimeout?: Duration.Input;
  /** The longest encoded input that a client sends, or result that a server returns. Default: 1 MiB. */
  readonly maxBytes?: number;
  /** Lets this side write a `Redacted` to Redis, in the clear. Otherwise that is `NotCloneable`. Default: false. */
  readonly storeRedacted?: boolean;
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
