/** Taking a job is a write, so a Redis that has filled with waiting jobs never drains. This stops short of that. */
import type { Link, Script } from "../link.ts";

/** The part of `maxmemory` that jobs may fill. */
const FULL = 0.8;
/** The part of what is free that one client fills before it asks again. Others may be submitting too. */
const SHARE = 1 / 16;
const STALE_MILLIS = 1000;
/** What Redis takes for a job besides its input. */
const JOB_BYTES = 1000;

/** A script, so that in a Cluster the queue's own node answers. */
const MEMORY: Script = { name: "spindleMemory", lua: ` return redis.call("INFO", "memory")` };

/** What a client knows of Redis's free memory. */
export class Room {
  readonly #link: Link;
  #asking: Promise<void> | undefined;
  #askedAt = -Infinity;
  #used = 0;
  #limit = 0;
  /** Since Redis was last asked. */
  #taken = 0;

  constructor(link: Link) {
    this.#link = link;
  }

  /** Resolves, in the order of the calls, if a job with an input of this length fits. Otherwise it rejects. */
  async take(length: number): Promise<void> {
    const bytes = length + JOB_BYTES;
    let fits = this.#asking === undefined && Math.abs(Date.now() - this.#askedAt) < STALE_MILLIS &&
      this.#taken + bytes <= this.#free() * SHARE;
    while (!fits) {
      await (this.#asking ??= this.#ask());
      if (bytes > this.#free()) {
        throw new Error(
          `it uses ${this.#used} bytes of its 'maxmemory' of ${this.#limit}, and jobs may fill only ${
            FULL * 100
          }% so ` +
            "that servers can drain the queue; submit again later",
        );
      }
      fits = this.#asking === undefined && (this.#taken === 0 || this.#taken + bytes <= this.#free() * SHARE);
    }
    this.#taken += bytes;
  }

  #free(): number {
    return this.#limit === 0 ? Infinity : this.#limit * FULL - this.#used;
  }

  async #ask(): Promise<void> {
    try {
      const info = await this.#link.run<string>(MEMORY);
      const field = (name: string): number => Number(new RegExp(`^${name}:(\\d+)`, "m").exec(info)?.[1] ?? 0);
      this.#used = field("used_memory") - field("mem_not_counted_for_evict");
      this.#limit = field("maxmemory");
      this.#askedAt = Date.now();
      this.#taken = 0;
    } finally {
      this.#asking = undefined;
    }
  }
}
