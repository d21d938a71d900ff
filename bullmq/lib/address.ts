/** Reads the `connection` option. No message from here shows it, since it may hold a password. */
import type { ConnectionOptions } from "node:tls";
import { InvalidConfig } from "@spindle/executor";
import { optionNames, Validator } from "@spindle/executor/remote";
import * as Redacted from "effect/Redacted";
import type { ClusterAddress, Endpoint, QueueOptions, RedisAccess, RedisAddress, SentinelAddress } from "./options.ts";

type Secret = Redacted.Redacted<string> | undefined;
type Refuse = (rule: string) => never;
type Parts = Partial<RedisAddress & SentinelAddress & ClusterAddress>;

/** A checked address. */
export interface Address extends Pick<Parts, "name" | "username" | "sentinelUsername" | "natMap" | "dnsLookup"> {
  readonly kind: "server" | "sentinels" | "cluster";
  /** The one server, the Sentinels, or nodes of the Cluster. */
  readonly endpoints: ReadonlyArray<Required<Endpoint>>;
  /** For messages, after "Redis at". */
  readonly label: string;
  readonly db: number;
  readonly password: Secret;
  readonly sentinelPassword: Secret;
  readonly tls: ConnectionOptions | undefined;
  readonly sentinelTLS: ConnectionOptions | undefined;
}

const ENDPOINT = { host: true, port: true } as const, ACCESS = { username: true, password: true, tls: true } as const;
const NAMES = {
  server: optionNames<RedisAddress>({ ...ENDPOINT, db: true, ...ACCESS }),
  sentinels: optionNames<SentinelAddress>({
    sentinels: true,
    name: true,
    db: true,
    ...ACCESS,
    sentinelUsername: true,
    sentinelPassword: true,
    sentinelTLS: true,
    natMap: true,
  }),
  cluster: optionNames<ClusterAddress>({ cluster: true, ...ACCESS, natMap: true, dnsLookup: true }),
};

const reveal = <T>(value: T | Redacted.Redacted<T>): T => Redacted.isRedacted(value) ? Redacted.value(value) : value;

/** Throws `InvalidConfig`. */
export function checkAddress(action: string, connection: QueueOptions["connection"]): Address {
  const refuse: Refuse = (rule) => {
    throw new InvalidConfig({ message: `Cannot ${action} as 'connection' must ${rule}` });
  };
  const given = reveal<string | Parts>(connection);
  const rule = "be a Redis URL, or an object with one of 'host', 'sentinels' and 'cluster'";
  const parts: Parts = typeof given === "string" ? parse(given, refuse) : Object(given);
  const { host, sentinels, cluster, name, db = 0, username, sentinelUsername, natMap, dnsLookup } = parts;
  if ([host, sentinels, cluster].filter((it) => it !== undefined).length !== 1) refuse(rule);
  const kind = sentinels ? "sentinels" : cluster ? "cluster" : "server", listed = sentinels ?? cluster ?? [parts];
  if (!Array.isArray(listed) || listed.length === 0) refuse(`have an array of one or more { host, port } as '${kind}'`);
  const endpoints = listed.map((it) => checkEndpoint(Object(it), sentinels ? 26379 : 6379, refuse));
  const check = new Validator(`${action} with this 'connection'`);
  check.options(parts, NAMES[kind]);
  if (kind !== "server") listed.forEach((it) => check.options(it, Object.keys(ENDPOINT)));
  if (sentinels && (typeof name !== "string" || name === "")) refuse("have the primary's 'name' beside 'sentinels'");
  if (!Number.isInteger(db) || db < 0) refuse("have a database number that is an integer >= 0");
  const secret = (user: unknown, password: RedisAccess["password"]): Secret => {
    const text = reveal(password) ?? "";
    if (typeof (user ?? "") !== "string" || typeof text !== "string") {
      refuse("have strings as 'username' and 'password'");
    }
    return text === "" ? undefined : Redacted.make(text);
  };
  const places = endpoints.map(({ host, port }) => `${host}:${port}`).join(", ");
  return {
    kind,
    endpoints,
    label: kind === "server" ? places : `the ${sentinels ? "Sentinels" : "Cluster"} ${places}`,
    name,
    db,
    username,
    password: secret(username, parts.password),
    sentinelUsername,
    sentinelPassword: secret(sentinelUsername, parts.sentinelPassword),
    tls: checkTls("tls", parts.tls, refuse),
    sentinelTLS: checkTls("sentinelTLS", parts.sentinelTLS, refuse),
    natMap,
    dnsLookup,
  };
}

function checkEndpoint(endpoint: Endpoint, defaultPort: number, refuse: Refuse): Required<Endpoint> {
  const { host, port = defaultPort } = endpoint;
  if (typeof host !== "string" || !/^[\w.:%-]+$/.test(host)) refuse("have a host name or an IP address");
  if (!Number.isInteger(port) || port < 1 || port > 65535) refuse("have a port from 1 to 65535");
  return { host, port };
}

function checkTls(setting: string, tls: RedisAccess["tls"], refuse: Refuse): ConnectionOptions | undefined {
  if (tls === undefined || typeof tls === "boolean") return tls ? {} : undefined;
  if (!(tls instanceof Object)) refuse(`have a '${setting}' that is true, false or an object`);
  if ([tls.ca, tls.cert, tls.key].flat().some((pem) => typeof pem === "string" && !pem.includes("-----BEGIN"))) {
    refuse(`have the text of PEM files, not their paths, as 'ca', 'cert' and 'key' in '${setting}'`);
  }
  return tls;
}

function parse(text: string, refuse: Refuse): RedisAddress {
  const malformed = (): never =>
    refuse("be a URL such as redis://user:password@host:6379/0, with the user and password percent-encoded");
  const url = URL.parse(text);
  if (url === null || !/^rediss?:$/.test(url.protocol) || !/^\/?\d*$/.test(url.pathname) || url.search || url.hash) {
    return malformed();
  }
  try {
    return {
      host: url.hostname.replace(/^\[(.*)\]$/, "$1"),
      port: url.port === "" ? undefined : Number(url.port),
      username: decodeURIComponent(url.username) || undefined,
      password: decodeURIComponent(url.password),
      db: Number(url.pathname.slice(1)),
      tls: url.protocol === "rediss:",
    };
  } catch {
    return malformed();
  }
}
