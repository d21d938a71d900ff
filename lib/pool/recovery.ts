import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { StartFailed, ThreadCrashed } from "../errors.ts";
import { summary } from "../runner/outcome.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Job } from "./job.ts";
import { type Outcomes, timedOut } from "./outcomes.ts";
import type { Parts } from "./parts.ts";
import type { Alarm, Worker } from "./worker.ts";

/** After this many failed starts in a row, with no thread working, the tasks that wait fail together. */
const MOST_FAILED_STARTS = 3;

/** How a thread went, or did not. */
export type ThreadExit = "left" | "stopped" | "abandoned";

/** What follows when a thread dies, fails to start or outlasts a limit. Call it only within a decision. */
export class Recovery {
  readonly #parts: Parts;
  readonly #outcomes: Outcomes;
  readonly #dispatcher: Dispatcher;

  constructor(parts: Parts, outcomes: Outcomes, dispatcher: Dispatcher) {
    this.#outcomes = outcomes;
    this.#parts = parts;
    this.#dispatcher = dispatcher;
  }

  /** Deals with a worker's death or alarms. Its reports must have been read, or a bystander would be blamed. */
  check(worker: Worker): void {
    if (worker.death !== undefined && !worker.isLeaving) this.#died(worker);
    while (worker.hasAlarm) this.#alarmRang(worker, worker.nextAlarm()!);
  }

  /** The thread's jobs go to the threads there are. With none, the first of them fails. Further starts back off. */
  startFailed(worker: Worker, why: "dead" | "stalled", how: string, cause?: unknown): void {
    const { workers, backlog, telemetry } = this.#parts;
    const error = new StartFailed({ message: `Thread ${worker.label} failed to start: ${how}`, cause });
    if (workers.starts.failures === 0) {
      telemetry.log(Effect.logWarning(`${error.message}. Further starts will back off.`));
    }
    workers.markStartFailed(worker, why);
    worker.endStart(error);
    this.#unpinAll(worker, error);
    if (workers.areWorking) {
      // The threads there are may be waiting for these very jobs.
      if (!backlog.isEmpty && !workers.hasIdle) workers.addWorker();
    } else if (workers.starts.failures >= MOST_FAILED_STARTS && !this.#isOneSpawned()) this.failWaiting(error);
    else if (!workers.all.some((other) => other.state === "starting")) {
      const first = backlog.poll();
      if (first !== undefined) this.#outcomes.settle(first, Exit.fail(error), "failed");
    }
  }

  /** Fails every job that is queued or waits for room. */
  failWaiting(error: StartFailed): void {
    const { backlog } = this.#parts;
    this.#fail([...backlog.jobs(), ...backlog.waiters()], error);
  }

  /** A decision threw, as a faulty custom queue can make it. The worker's jobs get the defect, and its thread goes. */
  brokeDown(worker: Worker, cause: Cause.Cause<never>): void {
    this.#parts.telemetry.log(Effect.logFatal(`The loop of thread ${worker.label} failed`, cause));
    if (!worker.isLeaving) this.#parts.workers.retire(worker, "stalled");
    this.#outcomes.abortAll([worker.job ?? [], worker.pinned].flat(), () => Exit.failCause(cause), "failed");
  }

  /** Accounts for a thread that has gone, or been given up on, and replaces it if it was lost. */
  processWorkerExit(worker: Worker, exit: ThreadExit): void {
    const { workers, telemetry } = this.#parts, thread = worker.name;
    worker.endStart();
    worker.detach();
    if (worker.job !== undefined) this.#dispatcher.vacate(worker);

    if (exit === "abandoned") {
      workers.abandon(worker);
      telemetry.emit({ _tag: "ThreadAbandoned", thread });
      telemetry.log(Effect.logError(`Abandoned thread ${worker.label}: it could not be stopped, and may run on`));
    } else if (exit === "stopped" || worker.state === "stalled") telemetry.emit({ _tag: "ThreadStopped", thread });
    else if (worker.state === "retired" && worker.wasReady) telemetry.emit({ _tag: "ThreadRetired", thread });

    if (workers.uncount(worker) && worker.wasReady) workers.replace(worker);
    else if (worker.pinned.length > 0) {
      this.#unpinAll(worker, new StartFailed({ message: `Thread ${worker.label} has gone, and was not replaced` }));
    }
  }

  #died(worker: Worker): void {
    const { workers, backlog, telemetry } = this.#parts, { message, cause } = worker.death!;
    const how = message ?? (cause === undefined ? "it exited" : summary(cause));
    if (worker.state === "starting") return this.startFailed(worker, "dead", how, cause);

    const crashed = `Thread ${worker.label} crashed`, job = worker.job?.state === "running" ? worker.job : undefined;
    if (job !== undefined && worker.hasBegun) {
      const error = new ThreadCrashed({ message: `${crashed} while running task ${job.label}: ${how}`, cause });
      this.#outcomes.settle(job, Exit.fail(error), "failed");
    } else if (job !== undefined && (worker.tasksRun === 0 || job.payload.isSpent)) {
      // Only this task's module has run in the thread, so another would crash too. Or what it moved is gone.
      const error = new StartFailed({ message: `${crashed} while loading task ${job.label}: ${how}`, cause });
      this.#outcomes.settle(job, Exit.fail(error), "failed");
    } else {
      telemetry.log(Effect.logError(`${crashed}: ${how}`, cause === undefined ? Cause.empty : Cause.die(cause)));
      if (job !== undefined) worker.pinAgain();
    }
    if (worker.job !== undefined) this.#dispatcher.vacate(worker);
    const claimed = backlog.claimedBy(worker.id);
    if (claimed !== undefined) this.#dispatcher.putBack(claimed);
    telemetry.emit({ _tag: "ThreadCrashed", thread: worker.name, cause });
    workers.retire(worker, "dead");
    workers.replace(worker);
  }

