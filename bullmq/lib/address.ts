/** Reads the `connection` option. No message from here shows it, since it may hold a password. */
import { InvalidConfig } from "@spindle/executor";
import * as Redacted from "effect/Redacted";
import type { QueueOptions, RedisAddress } from "./options.ts";

/** A checked address. */
export interface Address extends RedisAddress {
  readonly port: number;
  readonly db: number;
  readonly password?: Redacted.Redacted<string>;
}

const reveal = <T>(value: T | Redacted.Redacted<T>): T => Redacted.isRedacted(value) ? Redacted.value(value) : value;

/** Throws `InvalidConfig`. */
export function checkAddress(action: string, connection: QueueOptions["connection"]): Address {
  const refuse = (rule: string): never => {
    throw new InvalidConfig({ message: `Cannot ${action} as 'connection' must ${rule}` });
  };
  const given = reveal<string | RedisAddress>(connection);
  if (typeof given !== "string" && !(given instanceof Object)) refuse("be a Redis URL, or an object with a 'host'");
  const { host, port = 6379, username, password, db = 0, tls = false } = typeof given === "string"
    ? parse(given, refuse)
    : given;
  if (typeof host !== "string" || !/^[\w.:%-]+$/.test(host)) refuse("have a host name or an IP address");
  if (!Number.isInteger(port) || port < 1 || port > 65535) refuse("have a port from 1 to 65535");
  if (!Number.isInteger(db) || db < 0) refuse("have a database number that is an integer >= 0");
  if (typeof tls !== "boolean" && !(tls instanceof Object)) refuse("have a 'tls' that is true, false or an object");
  const { ca, cert, key } = Object(tls);
  if ([ca, cert, key].flat().some((pem) => typeof pem === "string" && !pem.includes("-----BEGIN"))) {
    refuse("have the text of PEM files, not their paths, as 'ca', 'cert' and 'key' in 'tls'");
  }
  const secret = reveal(password);
  if (typeof (username ?? "") !== "string" || typeof (secret ?? "") !== "string") {
    refuse("have strings as 'username' and 'password'");
  }
  return { host, port, username, password: secret ? Redacted.make(secret) : undefined, db, tls };
}

function parse(text: string, refuse: (rule: string) => never): RedisAddress {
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
