/** Making a scheduler, for either face. */
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import type * as Scope from "effect/Scope";
import type { Operations } from "../calls/operations.ts";
import type { PoolEvent } from "../pool/types.ts";
import { TaskRejected } from "../errors.ts";
import { close } from "../lifecycle/closing.ts";
import { cancelled } from "../lifecycle/future.ts";
import { checkSchedulerOptions } from "../lifecycle/submission.ts";
import { fork } from "../platform/effect/fibers.ts";
import { cron, fixedDelay, fixedRate } from "./due_times.ts";
import { Scheduler } from "./scheduler.ts";
import type { SchedulerOperations, SchedulerOptions } from "./service.ts";

const FIXED_RATE = { names: ["period", "initialDelay", "missed"], onFailure: "stop", dueTimes: fixedRate } as const;
const FIXED_DELAY = { names: ["delay", "initialDelay"], onFailure: "stop", dueTimes: fixedDelay } as const;
const CRON = { names: ["cron", "timeZone", "missed"], onFailure: "continue", dueTimes: cron } as const;

/** A scheduler that lasts as long as the scope. */
export const openScheduler: (
  pool: Pick<Operations, "submit" | "config" | "events">,
  options?: SchedulerOptions,
) => Effect.Effect<SchedulerOperations, never, Scope.Scope> = Effect.fnUntraced(function* (pool, options = {}) {
  checkSchedulerOptions(options);
  const { runDelayedAfterShutdown = true, continuePeriodicAfterShutdown = false } = options;
  const context = yield* Effect.context<never>(), scheduler = new Scheduler(pool, context);

  const hear = (event: PoolEvent): void => {
    if (event._tag !== "StateChanged" || event.state === "RUNNING") return;
    const which = pool.config ? `pool ${JSON.stringify(pool.config.name)}` : "its pool";
    const message = `Cannot run a scheduled task as ${which} is shut down`;
    const exit = Exit.fail(new TaskRejected({ reason: "shutdown", message }));
    scheduler.shutdown(exit, { series: true, oneOffs: "all" });
  };
  const followPool = Effect.flatMap(
    pool.events,
    (pull) => Effect.forever(Effect.map(pull, (events) => events.forEach(hear)), { disableYield: true }),
  );
  const logDropped = (which: string) => (count: number): Effect.Effect<void> =>
    count === 0
      ? Effect.void
      : Effect.annotateLogs(Effect.logWarning(`Closing the scheduler dropped ${count} ${which}`), scheduler.annotations)
        .pipe(Effect.provideContext(context));
  const closable = {
    context,
    closeTimeout: pool.config?.closeTimeout,
    shutdown: Effect.sync(() => scheduler.shutdown(cancelled(), { series: true, oneOffs: "notDue" })).pipe(
      Effect.flatMap(logDropped("tasks that were not yet due")),
    ),
    force: Effect.flatMap(
      scheduler.shutdownNow(),
      (tasks) => logDropped("due tasks that had not started")(tasks.length),
    ),
    terminated: scheduler.awaitTermination,
  };
  yield* Effect.acquireRelease(
    Effect.sync(() => fork(context, Effect.raceFirst(Effect.scoped(followPool), scheduler.awaitTermination))),
    (fiber, exit) => Effect.ensuring(close(closable, exit), Fiber.interrupt(fiber)),
  );

  const drops = {
    series: !continuePeriodicAfterShutdown,
    oneOffs: runDelayedAfterShutdown ? "none" : "notDue",
  } as const;
  // The scheduler's logic does not know the types of tasks, so its futures are cast to the ones they declare.
  return {
    schedule: (task, delay, options) => scheduler.scheduleOnce(task, delay, options) as never,
    scheduleAtFixedRate: (task, options) => scheduler.scheduleSeries(task, options, FIXED_RATE) as never,
    scheduleWithFixedDelay: (task, options) => scheduler.scheduleSeries(task, options, FIXED_DELAY) as never,
    scheduleCron: (task, options) => scheduler.scheduleSeries(task, options, CRON) as never,
    size: Effect.sync(() => scheduler.size),
    state: Effect.sync(() => scheduler.state),
    shutdown: Effect.sync(() => void scheduler.shutdown(cancelled(), drops)),
    shutdownNow: scheduler.shutdownNow(),
    awaitTermination: scheduler.awaitTermination,
  } satisfies SchedulerOperations;
});
