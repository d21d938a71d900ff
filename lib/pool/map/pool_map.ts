import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { Task } from "../../task.ts";
import type { Pool } from "../core.ts";
import type { Job } from "../job.ts";
import { makeJob, submitAll, withdrawAll } from "../submission.ts";
import type { Carrier } from "./carrier.ts";
import { type MapRequest, mapWith } from "./mapper.ts";

/** Waking the consumer costs more than many tasks, so while results flow they are gathered for up to this long. */
const GATHER_MILLIS = 4;

/** A pool's `map` and `mapExit`. */
export function map<In, E, R>(
  pool: Pool,
  toTask: (input: In) => Task,
  request: MapRequest<In, E, R>,
): Stream.Stream<unknown, unknown, R> {
  return Stream.unwrap(Effect.withFiber(({ context }) => {
    const terms = pool.terms.make(context, request.options, "patient");
    const carrier: Carrier<In, Job> = {
      // A test's Clock drives an inline pool, and must find it settled after each step.
      gatherMillis: pool.factory.spawn === "inline" ? 0 : GATHER_MILLIS,
      // One more than the pool has, or it would never see a reason to grow.
      parallelism: () => Math.min(pool.settings.maxSize, Math.max(pool.settings.coreSize, pool.ctl.workers + 1)),
      prepare: (input, recipient) => makeJob(pool, toTask(input), terms, recipient),
      weigh: (job) => job.payload.weight,
      submit: (jobs) => submitAll(pool, jobs),
      withdraw: (jobs) => withdrawAll(pool, jobs),
    };
    return Effect.succeed(mapWith(carrier, request));
  }));
}