  #alarmRang(worker: Worker, alarm: Alarm): void {
    switch (alarm) {
      case "keepAlive":
        return this.#parts.workers.checkKeepAlive(worker);
      case "pickUp":
        return worker.checkPickUp() ? this.#notPickedUp(worker) : undefined;
      case "timeout":
        return void this.#outcomes.abort(worker.job!, timedOut("timeout"), "failed");
      case "startTimeout":
        return this.#startTimedOut(worker);
      default:
        return this.#gracePassed(worker, alarm);
    }
  }

  #notPickedUp(worker: Worker): void {
    const { workers } = this.#parts, job = worker.job!;
    if (job.submission.call === "broadcast" && job.state === "running" && !job.limits?.waitIsOver) worker.pinAgain();
    else {
      this.#dispatcher.putBack(worker.dropJob());
      if (job.state === "queued" && !workers.hasIdle) workers.addWorker();
    }
    worker.markUnresponsive();
  }

  #startTimedOut(worker: Worker): void {
    const how = `it was not ready within the startTimeout of ${this.#parts.settings.startTimeout} ms`;
    if (worker.state === "starting") return this.startFailed(worker, "stalled", how);
    if (!worker.condemnLoading()) return;
    const job = worker.job!, message = `Task ${job.label} failed to load ${job.definition.url}: ${how}`;
    // A thread loads its part of Effect only when a handler has returned an Effect, and so has run.
    const error = worker.hasBegun ? new ThreadCrashed({ message }) : new StartFailed({ message });
    this.#parts.workers.retire(worker, "stalled");
    this.#fail([job], error);
  }

  #gracePassed(worker: Worker, grace: "interruptGrace" | "cleanupGrace"): void {
    const { ctl, backlog, settings, workers, telemetry } = this.#parts;
    const why = worker.checkGrace(grace, ctl.state !== "RUNNING" ? "shutdown" : backlog.isEmpty ? "none" : "task");
    if (why === undefined) return;
    workers.retire(worker, why);
    if (why !== "condemned") return;
    const what = worker.job ? `task ${worker.job.label} was still running` : "what a task left behind still blocked it";
    const reason = `${what} after its ${grace} of ${settings[grace]} ms`;
    telemetry.log(Effect.logWarning(`Stopping thread ${worker.label}: ${reason}`));
  }

  /** True if a thread is on its way that may yet work. */
  #isOneSpawned(): boolean {
    return this.#parts.workers.all.some((worker) => worker.state === "starting" && worker.isSpawned);
  }

  /** Gives a worker's pinned jobs to the pool. Those that only this worker could run fail. */
  #unpinAll(worker: Worker, error: StartFailed): void {
    this.#fail(worker.pinned.filter((job) => job.submission.call === "broadcast"), error);
    for (const job of [...worker.pinned]) {
      worker.unpin(job);
      this.#dispatcher.putBack(job);
    }
  }

  #fail(jobs: ReadonlyArray<Job>, error: unknown): void {
    const exit = Exit.fail(error);
    this.#outcomes.abortAll(jobs, () => exit, "failed");
  }
}
