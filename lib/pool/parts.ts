import type * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import { Actions } from "../lifecycle/actions.ts";
import { Ctl } from "../lifecycle/ctl.ts";
import { UnseenFailures } from "../lifecycle/unseen.ts";
import { ClockTimers } from "../platform/time/clock_timers.ts";
import type { WorkQueue } from "../queue/work_queue.ts";
import type { ThreadKind } from "../thread/thread.ts";
import { Residents } from "./affinity/residents.ts";
import { Backlog } from "./backlog.ts";
import { Questions } from "./context/questions.ts";
import { Stolen } from "./subtasks/stolen.ts";
import { Caller } from "./caller.ts";
import { HandlerServices } from "./context/handler_services.ts";
import { type LimitQueue, newLimitQueue } from "./limits.ts";
import type { Settings } from "./settings.ts";
import { SharedInputs } from "./share/shared_inputs.ts";
import { Subtasks } from "./subtasks/subtasks.ts";
import { Telemetry } from "./telemetry.ts";
import type { PoolStats } from "./types.ts";
import type { WorkerSetup } from "./worker.ts";
import { Workers } from "./workers.ts";

/** The classes that keep a pool's state. Each keeps its own private, and none knows of the logic above this file. */
export class Parts implements WorkerSetup {
  readonly settings: Settings;
  readonly threads: ThreadKind;
  readonly context: Context.Context<never>;
  readonly timers: ClockTimers;
  readonly limits: LimitQueue;
  readonly backlog: Backlog;
  readonly workers: Workers;
  readonly telemetry: Telemetry;
  readonly sharedInputs: SharedInputs;
  readonly services: HandlerServices;
  readonly questions: Questions;
  readonly ctl: Ctl = new Ctl();
  readonly actions: Actions = new Actions();
  readonly residents: Residents = new Residents();
  readonly terminated: Deferred.Deferred<void> = Deferred.makeUnsafe();
  readonly subtasks: Subtasks = new Subtasks();
  readonly stolen: Stolen = new Stolen();
  readonly caller: Caller = new Caller(this);
  readonly unseen: UnseenFailures = new UnseenFailures();

  constructor(settings: Settings, queue: WorkQueue, threads: ThreadKind, context: Context.Context<never>) {
    this.settings = settings;
    this.threads = threads;
    this.context = context;
    this.timers = new ClockTimers(context, threads.sendsAhead);
    this.limits = newLimitQueue(this.timers);
    this.backlog = new Backlog(
      queue,
      threads.isParallel && settings.beforeExecute === undefined,
      threads.sendsAhead === true,
    );
    this.workers = new Workers(this.ctl, this.backlog, this);
    this.telemetry = new Telemetry(settings.name, context, this.actions);
    this.sharedInputs = new SharedInputs(this.workers);
    this.services = new HandlerServices(context, this.actions, this.telemetry);
    this.questions = new Questions(this.actions, context);
    this.questions.add({ hear: this.services.loadConfig });
  }
}

/** The pool's figures, as far as its reports have been read. */
export function statsOf({ ctl, settings, workers, backlog, telemetry }: Parts): PoolStats {
  const { coreSize, maxSize, concurrency } = settings.current;
  const sizes = { poolSize: ctl.workers, largestPoolSize: workers.largest, activeCount: workers.activeCount };
  return { state: ctl.state, coreSize, maxSize, concurrency, ...sizes, queueSize: backlog.size, ...telemetry.counts };
}
