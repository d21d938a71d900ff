import type * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import { Actions } from "../lifecycle/actions.ts";
import { Ctl } from "../lifecycle/ctl.ts";
import { UnseenFailures } from "../lifecycle/unseen.ts";
import { ClockTimers } from "../platform/time/clock_timers.ts";
import type { WorkQueue } from "../queue/work_queue.ts";
import type { ThreadKind } from "../thread/thread.ts";
import { Backlog } from "./backlog.ts";
import { Batches } from "./subtasks/batches.ts";
import { Caller } from "./caller.ts";
import { HandlerServices } from "./context/handler_services.ts";
import { LimitTimer } from "./limits.ts";
import type { Settings } from "./settings.ts";
import { SharedInputs } from "./share/shared_inputs.ts";
import { Subtasks } from "./subtasks/subtasks.ts";
import { Telemetry } from "./telemetry.ts";
import type { PoolStats } from "./types.ts";
import type { WorkerSetup } from "./worker.ts";
import { Workers } from "./workers.ts";

/** The owners of a pool's state. Each keeps its own private, and none knows of the logic above this file. */
export interface Parts extends WorkerSetup {
  readonly threads: ThreadKind;
  readonly ctl: Ctl;
  readonly terminated: Deferred.Deferred<void>;
  readonly limits: LimitTimer;
  readonly backlog: Backlog;
  readonly workers: Workers;
  readonly sharedInputs: SharedInputs;
  readonly subtasks: Subtasks;
  readonly batches: Batches;
  readonly services: HandlerServices;
  readonly caller: Caller;
  readonly unseen: UnseenFailures;
  readonly telemetry: Telemetry;
}

/** The parts of a new pool. */
export function makeParts(
  settings: Settings,
  queue: WorkQueue,
  threads: ThreadKind,
  context: Context.Context<never>,
): Parts {
  const ctl = new Ctl(), actions = new Actions(), timers = new ClockTimers(context, threads.isElsewhere);
  const setup = { settings, threads, context, actions, timers };
  const backlog = new Backlog(queue, threads.isParallel && settings.beforeExecute === undefined);
  const workers = new Workers(ctl, backlog, setup), telemetry = new Telemetry(settings.name, context, actions);
  return {
    ...setup,
    ctl,
    terminated: Deferred.makeUnsafe(),
    limits: new LimitTimer(timers),
    backlog,
    workers,
    sharedInputs: new SharedInputs(workers),
    subtasks: new Subtasks(),
    batches: new Batches(),
    services: new HandlerServices(context, actions, telemetry),
    caller: new Caller(setup),
    unseen: new UnseenFailures(),
    telemetry,
  };
}

/** The pool's figures, as far as its reports have been read. */
export function statsOf({ ctl, settings, workers, backlog, telemetry }: Parts): PoolStats {
  const { coreSize, maxSize, concurrency } = settings.current;
  const sizes = { poolSize: ctl.workers, largestPoolSize: workers.largest, activeCount: workers.activeCount };
  return { state: ctl.state, coreSize, maxSize, concurrency, ...sizes, queueSize: backlog.size, ...telemetry.counts };
}
