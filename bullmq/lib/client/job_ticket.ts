import { type FutureStatus, TaskTimedOut } from "@spindle/executor";
import type { TaskCodec } from "@spindle/executor/remote";
import * as Exit from "effect/Exit";
import { JobFailed } from "../errors.ts";
import { malformed, readFailure, readResult } from "../format.ts";
import type { Client } from "./client.ts";
import type { Draft } from "./terms.ts";
import { CANCELLED, type Ending, Ticket } from "./ticket.ts";

/** The answers of BullMQ's `isFinished`. */
const Finished = { Missing: -1, Completed: 1, Failed: 2 } as const;
const NOT_STARTED: ReadonlyArray<string> = ["waiting", "prioritized", "delayed"];
const LONGEST_TIMER = 2 ** 31 - 1;

/** One job. The client picks its id, so adding it again after a lost reply adds nothing. */
export class JobTicket extends Ticket {
  readonly id = crypto.randomUUID();
  readonly label: string;
  /** Rejects with `RedisUnavailable`, which also settles the ticket. */
  readonly added: Promise<void>;
  readonly #client: Client;
  readonly #codec: TaskCodec;
  readonly #due: number;
  /** What the job's removal will mean, once this client has asked for it. */
  #removal: Ending | undefined;
  #withdrawing: Promise<boolean> | undefined;

  constructor(client: Client, { codec, data, options, queueTimeout }: Draft, delay: number) {
    super();
    this.label = JSON.stringify(codec.name);
    this.#client = client;
    this.#codec = codec;
    this.#due = Date.now() + delay;
    this.added = this.#request("submit", async () => {
      await client.queue.add(codec.name, data, { ...options, jobId: this.id, delay });
    });
    this.added.then(
      () => queueTimeout !== undefined && this.#expireAt(this.#due + queueTimeout, queueTimeout),
      (error) => this.settle(Exit.fail(error)),
    );
  }

  /** True if `queueTimeout` removed the job. */
  get hasExpired(): boolean {
    return this.exit !== undefined && this.exit === this.#removal && this.exit !== CANCELLED;
  }

  completed(result: unknown): void {
    this.settle(readResult(this.#codec, result));
  }

  failed(reason: string): void {
    this.settle(Exit.fail(readFailure(this.#codec.name, reason)));
  }

  removed(): void {
    this.settle(this.#removal ?? CANCELLED);
  }

  async probe(): Promise<void> {
    await this.added;
    const backend = this.#client.queue.getBackend();
    const [state, text] = await this.#request("await", () => backend.isFinished(this.id, true)) as [number, string];
    if (state === Finished.Failed) return this.failed(text);
    if (state === Finished.Completed) {
      try {
        return this.completed(JSON.parse(text));
      } catch {
        return this.settle(Exit.fail(malformed("result", "it is not JSON")));
      }
    }
    if (state !== Finished.Missing) return;
    const message = `Cannot await task ${this.label} as Redis no longer has its job: it was removed, Redis lost ` +
      "data, or the result is older than the server's 'keepFinished'";
    this.settle(this.#removal ?? Exit.fail(new JobFailed({ reason: "lost", message })));
  }

  withdraw(meaning: Ending = CANCELLED): Promise<boolean> {
    // Of two calls at once, only the first can be the one that settles the ticket.
    if (this.#withdrawing !== undefined) return this.#withdrawing.then(() => false);
    return this.#withdrawing = this.#remove(meaning).finally(() => this.#withdrawing = undefined);
  }

  protected async locate(): Promise<FutureStatus> {
    const state = await this.#state();
    if (NOT_STARTED.includes(state)) return "queued";
    if (state !== "active") await this.probe();
    return "running";
  }

  protected due(): Promise<number> {
    return Promise.resolve(this.#due);
  }

  async #remove(meaning: Ending): Promise<boolean> {
    if (!NOT_STARTED.includes(await this.#state()) || this.exit !== undefined) return false;
    this.#removal = meaning;
    if (await this.#request("cancel", () => this.#client.queue.remove(this.id)) !== 1) {
      this.#removal = undefined;
      return false;
    }
    // It may have started and finished since its state was read. The order of its events tells.
    return await new Promise((resolve) => this.listen(resolve)) === meaning;
  }

  async #state(): Promise<string> {
    await this.added;
    return this.#request("find", () => this.#client.queue.getJobState(this.id));
  }

  #expireAt(time: number, queueTimeout: number): void {
    const timer = setTimeout(() => {
      stopListening();
      if (Date.now() < time) return this.#expireAt(time, queueTimeout);
      const message = `Task ${this.label} did not start within ${queueTimeout} ms`;
      this.ask(() => this.withdraw(Exit.fail(new TaskTimedOut({ phase: "queued", message }))), false);
    }, Math.min(time - Date.now(), LONGEST_TIMER));
    const stopListening = this.listen(() => clearTimeout(timer));
  }

  #request<A>(verb: string, command: () => Promise<A>): Promise<A> {
    return this.#client.link.request(`${verb} task ${this.label}`, command);
  }
}
