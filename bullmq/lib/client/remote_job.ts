import { type CancelOptions, type FutureStatus, TaskTimedOut } from "@spindle/executor";
import { cancelled, type FailureLog, onAbort, type TaskCodec, type TaskExit } from "@spindle/executor/remote";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { isApart, keyApart, readApart } from "../apart.ts";
import { JobFailed } from "../errors.ts";
import { lengthOf, malformed, readFailure, readResult, WAS_CANCELLED } from "../format.ts";
import { nobodysInbox } from "../inbox.ts";
import { cancelJob } from "./cancel.ts";
import type { Draft } from "./draft.ts";
import { type FutureSetup, RemoteFuture } from "./remote_future.ts";

/** The answers of BullMQ's `isFinished`. */
const Finished = { Missing: -1, Completed: 1, Failed: 2 } as const;
/** How long a `deadline` or a `signal` waits for Redis to say whether the job had started. */
const ANSWER_MILLIS = 250;
/** How long after Redis has taken a job a failover may still lose it. */
const UNSAFE_MILLIS = 60_000;

/** One job. The client picks its id, so adding it again after a lost reply adds nothing. */
export class RemoteJob extends RemoteFuture {
  readonly id: string;
  readonly label: string;
  readonly #codec: TaskCodec;
  readonly #due: number;
  #added: Promise<void> = Promise.resolve();
  /** What it takes to add the job again, while a failover may lose it. */
  #sent: { readonly draft: Draft; readonly at: number; readonly breaks: number } | undefined;
  /** While Redis is being asked to cancel the job, only the answer to that says what its absence means. */
  #cancellations = 0;
  #hasExpired = false;
  #isApart = false;
  /** True once the job has been added again. What Redis lost may have included a start. */
  #wasLost = false;

  constructor(setup: FutureSetup, id: string, draft: Draft, delay: number, log?: FailureLog) {
    super(setup, log);
    const { queueTimeout, deadline, signal } = draft.limits;
    this.id = id;
    this.label = JSON.stringify(draft.codec.name);
    this.#codec = draft.codec;
    this.#due = Date.now() + delay;
    if (signal?.aborted) this.#end(cancelled());
    else if (deadline <= 0) this.#end(this.#timedOut("queued", `missed its deadline of ${deadline} ms`));
    else this.#add(draft, delay);
    this.#keepLimits(delay, queueTimeout, deadline, signal);
  }

  /** Rejects with `RedisUnavailable`, which also settles the future. */
  get added(): Promise<void> {
    return this.#added;
  }

  /** True if a time limit that the client keeps ended the job. */
  get hasExpired(): boolean {
    return this.#hasExpired;
  }

  override settle(exit: TaskExit, isNews?: boolean): void {
    this.#sent = undefined;
    super.settle(exit, isNews);
  }

