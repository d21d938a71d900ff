import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Exit from "effect/Exit";
import type { Pool } from "../pool/core.ts";
import { Ctl } from "../pool/ctl.ts";
import type { JobExit } from "../pool/job.ts";
import { UnseenFailures } from "../pool/unseen.ts";
import type { Task } from "../task.ts";
import { type Delayed, DelayQueue } from "./delay_queue.ts";
import { Time } from "./time.ts";

/** A one-off task or a series, as the scheduler sees it. */
export interface Schedulable extends Delayed {
  readonly isPeriodic: boolean;
  /** Its time in the delay queue is up. */
  fire(): void;
  /** Settles it with `exit`, and lets a run in progress finish. */
  end(exit: JobExit): void;
  /** Cancels it with interruption. Returns its task if that had not started. */
  stop(): Task | undefined;
}

/** Due entries are sent off this many at a time, so that a great many do not hold up the event loop. */
const BATCH = 8;

/** The state of a scheduler. Its ctl counts the runs in progress as workers. */
export class Scheduler {
  readonly pool: Pool;
  readonly time: Time;
  readonly queue: DelayQueue<Schedulable>;
  readonly ctl: Ctl = new Ctl(() => this.#tryTerminate());
  readonly unseen: UnseenFailures = new UnseenFailures();
  readonly terminated: Deferred.Deferred<void> = Deferred.makeUnsafe();
  /** The entries whose run is with the pool, in the order they were due. */
  readonly running: Set<Schedulable> = new Set();
  entries = 0;

  constructor(pool: Pool, context: Context.Context<never>) {
    this.pool = pool;
    this.time = new Time(Context.get(context, Clock.Clock));
    this.queue = new DelayQueue(this.time);
  }

  /** Sends due entries to the pool, in order. */
  fireDue(): void {
    const now = this.time.monotonic();
    this.ctl.decide(() => {
      for (let i = 0; i < BATCH; i++) this.queue.takeDue(now)?.fire();
    });
  }

  runStarted(entry: Schedulable): void {
    this.running.add(entry);
    this.ctl.count(1);
  }

  runEnded(entry: Schedulable): void {
    this.running.delete(entry);
    this.ctl.count(-1);
  }

  /** Accepts nothing more, and ends the entries that `drops` picks. Returns how many of those were one-off tasks. */
  shutdown(exit: JobExit, drops: (entry: Schedulable) => boolean): number {
    this.ctl.advance("SHUTDOWN");
    const waiting = this.queue.sorted().filter(drops);
    const series = [...this.running].filter((entry) => entry.isPeriodic && drops(entry));
    for (const entry of [...waiting, ...series]) entry.end(exit);
    return waiting.filter((entry) => !entry.isPeriodic).length;
  }

  /** Cancels everything, and returns the tasks that had not started. */
  shutdownNow(): Array<Task> {
    // Stopping an entry changes the pool too, so this is a decision of both.
    return this.pool.ctl.decide(() =>
      this.ctl.decide(() => {
        this.ctl.advance("STOP");
        // Last first, or the threads of the runs that are interrupted would take the ones behind them.
        return [...this.running, ...this.queue.sorted()].reverse().flatMap((entry) => entry.stop() ?? []).reverse();
      })
    );
  }

  #tryTerminate(): void {
    const { ctl } = this;
    if (ctl.state === "RUNNING" || ctl.workers > 0 || this.queue.size > 0 || !ctl.advance("TIDYING")) return;
    ctl.later(() => {
      this.unseen.logAll();
      ctl.advance("TERMINATED");
      Deferred.doneUnsafe(this.terminated, Exit.void);
    });
  }
}
