import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { PreventSchedulerYield } from "effect/Scheduler";
import type { PoolOperations } from "../calls/service.ts";
import { InvalidConfig, NotCloneable, TaskRejected } from "../errors.ts";
import { onAbort } from "../lifecycle/abort.ts";
import type { RunState } from "../lifecycle/ctl.ts";
import { cancelled, type TaskExit } from "../lifecycle/future.ts";
import { definitionOf, keepInput, ReadTask } from "../lifecycle/input.ts";
import { checkSubmitOptions, type Submission, SUBMIT_OPTIONS, type SubmitOptions } from "../lifecycle/submission.ts";
import { UnseenFailures } from "../lifecycle/unseen.ts";
import { currentContext } from "../platform/effect/async_context.ts";
import { fork } from "../platform/effect/fibers.ts";
import { ClockTimers } from "../platform/time/clock_timers.ts";
import type { Task } from "../task.ts";
import { Validator } from "../validate.ts";
import { checkDelay, type DueTimes } from "./due_times.ts";
import { Entries } from "./entries.ts";
import type { Entry, EntrySetup } from "./entry.ts";
import { OneOff } from "./one_off.ts";
import { Series, type SeriesPlan } from "./series.ts";
import type { Repeated, RepeatOptions } from "./service.ts";
import { Time } from "./time.ts";

type Scheduled = Effect.Effect<Entry, TaskRejected | NotCloneable | InvalidConfig>;

const DEFAULT_CONFIG = { closeTimeout: undefined, interruptGrace: 1000 };

const check = new Validator("schedule task");
const SERIES_OPTIONS = [...SUBMIT_OPTIONS, "name", "onFailure", "afterRun"];

/** One of the ways in which a series repeats. */
export interface SeriesKind<Options> {
  /** The names of its own options. */
  readonly names: ReadonlyArray<keyof Options & string>;
  readonly onFailure: "stop" | "continue";
  dueTimes(check: Validator, time: Time, options: Options): DueTimes;
}

/** A scheduler's decisions: it makes entries, sends them to the pool when they are due, and ends them. */
export class Scheduler {
  readonly #setup: EntrySetup;
  readonly #entries: Entries<Entry>;
  readonly #named = new Map<string, Series>();
  /** Entries that are made one after another tend to share it. */
  #lastSubmission: Submission | undefined;

