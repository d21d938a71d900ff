import type { NonEmptyArray } from "effect/Array";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { Pool } from "./core.ts";
import type { Owner } from "./job.ts";
import type { SubmitOptions } from "./options.ts";
import { type AnyTask, makeJob, submitAll, withdrawAll } from "./submission.ts";
import { Wakeup } from "./wakeup.ts";

/** The elements of one streaming task. */
export function stream(pool: Pool, task: AnyTask, options?: SubmitOptions): Stream.Stream<unknown, unknown> {
  return Stream.unwrap(Effect.gen(function* () {
    const wakeup = new Wakeup(), elements: Array<unknown> = [];
    const owner: Owner = {
      settled: wakeup.signal,
      element: (value) => elements.push(value) === 1 && pool.ctl.later(wakeup.signal),
    };
    const job = makeJob(pool, task, pool.terms.make(yield* Effect.context<never>(), options, "stream"), owner);
    yield* Effect.acquireRelease(
      Effect.sync(() => submitAll(pool, [job])),
      () => Effect.sync(() => withdrawAll(pool, [job])),
    );

    let consumed = 0;
    const pull: Effect.Effect<NonEmptyArray<unknown>, unknown> = Effect.suspend(() => {
      // Coming back for more shows that the last chunk has been dealt with.
      if (consumed > 0 && job.exit === undefined) job.holder?.grant?.(consumed);
      consumed = elements.length;
      if (consumed > 0) return Effect.succeed(elements.splice(0) as NonEmptyArray<unknown>);
      if (job.exit === undefined) return Effect.flatMap(wakeup.await, () => pull);
      return Effect.andThen(job.exit, Cause.done());
    });
    return Stream.fromPull(Effect.succeed(pull));
  }));
}
