import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { Job } from "../../pool/job.ts";
import type { Task } from "../../task.ts";
import { makeJob, type Pool, submissionOf } from "../pool.ts";
import { type MapRequest, mapWith } from "./mapper.ts";
import type { MapTarget } from "./target.ts";

/** Waking the consumer costs more than many tasks, so while results flow they are gathered for up to this long. */
const GATHER_MILLIS = 4;

/** A pool's `map` and `mapExit`. */
export function map<In, E, R>(
  pool: Pool,
  toTask: (input: In) => Task,
  request: MapRequest<In, E, R>,
): Stream.Stream<unknown, unknown, R> {
  return Stream.unwrap(Effect.withFiber(({ context }) => {
    const submission = submissionOf(context, request.options, "bulk"), { executor } = pool;
    const target: MapTarget<In, Job> = {
      gatherMillis: pool.isParallel ? GATHER_MILLIS : 0,
      parallelism: () => executor.parallelism,
      prepare: (input, owner) => makeJob(pool, toTask(input), submission, owner),
      weigh: (job) => job.payload.weight,
      submit: (jobs) => executor.submit(jobs),
      holdBack: (jobs) => executor.holdBack(jobs),
      cancel: (jobs) => executor.cancelAll(jobs),
    };
    return Effect.succeed(mapWith(target, request));
  }));
}
