/** Submitting a set of tasks: `invokeAll`, `invokeAny` and `broadcast`. */
import * as Cause from "effect/Cause";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { Payload } from "../channel/codec/payload.ts";
import { Call } from "../definition.ts";
import { AllTasksFailed, NotCloneable, TaskTimedOut } from "../errors.ts";
import type { Task } from "../task.ts";
import { Validator } from "../validate.ts";
import { introduce, refuse } from "./admission.ts";
import type { Pool } from "./core.ts";
import { runTask } from "./dispatch.ts";
import { abortAll } from "./interruption.ts";
import { copyInput, Job, type JobExit, type Owner } from "./job.ts";
import type { SubmitOptions } from "./options.ts";
import { readAllReports } from "./reports.ts";
import { makeJob, submitAll, withdrawAll } from "./submission.ts";
import type { Terms } from "./terms.ts";

/** Jobs that a fiber waits for together. It is woken once, when all have settled or one `decides`. */
class Batch implements Owner {
  readonly jobs: Array<Job> = [];
  readonly #decides: (exit: JobExit) => boolean;
  #settled = 0;
  #resume: ((decisive: Effect.Effect<JobExit | undefined>) => void) | undefined;

  constructor(decides: (exit: JobExit) => boolean) {
    this.#decides = decides;
  }

  settled({ exit }: Job): void {
    const decisive = this.#decides(exit!);
    if (++this.#settled === this.jobs.length || decisive) this.#resume?.(Effect.succeed(decisive ? exit : undefined));
  }

  /** Calls `start`, and gives the exit that decided, if one did. However it ends, it cancels what is left. */
  run(pool: Pool, start: () => void): Effect.Effect<JobExit | undefined> {
    const wait = Effect.callback<JobExit | undefined>((resume) => {
      this.#resume = resume;
      start();
      if (this.jobs.length === 0) resume(Effect.undefined);
    });
    return Effect.ensuring(wait, Effect.sync(() => withdrawAll(pool, this.jobs)));
  }
}

function batchOf(pool: Pool, tasks: Iterable<Task>, terms: Terms, decides: (exit: JobExit) => boolean): Batch {
  const batch = new Batch(decides);
  for (const task of tasks) batch.jobs.push(makeJob(pool, task, terms, batch));
  return batch;
}

/** One exit per task, in order. */
export function invokeAll(
  pool: Pool,
  tasks: Iterable<Task>,
  options?: SubmitOptions & { readonly deadline?: Duration.Input },
): Effect.Effect<Array<JobExit>> {
  return Effect.withFiber(({ context }) => {
    const check = new Validator("invoke tasks");
    check.options(options, ["deadline"]);
    const deadline = check.signedMillis("deadline", options?.deadline ?? Infinity);
    const batch = batchOf(pool, tasks, pool.terms.make(context, options, "patient"), () => false);
    const message = `The task had not ended at the deadline of ${deadline} ms`;
    const timedOut = (phase: "queued" | "running"): JobExit => Exit.fail(new TaskTimedOut({ phase, message }));
    const expire = (): void =>
      pool.ctl.decide(() => {
        const queued = timedOut("queued"), running = timedOut("running");
        readAllReports(pool);
        abortAll(pool, batch.jobs, (job) => job.hasStarted ? running : queued, "failed");
      });
    if (deadline <= 0) {
      expire();
      return Effect.succeed(batch.jobs.map((job) => job.exit!));
    }
    const cancel = pool.timers.after(deadline, expire);
    return batch.run(pool, () => submitAll(pool, batch.jobs)).pipe(
      Effect.ensuring(Effect.sync(cancel)),
      Effect.map(() => batch.jobs.map((job) => job.exit!)),
    );
  });
}

/** The first success. */
export function invokeAny(pool: Pool, tasks: Iterable<Task>, options?: SubmitOptions): Effect.Effect<unknown, unknown> {
  return Effect.withFiber(({ context }) => {
    const batch = batchOf(pool, tasks, pool.terms.make(context, options, "patient"), Exit.isSuccess);
    return Effect.flatMap(batch.run(pool, () => submitAll(pool, batch.jobs)), (success) => {
      if (success !== undefined) return success;
      const defect = batch.jobs.find((job) => Exit.hasDies(job.exit!));
      if (defect !== undefined) return defect.exit!;
      const errors = batch.jobs.map((job) => Cause.squash((job.exit as Exit.Failure<never, unknown>).cause));
      const message = errors.length === 0
        ? "Cannot invoke any task as none was given"
        : `All ${errors.length} tasks failed`;
      return Effect.fail(new AllTasksFailed({ message, errors }));
    });
  });
}

/** Runs a task once on each thread, ahead of the queue. The first failure cancels the rest. */
export function broadcast(pool: Pool, task: Task): Effect.Effect<Array<unknown>, unknown> {
  return Effect.withFiber(({ context }) => {
    const terms = pool.terms.make(context, undefined, "plain"), input = copyInput(task, terms);
    if (!(input instanceof Payload)) return Effect.fail(input);
    if (input.isLent) {
      const label = JSON.stringify(task.name);
      const message = `Cannot broadcast task ${label} as its input uses 'transfer'; let it be copied`;
      return Effect.fail(new NotCloneable({ message }));
    }
    const batch = new Batch(Exit.isFailure);
    const addJob = (): Job => {
      const job = new Job(Call.definitionOf(task), input.fork(), terms, batch);
      job.original = task;
      job.since = performance.now();
      batch.jobs.push(job);
      return job;
    };
    const pinToAll = (): void => {
      if (pool.ctl.state !== "RUNNING") return refuse(pool, addJob(), "shutdown");
      readAllReports(pool);
      pool.idle.length = 0;
      for (const worker of pool.workers.filter(({ isLeaving }) => !isLeaving)) {
        const job = addJob();
        introduce(pool, job);
        if (worker.state === "idle") runTask(pool, worker, job);
        else {
          worker.pin(job);
          worker.thread?.recall();
        }
      }
    };
    const values = (): Array<unknown> => batch.jobs.map((job) => (job.exit as Exit.Success<unknown>).value);
    return Effect.flatMap(
      batch.run(pool, () => pool.ctl.decide(pinToAll)),
      (failure) => failure as Exit.Exit<never, unknown> ?? Effect.sync(values),
    );
  });
}
