/** ioredis, set up for each kind of address. */
import { isIP } from "node:net";
import * as Redacted from "effect/Redacted";
import { Cluster, Redis, type RedisOptions } from "ioredis";
import type { QueueSettings } from "./settings.ts";

/** How long to wait before trying a server again. */
export const RECONNECT_MILLIS = 250;

export type Connection = Redis | Cluster;

/** Starts to connect, and reconnects until it is told to disconnect. */
export function connect({ address, connectionTimeout }: QueueSettings, socketTimeout?: number): Connection {
  const { kind, username, db, tls, natMap, dnsLookup } = address,
    endpoints = address.endpoints.map((it) => ({ ...it }));
  const options = {
    username,
    password: address.password && Redacted.value(address.password),
    db,
    tls,
    connectTimeout: connectionTimeout,
    disconnectTimeout: RECONNECT_MILLIS,
    socketTimeout,
    maxRetriesPerRequest: null,
  } satisfies RedisOptions;
  if (kind === "cluster") {
    return adjust(
      new Cluster(endpoints, {
        redisOptions: options,
        // If this check meets a failover, connecting never ends.
        enableReadyCheck: false,
        natMap,
        dnsLookup,
        clusterRetryStrategy: () => RECONNECT_MILLIS,
        // A command follows a failover for as long as it would wait for a single server.
        retryDelayOnFailover: RECONNECT_MILLIS,
        retryDelayOnClusterDown: RECONNECT_MILLIS,
        maxRedirections: Math.max(16, Math.ceil(connectionTimeout / RECONNECT_MILLIS)),
      }),
    );
  }
  const [{ host, port }] = endpoints;
  const place = kind === "server"
    ? { host, port, tls: tls && { servername: isIP(host) ? undefined : host, ...tls } }
    : {
      sentinels: endpoints,
      name: address.name,
      natMap,
      sentinelUsername: address.sentinelUsername,
      sentinelPassword: address.sentinelPassword && Redacted.value(address.sentinelPassword),
      sentinelTLS: address.sentinelTLS,
      enableTLSForSentinelMode: tls !== undefined,
      sentinelCommandTimeout: connectionTimeout / (endpoints.length + 1),
      sentinelRetryStrategy: () => RECONNECT_MILLIS,
      failoverDetector: true,
      lazyConnect: true, // Until it has been adjusted.
    } satisfies RedisOptions;
  return adjust(
    new Redis({
      ...options,
      ...place,
      retryStrategy: () => RECONNECT_MILLIS,
      // After a failover the address leads to the new primary. The command was refused, so it is sent again.
      reconnectOnError: ({ message }) => /\b(READONLY|UNBLOCKED)\b/.test(message) && 2,
    }),
  );
}

/** Applies to a connection and to those that are made from it: its copies, and those to nodes and Sentinels. */
function adjust<T extends Connection>(connection: T): T {
  adjustWhatComesOf(connection, "duplicate");
  if (connection instanceof Cluster) return connection.on("+node", adjust) as T;
  const redis = connection as Redis;
  // ioredis hears only a socket's first error. A second, as when TLS refuses a client, would end the process.
  redis.on("connect", () => redis.stream.on("error", () => {}));
  if (redis.options.sentinels) {
    adjustWhatComesOf(Reflect.get(redis, "connector"), "connectToSentinel");
    redis.connect().catch(() => {}); // It goes on trying, and each error is also an event.
  }
  return connection;
}

function adjustWhatComesOf(maker: object, method: string): void {
  const make = Reflect.get(maker, method);
  Reflect.set(maker, method, (...args: Array<unknown>) => adjust(make.apply(maker, args)));
}
