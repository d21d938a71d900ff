/**
 * Notes about jobs, for one client or one server: a Redis stream that only its owner reads. BullMQ's
 * events would bring every result to every client, and its `Relay` is experimental.
 */
import { setTimeout as pause } from "node:timers/promises";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { connect, type Connection, RECONNECT_MILLIS } from "./connection.ts";
import type { RedisUnavailable } from "./errors.ts";
import type { Link, Script } from "./link.ts";

/** The entries in one reply. Each has the notes of one telling. */
const PAGE = 50;
const BLOCK_MILLIS = 2000;
const TRIM_MILLIS = 1000;

/** To a client it says that the job has ended, and to a server that the job is to end. */
export interface Note {
  readonly jobId: string;
  /** The job's `returnvalue`, or nothing. */
  readonly result: string;
}

/** What an inbox's key has before its name. */
const INBOX = "inbox:";

/** A key that has an inbox's permissions, and never exists. */
export function nobodysInbox(link: Link): string {
  return link.key(INBOX);
}

/** A key that exists while the client with this inbox follows jobs. */
export function presenceKey(link: Link, inbox: string): string {
  return link.key(`client:${inbox}`);
}

/** A Lua function that leaves notes, as pairs of arguments. An inbox whose owner has gone expires. */
export const TELL = `
  local function tell(inbox, keepMillis, ...)
    local key = prefix .. "${INBOX}" .. inbox
    redis.call("XADD", key, "*", ...)
    redis.call("PEXPIRE", key, keepMillis)
  end`;

const LEAVE_NOTES: Script = { name: "spindleTell", lua: `${TELL} tell(unpack(ARGV, 2))` };

/** Leaves notes in an inbox. */
export function tell(link: Link, inbox: string, notes: ReadonlyArray<Note>, keepMillis: number): Promise<void> {
  return link.run(LEAVE_NOTES, inbox, keepMillis, ...notes.flatMap(({ jobId, result }) => [jobId, result]));
}

/** The reading end, on a connection of its own. */
export class Inbox {
  readonly #link: Link;
  readonly #redis: Connection;
  readonly #closing = new AbortController();

  private constructor(link: Link) {
    this.#link = link;
    this.#redis = connect(link.settings, BLOCK_MILLIS + link.settings.connectionTimeout);
    this.#redis.on("error", () => {}); // The link meets the same trouble, and reports it.
  }

  /** Connects for the current scope. A user who may not read or trim an inbox is refused here. */
  static open(link: Link): Effect.Effect<Inbox, RedisUnavailable, Scope.Scope> {
    const nobodys = nobodysInbox(link);
    return Effect.acquireRelease(Effect.sync(() => new Inbox(link)), (inbox) => Effect.sync(() => inbox.#close())).pipe(
      Effect.tap((inbox) =>
        link.effect(
          "connect",
          () => Promise.all([inbox.#redis.xread("STREAMS", nobodys, 0), inbox.#trim(nobodys, "0-0")]),
        )
      ),
    );
  }

  /** Reads the inbox of that name until the scope closes. */
  async listen(name: string, hear: (note: Note) => void): Promise<void> {
    const key = this.#link.key(INBOX + name), { signal } = this.#closing;
    let read = "0-0", trimmed = read, trimmedAt = Date.now();
    while (!signal.aborted) {
      const reply = await this.#redis.xread("COUNT", PAGE, "BLOCK", BLOCK_MILLIS, "STREAMS", key, read)
        .catch(() => pause(RECONNECT_MILLIS, null, { signal }).catch(() => null));
      for (const [id, pairs] of reply?.[0][1] ?? []) {
        read = id;
        for (let i = 0; i < pairs.length; i += 2) hear({ jobId: pairs[i], result: pairs[i + 1] });
      }
      if (trimmed === read || Date.now() - trimmedAt < TRIM_MILLIS) continue;
      [trimmed, trimmedAt] = [read, Date.now()];
      this.#trim(key, read).catch(() => {}); // The next one makes up for it.
    }
  }

  /** Removes the notes up to and with this one. */
  #trim(key: string, id: string): Promise<unknown> {
    return this.#redis.xtrim(key, "MINID", id.replace(/\d+$/, (sequence) => `${Number(sequence) + 1}`));
  }

  #close(): void {
    this.#closing.abort();
    this.#redis.disconnect();
  }
}
