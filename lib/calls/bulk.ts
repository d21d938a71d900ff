/** Submitting a set of tasks: `invokeAll`, `invokeAny` and `broadcast`. */
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { Flag } from "../channel/protocol.ts";
import { Payload } from "../codec/payload.ts";
import { AllTasksFailed, NotCloneable } from "../errors.ts";
import type { TaskExit } from "../lifecycle/future.ts";
import { copyInput, definitionOf } from "../lifecycle/input.ts";
import type { SubmitOptions } from "../lifecycle/submission.ts";
import { giveWay, Wakeup } from "../platform/effect/fibers.ts";
import type { Executor } from "../pool/executor.ts";
import { Job, type JobSubmission, type Owner } from "../pool/job.ts";
import type { Task } from "../task.ts";
import { Validator } from "../validate.ts";
import { traced } from "./insight/spans.ts";
import { leave, makeJob, submissionOf } from "./jobs.ts";

/** Tasks are read and submitted this many at a time, or this many bytes. The event loop may have a turn in between. */
const SLICE_TASKS = 1024, SLICE_BYTES = 1024 * 1024;

/** Jobs that a fiber waits for together: until all have settled, or one `decides`, which is asked of every exit. */
export class Batch implements Owner {
  readonly #pool: Executor;
  readonly #decides: ((exit: TaskExit) => boolean) | undefined;
  readonly #jobs: Array<Job> = [];
  readonly #wakeup = new Wakeup();
  #settled = 0;
  #decisive: TaskExit | undefined;

  constructor(pool: Executor, decides?: (exit: TaskExit) => boolean) {
    this.#pool = pool;
    this.#decides = decides;
  }

  get cancelsTogether(): boolean {
    return this.#decides === undefined;
  }

  get exits(): Array<TaskExit> {
    return this.#jobs.map((job) => job.exit!);
  }

  add(job: Job): Job {
    this.#jobs.push(job);
    return job;
  }

  settled({ exit }: Job): void {
    if (this.#decides?.(exit!)) this.#decisive ??= exit;
    if (++this.#settled === this.#jobs.length || this.#decisive === exit) this.#wakeup.signal();
  }

  /** Submits tasks in order. Their limits count from the start of the call. */
  submit(tasks: Iterable<Task>, options: SubmitOptions | undefined): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      const pool = this.#pool, submission = submissionOf(yield* Effect.context<never>(), options, "bulk");
      const started = pool.parts.timers.now();
      let slice: Array<Job> = [], bytes = 0;
      for (const task of tasks) {
        if (slice.length === SLICE_TASKS || bytes > SLICE_BYTES) {
          pool.submit(slice, pool.parts.timers.now() - started);
          yield* giveWay;
          if (this.#decisive !== undefined) return;
          [slice, bytes] = [[], 0];
        }
        const job = this.add(makeJob(pool, task, submission, this));
        slice.push(job);
        bytes += job.payload.weight;
      }
      if (slice.length > 0) pool.submit(slice, pool.parts.timers.now() - started);
    });
  }

  /** Runs `submit`, and gives the exit that decided, if one did. However it ends, it cancels what is left. */
  run(submit: Effect.Effect<void>): Effect.Effect<TaskExit | undefined> {
    const wait: Effect.Effect<TaskExit | undefined> = Effect.suspend(() =>
      this.#decisive === undefined && this.#settled < this.#jobs.length
        ? Effect.andThen(this.#wakeup.await, wait)
        : Effect.succeed(this.#decisive)
    );
    const end = (exit: Exit.Exit<unknown>): void => {
      if (Exit.isFailure(exit)) return leave(this.#pool, this.#jobs);
      if (this.#settled < this.#jobs.length) this.#pool.abortAll(this.#jobs);
      if (this.#decisive !== undefined) this.#pool.markUnseen(this.#jobs.filter((job) => job.exit !== this.#decisive));
    };
    return Effect.andThen(submit, wait).pipe(
      Effect.tap(giveWay),
      Effect.onExit((exit) => Effect.sync(() => end(exit))),
    );
  }
}

/** One exit per task, in order. */
export function invokeAll(
  pool: Executor,
  tasks: Iterable<Task>,
  options?: SubmitOptions,
): Effect.Effect<Array<TaskExit>> {
  return Effect.suspend(() => {
    const batch = new Batch(pool);
    return Effect.map(batch.run(batch.submit(tasks, options)), () => batch.exits);
  });
}

/** The first success. */
export function invokeAny(
  pool: Executor,
  tasks: Iterable<Task>,
  options?: SubmitOptions,
): Effect.Effect<unknown, unknown> {
  return Effect.suspend(() => {
    const batch = new Batch(pool, Exit.isSuccess);
    return Effect.flatMap(batch.run(batch.submit(tasks, options)), (success) => {
      const ending = success ?? batch.exits.find(Exit.hasDies);
      if (ending !== undefined) return ending;
      const errors = batch.exits.map((exit) => Cause.squash((exit as Exit.Failure<never, unknown>).cause));
      const message = errors.length === 0
        ? "Cannot invoke any task as none was given"
        : `All ${errors.length} tasks failed`;
      return Effect.fail(new AllTasksFailed({ message, errors }));
    });
  });
}

/** Runs a task once on each thread, ahead of the queue. The first failure cancels the rest. */
export function broadcast(pool: Executor, task: Task, options?: SubmitOptions): Effect.Effect<Array<unknown>, unknown> {
  return Effect.withFiber(({ context }) => {
    const submission = submissionOf(context, options, "broadcast"),
      definition = definitionOf(task),
      input = copyInput(task, definition, submission, pool.parts.threads.isElsewhere);
    if (!(input instanceof Payload)) return Effect.fail(input);
    if (submission.bucket !== undefined) {
      new Validator("broadcast").refuse("affinity", "be left out", options!.affinity);
    }
    if (definition.actor !== undefined) {
      new Validator("broadcast").refuse("task", "be no call of an actor, which is in one thread; use 'run'", task.name);
    }
    if (input.usesTransfer) {
      const name = JSON.stringify(task.name);
      const message = `Cannot broadcast task ${name} as its input uses 'transfer'; let it be copied`;
      return Effect.fail(new NotCloneable({ message }));
    }
    const batch = new Batch(pool, Exit.isFailure);
    const ownOf = (): JobSubmission =>
      submission.flags & Flag.Traced ? traced(pool, submission, task.name) : submission;
    const nextJob = (): Job => batch.add(new Job(definition, input.fork(), ownOf(), batch, task));
    const values = (): Array<unknown> => batch.exits.map((exit) => (exit as Exit.Success<unknown>).value);
    return Effect.flatMap(
      batch.run(Effect.sync(() => pool.submitToEach(definition, nextJob))),
      (failure) => failure as Exit.Exit<never, unknown> ?? Effect.sync(values),
    );
  });
}
