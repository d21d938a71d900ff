import process from "node:process";
import { inboxOf, lengthOf } from "../format.ts";
import { type Note, tell } from "../inbox.ts";
import type { Link } from "../link.ts";
import type { Returned } from "./attempt.ts";

/** A result up to this long goes with the news of it, which saves its client a request. */
const SHORT_RESULT = 2048;
/** A busy server gathers news for this long, since each telling wakes Redis and the client. */
const GATHER_MILLIS = 4;
const MOST_NOTES = 64;

/** Tells clients that their jobs have ended. */
export class Announcer {
  readonly #link: Link;
  readonly #keepMillis: number;
  readonly #server: { isBusy(): boolean; warn(error: unknown): void };
  /** By inbox. */
  readonly #untold = new Map<string, Array<Note>>();
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(link: Link, keepMillis: number, server: { isBusy(): boolean; warn(error: unknown): void }) {
    this.#link = link;
    this.#keepMillis = keepMillis;
    this.#server = server;
  }

  /** For a job whose ending Redis has. */
  announce(jobId: string, result?: Returned): void {
    const inbox = inboxOf(jobId);
    if (inbox === undefined) return;
    const isShort = result !== undefined &&
      ("success" in result ? lengthOf(result.success) <= SHORT_RESULT : "apart" in result);
    const notes = this.#untold.get(inbox) ?? [];
    this.#untold.set(inbox, notes);
    if (notes.push({ jobId, result: isShort ? JSON.stringify(result) : "" }) >= MOST_NOTES) return this.flush();
    // By then the job that came with Redis's answer, if one did, is in hand.
    process.nextTick(() => {
      if (this.#server.isBusy()) this.#timer ??= setTimeout(() => this.flush(), GATHER_MILLIS);
      else this.flush();
    });
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const [inbox, notes] of this.#untold) {
      tell(this.#link, inbox, notes, this.#keepMillis).catch(this.#server.warn);
    }
    this.#untold.clear();
  }
}
