import { type FutureStatus, TaskTimedOut } from "@spindle/executor";
import {
  CANCELLED,
  type FailureLog,
  onAbort,
  realTimer,
  type TaskCodec,
  type TaskExit,
} from "@spindle/executor/remote";
import * as Exit from "effect/Exit";
import { JobFailed } from "../errors.ts";
import { malformed, readFailure, readResult } from "../format.ts";
import type { Draft } from "./draft.ts";
import { type FutureSetup, RemoteFuture } from "./remote_future.ts";

/** The answers of BullMQ's `isFinished`. */
const Finished = { Missing: -1, Completed: 1, Failed: 2 } as const;
const NOT_STARTED: ReadonlyArray<string> = ["waiting", "prioritized", "delayed"];
/** How long a `deadline` or a `signal` waits for Redis to say whether the job had started. */
const ANSWER_MILLIS = 250;

/** One job. The client picks its id, so adding it again after a lost reply adds nothing. */
export class RemoteJob extends RemoteFuture {
  readonly id = crypto.randomUUID();
  readonly label: string;
  /** Rejects with `RedisUnavailable`, which also settles the future. */
  readonly added: Promise<void>;
  readonly #codec: TaskCodec;
  readonly #due: number;
  /** What the job's removal will mean, once this client has asked for it. */
  #removal: TaskExit | undefined;
  #removing: Promise<boolean> | undefined;
  #isGivenUp = false;

  constructor(setup: FutureSetup, { codec, data, options, limits }: Draft, delay: number, log?: FailureLog) {
    super(setup, log);
    const { queueTimeout, deadline, signal } = limits;
    this.label = JSON.stringify(codec.name);
    this.#codec = codec;
    this.#due = Date.now() + delay;
    const missed = (phase: "queued" | "running"): TaskExit =>
      this.#timedOut(phase, `missed its deadline of ${deadline} ms`);
    if (signal?.aborted || deadline <= 0) this.settle(signal?.aborted ? CANCELLED : missed("queued"));
    this.added = this.exit !== undefined ? Promise.resolve() : this.#request("submit", async () => {
      await setup.queue.add(codec.name, data, { ...options, jobId: this.id, delay });
    });
    this.added.catch((error) => this.settle(Exit.fail(error)));

    if (signal !== undefined) this.onExit(onAbort(signal, () => this.#giveUp(CANCELLED, CANCELLED)));
    this.#after(delay + deadline, () => this.#giveUp(missed("queued"), missed("running")));
    this.#after(delay + queueTimeout, () => {
      this.ask(() => this.remove(this.#timedOut("queued", `did not start within ${queueTimeout} ms`)), false);
    });
  }

  /** True if a time limit removed the job. */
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
    const backend = this.setup.queue.getBackend();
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

  remove(meaning: TaskExit = CANCELLED): Promise<boolean> {
    // Of two calls at once, only the first can be the one that settles the future.
    if (this.#removing !== undefined) return this.#removing.then(() => false);
    return this.#removing = this.#tryRemove(meaning).finally(() => this.#removing = undefined);
  }

  protected async find(): Promise<FutureStatus> {
    const state = await this.#state();
    if (NOT_STARTED.includes(state)) return "queued";
    if (state !== "active") await this.probe();
    return "running";
  }

  protected due(): Promise<number> {
    return Promise.resolve(this.#due);
  }

  async #tryRemove(meaning: TaskExit): Promise<boolean> {
    if (!NOT_STARTED.includes(await this.#state()) || (this.exit !== undefined && !this.#isGivenUp)) return false;
    this.#removal = meaning;
    if (await this.#request("cancel", () => this.setup.queue.remove(this.id)) !== 1) {
      this.#removal = undefined;
      return false;
    }
    // It may have started and finished since its state was read. The order of its events tells.
    return await new Promise((resolve) => this.onExit(resolve)) === meaning;
  }

  /** BullMQ's word for it, but that a job that waits for another attempt is `active`. */
  async #state(): Promise<string> {
    await this.added;
    const { queue, link } = this.setup, state = await this.#request("find", () => queue.getJobState(this.id));
    if (!NOT_STARTED.includes(state)) return state;
    const starts = await this.#request("find", () => link.redis.hget(queue.toKey(this.id), "ats"));
    return Number(starts) > 0 ? "active" : state;
  }

  /** Removes the job if it has not started, and settles in any case. A job that has started runs on. */
  #giveUp(ifRemoved: TaskExit, otherwise: TaskExit): void {
    this.#isGivenUp = true;
    this.#after(ANSWER_MILLIS, () => this.settle(otherwise));
    this.ask(() => this.remove(ifRemoved), false).then(() => this.settle(otherwise));
  }

  /** Calls back unless the future has settled by then. */
  #after(millis: number, callback: () => void): void {
    if (millis < Infinity) this.onExit(realTimer(millis, callback));
  }

  #timedOut(phase: "queued" | "running", what: string): TaskExit {
    return Exit.fail(new TaskTimedOut({ phase, message: `Task ${this.label} ${what}` }));
  }

  #request<A>(verb: string, command: () => Promise<A>): Promise<A> {
    return this.setup.link.request(`${verb} task ${this.label}`, command);
  }
}
