import type { NonEmptyArray } from "effect/Array";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { STREAM_LEAD } from "../channel/protocol.ts";
import type { AnyTask } from "../lifecycle/input.ts";
import type { SubmitOptions } from "../lifecycle/submission.ts";
import { giveWay, Wakeup } from "../platform/fibers.ts";
import { type Cancel, realTimer } from "../platform/timers.ts";
import type { Owner } from "../pool/job.ts";
import { makeJob, type Pool, submissionOf } from "./pool.ts";

/** How long a streaming task must have waited for its consumer to count as paused. One that keeps up takes less. */
const PAUSE_MILLIS = 1;

/** The elements of one streaming task. */
export function stream(pool: Pool, task: AnyTask, options?: SubmitOptions): Stream.Stream<unknown, unknown> {
  return Stream.unwrap(Effect.gen(function* () {
    const { executor } = pool, wakeup = new Wakeup(), elements: Array<unknown> = [];
    let consumed = 0, hasLent = false, grants = 0, cancelPause: Cancel | undefined;
    const isHeldUp = (): boolean => consumed + elements.length === STREAM_LEAD;
    // One timer serves many chunks.
    const watchForPause = (grantsBefore: number): void => {
      cancelPause ??= realTimer(PAUSE_MILLIS, () => {
        cancelPause = undefined;
        if (grants === grantsBefore) executor.pause(job);
        else if (isHeldUp()) watchForPause(grants);
      });
    };
    const owner: Owner = {
      settled: wakeup.signal,
      element(value): (() => void) | undefined {
        elements.push(value);
        // A consumer that needed the thread for the last chunk will need it again.
        if (isHeldUp() && hasLent) executor.pause(job);
        else if (isHeldUp()) watchForPause(grants);
        return elements.length === 1 ? wakeup.signal : undefined;
      },
    };
    const job = makeJob(pool, task, submissionOf(yield* Effect.context<never>(), options, "stream"), owner);
    yield* Effect.acquireRelease(
      Effect.sync(() => executor.submit([job])),
      () => Effect.sync(() => (executor.cancel(job, {}), cancelPause?.())),
    );

    const take: Effect.Effect<NonEmptyArray<unknown>, unknown> = Effect.suspend(() => {
      // Coming back for more shows that the last chunk has been dealt with.
      if (consumed > 0 && !job.isSettled) {
        grants++;
        hasLent = executor.grant(job, consumed);
        consumed = 0;
        if (elements.length === 0) executor.awaitBriefly(job);
      }
      consumed = elements.length;
      if (consumed > 0) return Effect.succeed(elements.splice(0) as NonEmptyArray<unknown>);
      return job.exit === undefined ? Effect.andThen(wakeup.await, pull) : Effect.andThen(job.exit, Cause.done());
    });
    const pull = Effect.andThen(giveWay, take);
    return Stream.fromPull(Effect.succeed(pull));
  }));
}
