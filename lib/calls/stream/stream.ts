import type { NonEmptyArray } from "effect/Array";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import { decode } from "../../codec/decode.ts";
import { cancelled, isFailure, type TaskExit } from "../../lifecycle/future.ts";
import type { AnyTask } from "../../lifecycle/input.ts";
import type { SubmitOptions } from "../../lifecycle/submission.ts";
import { giveWay, Wakeup } from "../../platform/effect/fibers.ts";
import type { Executor } from "../../pool/executor.ts";
import type { Owner } from "../../pool/job.ts";
import { undecodable } from "../../pool/outcomes.ts";
import { failureLogOf, makeJob, submissionOf } from "../jobs.ts";
import type { Pulled } from "../pulled.ts";
import { StreamBuffer } from "./buffer.ts";
import type { Pacer } from "./pacer.ts";

/** The elements of one streaming task. */
export function stream(
  pool: Executor,
  pacer: Pacer,
  task: AnyTask,
  options?: SubmitOptions,
): Pulled {
  return Effect.gen(function* () {
    const { unseen } = pool.parts, wakeup = new Wakeup(), buffer = new StreamBuffer();
    let cutShort: TaskExit | undefined, markSeen: ((isSeen: boolean) => void) | undefined, hasEnded = false;
    const owner: Owner = {
      get isPaused(): boolean {
        return !buffer.hasCredit && !job.isSettled;
      },
      settled(): void {
        const { exit } = job;
        if (!hasEnded && isFailure(exit)) markSeen = unseen.add(buffer, failureLogOf(pool, job), exit.cause);
        wakeup.signal();
      },
      element(element): (() => void) | undefined {
        pacer.add(job, buffer, element);
        return buffer.size === 1 ? wakeup.signal : undefined;
      },
    };
    const job = makeJob(pool, task, submissionOf(yield* Effect.context<never>(), options, "stream"), owner);
    pacer.open(buffer);
    yield* Effect.acquireRelease(
      Effect.sync(() => pool.submit([job])),
      () =>
        Effect.sync(() => {
          pool.cancel(job, {});
          if (!hasEnded) pool.markUnseen([job]);
          pacer.close(buffer);
        }),
    );
    const take: Effect.Effect<NonEmptyArray<unknown>, unknown> = Effect.suspend(() => {
      const chunk: Array<unknown> = [];
      // The task may have run ahead to its end, and no longer hears the signal.
      if (options?.signal?.aborted && buffer.size > 0) cutShort ??= isFailure(job.exit) ? job.exit : cancelled();
      try {
        for (const element of cutShort ? [] : pacer.take(job, buffer)) {
          chunk.push(decode(element, job.definition.set.classes));
        }
      } catch (cause) {
        pool.abortAll([job], cutShort = undecodable(job, cause), "failed");
      }
      if (chunk.length > 0) return Effect.succeed(chunk as NonEmptyArray<unknown>);
      const end = cutShort ?? (buffer.size === 0 ? job.exit : undefined);
      if (end === undefined) return Effect.andThen(wakeup.await, pull);
      hasEnded = true;
      markSeen?.(true);
      return Effect.andThen(end, Cause.done());
    });
    const pull = Effect.andThen(giveWay, take);
    return pull;
  });
}