  constructor(pool: Pick<PoolOperations, "submit" | "config">, context: Context.Context<never>) {
    const time = new Time(Context.get(context, Clock.Clock)), unseen = new UnseenFailures(), { config } = pool;
    const timers = new ClockTimers(context), annotations = config ? { pool: config.name } : {};
    const entries = this.#entries = new Entries<Entry>({
      now: () => time.monotonic(),
      after: (millis, callback) => timers.sleep(millis, callback),
      mustGiveWay: () => timers.mustGiveWay(),
    }, unseen);
    this.#setup = { pool, config: config ?? DEFAULT_CONFIG, annotations, time, entries, unseen };
  }

  get state(): RunState {
    return this.#entries.state;
  }

  get size(): number {
    return this.#entries.size;
  }

  get annotations(): Record<string, unknown> {
    return this.#setup.annotations;
  }

  get awaitTermination(): Effect.Effect<void> {
    return this.#entries.awaitTermination;
  }

  scheduleOnce(task: Task, delay: Duration.Input, options?: SubmitOptions): Scheduled {
    return this.#add(options, SUBMIT_OPTIONS, (submission) => {
      const due = this.#setup.time.monotonic() + checkDelay(check, "delay", delay);
      return new OneOff(this.#setup, submission, due, definitionOf(task), keepInput(task, "once"));
    });
  }

  scheduleSeries<A, E, Timing>(
    task: Repeated<A, E>,
    options: RepeatOptions<A, E> & Timing,
    kind: SeriesKind<Timing>,
  ): Scheduled {
    return this.#add(options, [...kind.names, ...SERIES_OPTIONS], (submission) => {
      const { name } = options;
      if (name !== undefined && typeof name !== "string") check.refuse("name", "be text", name);
      const series = new Series(this.#setup, submission, {
        dueTimes: kind.dueTimes(check, this.#setup.time, options),
        onFailure: check.oneOf("onFailure", options.onFailure ?? kind.onFailure, ["stop", "continue"]),
        afterRun: check.optionalFunction("afterRun", options.afterRun) as SeriesPlan["afterRun"],
        task: typeof task === "function" ? task : new ReadTask(definitionOf(task), keepInput(task, "many")),
        asSubmitter: typeof task === "function" ? currentContext() : undefined,
      });
      if (name === undefined) return series;
      this.#named.get(name)?.end(cancelled());
      this.#named.set(name, series);
      series.onExit(() => this.#named.get(name) === series && this.#named.delete(name));
      return series;
    });
  }

  /** Accepts nothing more, and ends the kinds of entry that `drops` names. Returns how many one-off tasks that was. */
  shutdown(exit: TaskExit, drops: { readonly series: boolean; readonly oneOffs: "none" | "notDue" | "all" }): number {
    const entries = this.#entries, now = this.#setup.time.monotonic();
    const isDropped = ({ isPeriodic, due }: Entry): boolean =>
      isPeriodic ? drops.series : drops.oneOffs === "all" || (drops.oneOffs === "notDue" && due > now);
    entries.advance("shutdown");
    const delayed = entries.sorted().filter(isDropped);
    for (const entry of [...delayed, ...entries.running().filter(isDropped)]) entry.end(exit);
    for (const entry of entries.running()) entry.hurry();
    entries.tryTerminate();
    return delayed.filter((entry) => !entry.isPeriodic).length;
  }

  /** Cancels everything, and gives the tasks that had not started, in the order they were due. */
  shutdownNow(): Effect.Effect<Array<Task>> {
    return Effect.gen({ self: this }, function* () {
      const entries = this.#entries;
      entries.advance("stop");
      // Last first, or the threads of the runs that end meanwhile would take the ones behind them.
      const all = [...entries.running(), ...entries.sorted()].reverse();
      const tasks = yield* Effect.forEach(all, (entry) => entry.takeBack());
      yield* Effect.forEach(all, (entry) => entry.stop(), { discard: true });
      entries.tryTerminate();
      return tasks.reverse().filter((task) => task !== undefined);
    }).pipe(Effect.provideService(PreventSchedulerYield, true), Effect.uninterruptible);
  }

  /** Adds the entry that `make` gives. `make` refuses by throwing. */
  #add(
    options: SubmitOptions | undefined,
    names: ReadonlyArray<string>,
    make: (submission: Submission) => Entry,
  ): Scheduled {
    return Effect.withFiber(({ context }): Scheduled => {
      if (this.state !== "RUNNING") {
        const message = "Cannot schedule task as the scheduler, or its pool, is shut down";
        return Effect.fail(new TaskRejected({ reason: "shutdown", message }));
      }
      try {
        check.options(options, names);
        const submission = this.#submissionOf(context, options),
          { signal } = submission.options,
          entry = make(submission);
        this.#entries.add(entry);
        if (signal === undefined) return Effect.succeed(entry);
        if (!signal.aborted) entry.onExit(onAbort(signal, () => fork(context, entry.cancel())));
        return Effect.as(signal.aborted ? entry.cancel() : Effect.void, entry);
      } catch (error) {
        return error instanceof InvalidConfig || error instanceof NotCloneable ? Effect.fail(error) : Effect.die(error);
      }
    });
  }

  #submissionOf(context: Context.Context<never>, given: SubmitOptions | undefined): Submission {
    const last = this.#lastSubmission, options = checkSubmitOptions(check, given, last?.options);
    return last?.context === context && last.options === options ? last : this.#lastSubmission = { context, options };
  }
}
