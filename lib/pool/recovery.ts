/** What follows when a thread dies, or fails to start. */
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { StartFailed, ThreadCrashed } from "../errors.ts";
import { summary } from "../thread/outcome.ts";
import type { Pool } from "./core.ts";
import { vacate } from "./dispatch.ts";
import { replace, retire } from "./headcount.ts";
import { abort, abortAll } from "./interruption.ts";
import { realTimer } from "./timers.ts";
import type { Worker } from "./worker.ts";

const FIRST_BACK_OFF_MILLIS = 50;
const LONGEST_BACK_OFF_MILLIS = 2000;
/** After this many failed starts in a row, with no thread working, the tasks that wait fail together. */
const PATIENCE = 3;

/** How long the next start must wait because earlier ones failed. */
export function backOff({ startFailures: { count, at } }: Pool): number {
  if (count === 0) return 0;
  return at + Math.min(FIRST_BACK_OFF_MILLIS * 2 ** (count - 1), LONGEST_BACK_OFF_MILLIS) - performance.now();
}

/** Handles a thread that has ended unasked. All of its reports must have been read, or a bystander would be blamed. */
export function threadDied(pool: Pool, worker: Worker): void {
  const thread = worker.thread!, cause = worker.crash ? worker.crash.cause : thread.ended?.cause;
  const how = worker.crash?.message ?? (cause === undefined ? "it exited" : summary(cause));
  if (worker.state === "starting") return startFailed(pool, worker, "dead", how, cause);

  pool.backlog.window?.recover(worker.id, (claimed) => {
    if (claimed.exit !== undefined) pool.release(claimed);
    return claimed.exit === undefined;
  });
  const job = worker.job, crashed = `Thread ${worker.label} crashed`;
  const victim = job !== undefined && job.exit === undefined ? job : undefined;
  if (victim !== undefined && (thread.begun || victim.payload.attachments?.state === "spent")) {
    pool.fail(victim, new ThreadCrashed({ message: `${crashed} while running task ${victim.label}: ${how}`, cause }));
  } else if (victim !== undefined && worker.tasksRun === 0) {
    // Only this task's module has run in the thread, so another thread would crash too.
    pool.fail(victim, new StartFailed({ message: `${crashed} while loading task ${victim.label}: ${how}`, cause }));
  } else {
    pool.log(Effect.logError(`${crashed}: ${how}`, cause === undefined ? Cause.empty : Cause.die(cause)));
    if (victim !== undefined) {
      worker.job = undefined;
      worker.pin(victim, "first");
    }
  }
  if (worker.job !== undefined) vacate(pool, worker);
  pool.counts.crashedThreads++;
  pool.emit({ _tag: "ThreadCrashed", thread: worker.name, cause });
  retire(pool, worker, "dead");
  replace(pool, worker);
}

/** Starts the limit on a thread's starting, or on its loading of a task. */
export function limitStart(pool: Pool, worker: Worker): void {
  const limit = pool.fixtures.startTimeout, how = `it was not ready within the startTimeout of ${limit} ms`;
  const expire = (): void => {
    worker.thread!.read(worker);
    if (worker.cancelStartLimit !== cancel) return;
    if (worker.state === "starting") return startFailed(pool, worker, "stalled", how, undefined);
    if (!worker.thread!.condemn("loading")) return;
    const job = worker.job!;
    retire(pool, worker, "stalled");
    const message = `Task ${job.label} failed to load ${job.definition.url}: ${how}`;
    abort(pool, job, Exit.fail(new StartFailed({ message })), "failed");
  };
  const cancel = worker.cancelStartLimit = realTimer(limit, () => pool.ctl.decide(expire));
}

/** Fails the thread's first task, or else the queue's head, and makes further starts back off. */
export function startFailed(
  pool: Pool,
  worker: Worker,
  farewell: "dead" | "stalled",
  how: string,
  cause: unknown,
): void {
  const error = new StartFailed({ message: `Thread ${worker.label} failed to start: ${how}`, cause });
  if (pool.startFailures.count++ === 0) pool.log(Effect.logWarning(`${error.message}. Further starts will back off.`));
  pool.startFailures.at = performance.now();
  retire(pool, worker, farewell);
  const { onStarted } = worker;
  pool.ctl.later(() => onStarted?.(error));

  if (worker.pinned.length > 0) abortAll(pool, [...worker.pinned], () => Exit.fail(error), "failed");
  else {
    const head = pool.backlog.size > 0 ? pool.backlog.poll() : undefined;
    if (head !== undefined) pool.fail(head, error);
  }
  const working = pool.workers.some((other) => !other.isLeaving && other.state !== "starting");
  if (pool.startFailures.count >= PATIENCE && !working) failWaiting(pool, error);
}

/** Fails every job that is queued or waits for room. */
export function failWaiting(pool: Pool, error: StartFailed): void {
  const jobs = [...pool.backlog.jobs(), ...[...pool.waiters].map(({ job }) => job)];
  abortAll(pool, jobs, () => Exit.fail(error), "failed");
}