  /** Takes the job's `returnvalue`. False if the result is kept apart, and is still to be collected. */
  completed(json: string): boolean {
    let result: unknown;
    try {
      result = JSON.parse(json);
    } catch {
      this.settle(Exit.fail(malformed("result", "it is not JSON")));
      return true;
    }
    this.#isApart = isApart(result);
    if (!this.#isApart) this.settle(readResult(this.#codec, result));
    return !this.#isApart;
  }

  /** Reads the result of a job that has ended. */
  async collect(): Promise<void> {
    if (!this.#isApart || !await this.#readApart()) await this.probe();
  }

  async probe(): Promise<void> {
    const added = this.#added, { queue, link } = this.setup;
    await added;
    const [state, text] = await this.#request("await", () => queue.getBackend().isFinished(this.id, true)) as [
      number,
      string,
    ];
    if (state === Finished.Completed && (this.completed(text) || await this.#readApart())) return;
    const isGone = state === Finished.Missing || state === Finished.Completed;
    // This clears a job that has lost its result. Being a write, it also leads away from a primary that was demoted.
    if (isGone && added === this.#added) {
      await this.#request(
        "await",
        () => state === Finished.Missing ? link.redis.del(nobodysInbox(link)) : queue.remove(this.id),
      );
    }
    if (this.#cancellations > 0 || added !== this.#added) return;
    if (isGone) this.#replace();
    else if (state === Finished.Failed) {
      this.settle(text === WAS_CANCELLED ? cancelled() : Exit.fail(readFailure(this.#codec.name, text)));
    } else if (this.#sent !== undefined && Date.now() - this.#sent.at > UNSAFE_MILLIS) this.#sent = undefined;
  }

  async stop(options: CancelOptions, ifRemoved = cancelled(), ifStarted = cancelled()): Promise<boolean> {
    if (this.#wasLost && options.ifQueued) return false;
    this.#cancellations++;
    try {
      await this.#added;
      const answer = await this.#request("cancel", () => cancelJob(this.setup.link, this.id, options));
      if (answer === "removed") return this.#end(this.#wasLost ? ifStarted : ifRemoved);
      if (answer === "stopped") return this.#end(ifStarted);
      if (answer === "started") return false;
      // A failover has lost it, and now it is not to be added again.
      if (answer === "missing" && this.#mayBeLost()) return !options.ifQueued && this.#end(ifStarted);
    } finally {
      this.#cancellations--;
    }
    if (this.exit === undefined) await this.probe();
    return false;
  }

  protected async find(): Promise<FutureStatus> {
    await this.#added;
    const { link } = this.setup;
    const [name, starts, finishedOn] = await this.#request(
      "find",
      () => link.redis.hmget(link.key(this.id), "name", "ats", "finishedOn"),
    );
    if (name === null || finishedOn !== null) await this.probe();
    return Number(starts) > 0 || this.#wasLost ? "running" : "queued";
  }

  protected due(): Promise<number> {
    return Promise.resolve(this.#due);
  }

  protected dueTimes(count: number): Promise<Array<number>> {
    return Promise.resolve(count > 0 && this.#due > Date.now() ? [this.#due] : []);
  }

  #add(draft: Draft, delay: number): void {
    const { queue, room, link } = this.setup, { data, options } = draft;
    this.#added = this.#request("submit", async () => {
      await room.take(lengthOf(data.input));
      if (this.exit !== undefined) return;
      this.#sent = { draft, at: Date.now(), breaks: link.breaks };
      await queue.add(data.task, data, { ...options, jobId: this.id, delay });
    });
    this.#added.catch((error) => this.settle(Exit.fail(error)));
  }

  /** False if the key is missing. */
  async #readApart(): Promise<boolean> {
    const { link } = this.setup;
    const stored = await this.#request("await", () => link.redis.getBuffer(link.key(keyApart(this.id))));
    if (stored !== null) this.settle(readApart(this.#codec, stored));
    return stored !== null;
  }

  #mayBeLost(): boolean {
    return this.#sent !== undefined && this.setup.link.breaks > this.#sent.breaks;
  }

  /** A primary confirms a write before its replicas have it. */
  #replace(): void {
    if (this.#mayBeLost()) {
      this.#wasLost = true;
      return this.#add(this.#sent!.draft, Math.max(0, this.#due - Date.now()));
    }
    const message = `Cannot await task ${this.label} as Redis no longer has its job: it was removed, Redis lost ` +
      "data, or the result is older than the server's 'keepFinished'";
    this.settle(Exit.fail(new JobFailed({ reason: "lost", message })));
  }

  #keepLimits(delay: number, queueTimeout: number, deadline: number, signal: AbortSignal | undefined): void {
    if (signal !== undefined) this.onExit(onAbort(signal, () => this.#giveUp(cancelled(), cancelled())));
    this.#after(delay + deadline, () => {
      const what = `missed its deadline of ${deadline} ms`;
      this.#giveUp(this.#timedOut("queued", what), this.#timedOut("running", what));
    });
    this.#after(delay + queueTimeout, () => {
      const late = this.#timedOut("queued", `did not start within ${queueTimeout} ms`);
      this.ask(() => this.stop({ ifQueued: true }, late), false);
    });
  }

  /** Cancels the job, and settles even if Redis is slow to answer. */
  #giveUp(ifRemoved: TaskExit, otherwise: TaskExit): void {
    this.#after(ANSWER_MILLIS, () => this.#end(otherwise));
    this.setup.finishBeforeClosing(this.ask(() => this.stop({}, ifRemoved, otherwise), false));
  }

  /** Settles by the client's own decision. False if it had settled. */
  #end(exit: TaskExit): boolean {
    if (this.exit !== undefined) return false;
    this.#hasExpired = exit !== cancelled();
    this.settle(exit);
    return true;
  }

  /** Calls back unless the future has settled by then. */
  #after(millis: number, callback: () => void): void {
    if (millis === Infinity) return;
    const timer = Effect.runFork(Effect.map(Effect.sleep(millis), callback));
    this.onExit(() => timer.interruptUnsafe());
  }

  #timedOut(phase: "queued" | "running", what: string): TaskExit {
    return Exit.fail(new TaskTimedOut({ phase, message: `Task ${this.label} ${what}` }));
  }

  #request<A>(verb: string, command: () => Promise<A>): Promise<A> {
    return this.setup.link.request(`${verb} task ${this.label}`, command);
  }
}
