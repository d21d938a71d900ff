/** Running one task for a promise, with no fiber. */
import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import { ParentSpan } from "effect/Tracer";
import { TaskCancelled, TaskThrew } from "../errors.ts";
import type { AnyTask } from "../lifecycle/input.ts";
import type { SubmitOptions } from "../lifecycle/submission.ts";
import { OnDemand } from "../platform/on_demand.ts";
import { recently } from "../platform/time/clock.ts";
import { nextTurn, othersWait, soon, turnIsOver } from "../platform/time/turns.ts";
import type { Executor } from "../pool/executor.ts";
import type { Job, Owner } from "../pool/job.ts";
import { rejecting } from "./insight/callers.ts";
import { makeJob, submissionOf } from "./jobs.ts";

/** A pool's own `run`, as a function that gives a promise. */
export interface PromisedRun {
  /** The services that stand in for a submitter's. */
  readonly context: Context.Context<never>;
  readonly run: (task: AnyTask, options?: SubmitOptions) => Promise<unknown>;
}

/** By the `run` that each is equal to. A wrapper that has a `run` of its own is not here, and so is not passed by. */
export const promisedRuns: WeakMap<object, PromisedRun> = new WeakMap();

export const streamModule: OnDemand<typeof import("./streams.ts")> = new OnDemand(() => import("./streams.ts"));

export function promisedRun(pool: Executor): PromisedRun {
  // The span in which the pool was made is no parent of its tasks.
  const context = Context.omit(ParentSpan)(pool.parts.context);
  const plain = submissionOf(context, undefined, "single");
  /** The only job since the last microtask of ours, or `several`. Waiting for each would make many callers one. */
  let latest: Job | "several" | undefined;
  const awaitLatest = (): void => {
    const job = latest!;
    latest = undefined;
    if (job !== "several") pool.awaitBriefly(job);
  };
  const run: PromisedRun["run"] = (task, options) =>
    new Promise((resolve) => {
      const submission = options === undefined ? plain : submissionOf(context, options, "single");
      const job = makeJob(pool, task, submission, new WaitingPromise(resolve, !pool.showsTasks));
      if (latest === undefined) soon(awaitLatest);
      latest = latest === undefined ? job : "several";
      pool.submit([job]);
    });
  return { context, run };
}

/** What a promise rejects with: what the handler threw or failed with, the signal's reason, or the pool's error. */
export function reasonOf(cause: Cause.Cause<unknown>, signal: AbortSignal | undefined): unknown {
  const error = Cause.squash(cause);
  if (error instanceof TaskThrew) return error.cause;
  return error instanceof TaskCancelled && signal?.aborted ? signal.reason : error;
}

/** The jobs whose promises wait for the event loop's turn. They go together, as reading the clock for each costs more. */
let putOff: Array<Job> = [];

function settlePutOff(): void {
  const jobs = putOff;
  putOff = [];
  for (const job of jobs) (job.owner as WaitingPromise).settle(job);
}

class WaitingPromise implements Owner {
  readonly unwraps: boolean;
  readonly #resolve: (value: unknown) => void;

  constructor(resolve: (value: unknown) => void, unwraps: boolean) {
    this.unwraps = unwraps;
    this.#resolve = resolve;
  }

  get cancelsTogether(): boolean {
    return true;
  }

  /** Results and the submissions that they lead to could otherwise follow one another in microtasks for good. */
  settled(job: Job): void {
    if (!othersWait() && !turnIsOver(recently())) this.settle(job);
    else if (putOff.push(job) === 1) nextTurn(settlePutOff);
  }

  settle(job: Job): void {
    const exit = job.plainExit!;
    if (exit._tag === "Success") return this.#resolve(exit.value);
    const { signal } = job.submission.options;
    this.#resolve(rejecting(reasonOf(exit.cause, signal), signal, job.definition.name));
  }
}
