import type { NonEmptyArray } from "effect/Array";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { STREAM_LEAD } from "../channel/protocol.ts";
import type { AnyTask } from "../lifecycle/input.ts";
import type { SubmitOptions } from "../lifecycle/submission.ts";
import { giveWay, Wakeup } from "../platform/fibers.ts";
import type { Cancel } from "../platform/timers.ts";
import type { Job, Owner } from "../pool/job.ts";
import { makeJob, type Pool, submissionOf } from "./pool.ts";

/** How long a streaming task may wait for its consumer before it counts as stuck. */
const STUCK_MILLIS = 5000;

const stuckJobs = new WeakSet<Job>();

/** A consumer that waits for a task of the same pool, while streams hold every thread, waits for good. */
function noteStuck({ executor, telemetry }: Pool, job: Job): void {
  if (!executor.isHeldUpBy(stuckJobs.add(job))) return;
  telemetry.warnOnce(
    "stream",
    "may be deadlocked: tasks are waiting while every thread is held by a 'stream' that its consumer has stopped " +
      "reading. If those consumers wait for tasks, run the streams on a pool of their own.",
  );
}

/** The elements of one streaming task. */
export function stream(pool: Pool, task: AnyTask, options?: SubmitOptions): Stream.Stream<unknown, unknown> {
  return Stream.unwrap(Effect.gen(function* () {
    const { executor, timers } = pool, wakeup = new Wakeup(), elements: Array<unknown> = [];
    let consumed = 0, cancelStuck: Cancel | undefined;
    const owner: Owner = {
      settled: wakeup.signal,
      element(value): (() => void) | undefined {
        if (consumed + elements.push(value) === STREAM_LEAD) checkIn(STUCK_MILLIS);
        return elements.length === 1 ? wakeup.signal : undefined;
      },
    };
    // Again and again, since the consumer may submit its task late, but ever more seldom.
    const checkIn = (millis: number): void => {
      cancelStuck = timers.after(millis, () => {
        checkIn(2 * millis);
        noteStuck(pool, job);
      }, false);
    };
    const unstick = (): void => {
      cancelStuck?.();
      stuckJobs.delete(job);
    };
    const job = makeJob(pool, task, submissionOf(yield* Effect.context<never>(), options, "stream"), owner);
    yield* Effect.acquireRelease(
      Effect.sync(() => executor.submit([job])),
      () => Effect.andThen(Effect.sync(() => executor.cancel(job, {})), Effect.sync(unstick)),
    );

    const take: Effect.Effect<NonEmptyArray<unknown>, unknown> = Effect.suspend(() => {
      // Coming back for more shows that the last chunk has been dealt with.
      if (consumed > 0 && !job.isSettled) {
        unstick();
        executor.grant(job, consumed);
      }
      consumed = elements.length;
      if (consumed > 0) return Effect.succeed(elements.splice(0) as NonEmptyArray<unknown>);
      return job.exit === undefined ? Effect.andThen(wakeup.await, pull) : Effect.andThen(job.exit, Cause.done());
    });
    const pull = Effect.andThen(giveWay, take);
    return Stream.fromPull(Effect.succeed(pull));
  }));
}
