import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import { checkKey } from "../../lifecycle/submission.ts";
import type { Executor } from "../../pool/executor.ts";
import type { Job, JobSubmission, Owner } from "../../pool/job.ts";
import type { Task } from "../../task.ts";
import { Validator } from "../../validate.ts";
import { bucketOf } from "../buckets.ts";
import { makeJob, submissionOf } from "../jobs.ts";
import type { Pulled } from "../pulled.ts";
import { MAP_OPTIONS, type MapOptions, type MapRequest, mapWith } from "./mapper.ts";
import type { MapTarget } from "./target.ts";

/** Waking the consumer costs more than many tasks, so while results flow they are gathered for up to this long. */
const GATHER_MILLIS = 4;

/** A pool's `map` and `mapExit`. */
export function map<In, R>(
  pool: Executor,
  toTask: (input: In) => Task,
  request: MapRequest<In, R>,
): Pulled<unknown, R> {
  return Effect.withFiber(({ context }) =>
    mapWith(new PoolTarget(pool, toTask, submissionsOf(context, request.options)), request)
  );
}

class PoolTarget<In> implements MapTarget<In, Job> {
  readonly gatherMillis: number;
  readonly #pool: Executor;
  readonly #toTask: (input: In) => Task;
  readonly #submissionFor: (input: In) => JobSubmission;

  constructor(pool: Executor, toTask: (input: In) => Task, submissionFor: (input: In) => JobSubmission) {
    this.gatherMillis = pool.parts.threads.isParallel ? GATHER_MILLIS : 0;
    this.#pool = pool;
    this.#toTask = toTask;
    this.#submissionFor = submissionFor;
  }

  parallelism(): number {
    return this.#pool.parallelism;
  }

  prepare(input: In, owner: Owner): Job {
    const toTask = this.#toTask;
    return makeJob(this.#pool, toTask(input), this.#submissionFor(input), owner);
  }

  weigh(job: Job): number {
    return job.payload.weight;
  }

  submit(jobs: ReadonlyArray<Job>): void {
    this.#pool.submit(jobs);
  }

  holdBack(jobs: ReadonlyArray<Job>): Array<Job> {
    return this.#pool.holdBack(jobs);
  }

  cancel(jobs: ReadonlyArray<Job>): void {
    this.#pool.abortAll(jobs);
  }

  markUnseen(jobs: ReadonlyArray<Job>): void {
    this.#pool.markUnseen(jobs);
  }
}

/** The submission for each input. Those whose `affinity` has the same hash share one. */
function submissionsOf<In>(context: Context.Context<never>, options?: MapOptions<In>): (input: In) => JobSubmission {
  const check = new Validator("map");
  check.options(options, MAP_OPTIONS);
  const { ordered: _ordered, window: _window, key: _key, affinity, ...forEach } = options ?? {};
  const common = submissionOf(context, forEach, "bulk");
  check.optionalFunction("affinity", affinity);
  if (affinity === undefined) return () => common;
  const byBucket = new Map<number, JobSubmission>();
  return (input) => {
    const bucket = bucketOf(checkKey(check, "affinity", affinity(input)));
    return byBucket.get(bucket) ?? byBucket.set(bucket, { ...common, bucket }).get(bucket)!;
  };
}
