import type { NonEmptyArray } from "effect/Array";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { STREAM_LEAD } from "../channel/protocol.ts";
import type { Pool } from "./core.ts";
import type { Job, Owner } from "./job.ts";
import type { SubmitOptions } from "./options.ts";
import { type AnyTask, makeJob, submitAll, withdrawAll } from "./submission.ts";
import type { Cancel } from "./timers.ts";
import { Wakeup } from "./wakeup.ts";

/** How long a streaming task may wait for its consumer before it counts as stuck. */
const STUCK_MILLIS = 5000;

/** A consumer that waits for a task of the same pool, while streams hold every thread, waits for good. */
function noteStuck(pool: Pool, job: Job): void {
  pool.stuckStreams.add(job);
  const held = pool.workers.filter(({ job }) => job !== undefined && pool.stuckStreams.has(job));
  if (held.length < pool.usableThreads || pool.backlog.size + pool.waiters.size === 0) return;
  pool.warnOnce(
    "stream",
    "may be deadlocked: tasks are waiting while every thread is held by a 'stream' that its consumer has stopped " +
      "reading. If those consumers wait for tasks, run the streams on a pool of their own.",
  );
}

/** The elements of one streaming task. */
export function stream(pool: Pool, task: AnyTask, options?: SubmitOptions): Stream.Stream<unknown, unknown> {
  return Stream.unwrap(Effect.gen(function* () {
    const wakeup = new Wakeup(), elements: Array<unknown> = [];
    let consumed = 0, cancelStuck: Cancel | undefined;
    const owner: Owner = {
      settled: wakeup.signal,
      element(value): void {
        if (elements.push(value) === 1) pool.ctl.later(wakeup.signal);
        if (consumed + elements.length === STREAM_LEAD) checkIn(STUCK_MILLIS);
      },
    };
    // Again and again, since the consumer may submit its task late, but ever more seldom.
    const checkIn = (millis: number): void => {
      cancelStuck = pool.timers.after(millis, () => {
        checkIn(2 * millis);
        noteStuck(pool, job);
      }, false);
    };
    const unstick = (): void => {
      cancelStuck?.();
      pool.stuckStreams.delete(job);
    };
    const job = makeJob(pool, task, pool.terms.make(yield* Effect.context<never>(), options, "stream"), owner);
    yield* Effect.acquireRelease(
      Effect.sync(() => submitAll(pool, [job])),
      () => Effect.andThen(Effect.sync(() => withdrawAll(pool, [job])), Effect.sync(unstick)),
    );

    const pull: Effect.Effect<NonEmptyArray<unknown>, unknown> = Effect.suspend(() => {
      // Coming back for more shows that the last chunk has been dealt with.
      if (consumed > 0 && job.exit === undefined) {
        unstick();
        job.holder?.grant?.(consumed);
      }
      consumed = elements.length;
      if (consumed > 0) return Effect.succeed(elements.splice(0) as NonEmptyArray<unknown>);
      if (job.exit === undefined) return Effect.flatMap(wakeup.await, () => pull);
      return Effect.andThen(job.exit, Cause.done());
    });
    return Stream.fromPull(Effect.succeed(pull));
  }));
}
