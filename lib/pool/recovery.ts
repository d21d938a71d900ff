import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { StartFailed, ThreadCrashed } from "../errors.ts";
import { notReady, summary } from "../runner/outcome.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Job } from "./job.ts";
import { type Outcomes, timedOut } from "./outcomes.ts";
import type { Parts } from "./parts.ts";
import type { Grace, Slot, SlotAlarm } from "./slots/slot.ts";
import type { Worker, WorkerAlarm } from "./worker.ts";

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
    if (!worker.hasAlarm) return;
    for (const slot of worker.takeRinging()) {
      for (let alarm; (alarm = slot.takeAlarm());) this.#slotAlarmRang(worker, slot, alarm);
    }
    for (let alarm; (alarm = worker.takeAlarm());) this.#alarmRang(worker, alarm);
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
      if (!backlog.isEmpty && !workers.hasIdle) workers.addWorker("lost");
    } else if (workers.starts.failures >= MOST_FAILED_STARTS && !this.#isOneSpawned()) this.failWaiting(error);
    else if (!workers.all.some((other) => other.state === "starting")) {
      const first = backlog.pollFor(worker);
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
    this.#outcomes.abortAll([...worker.slots.jobs(), ...worker.pinned], () => Exit.failCause(cause), "failed");
  }

  /** Accounts for a thread that has gone, or been given up on, and replaces it if it was lost. */
  processWorkerExit(worker: Worker, exit: ThreadExit): void {
    const { workers, telemetry } = this.#parts, thread = worker.name;
    worker.endStart();
    worker.detach();
    this.#parts.actions.later(() => this.#parts.services.threadEnded(thread));
    this.#takeJobs(worker, (slot) => {
      const job = slot.job!, mayHaveBegun = exit === "abandoned" ? !slot.preventBeginning() : slot.hasBegun;
      const message = `Thread ${worker.label} was stopped while it held task ${job.label}, as ${worker.blame}`;
      return mayHaveBegun || job.payload.isSpent ? new ThreadCrashed({ message }) : undefined;
    });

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
    const { workers, telemetry } = this.#parts, { message, cause } = worker.death!;
    const how = message ?? (cause === undefined ? "it exited" : summary(cause));
    if (worker.state === "starting") return this.startFailed(worker, "dead", how, cause);

    const crashed = `Thread ${worker.label} crashed`, slots = worker.slots.inUse();
    // If only these tasks' modules have run in the thread, another would crash too.
    const isFromLoading = worker.tasksRun === 0 && !slots.some((slot) => slot.hasBegun);
    let isSeen = false;
    this.#takeJobs(worker, ({ job, hasBegun }) => {
      if (!hasBegun && !isFromLoading && !job!.payload.isSpent) return undefined;
      isSeen = true;
      return hasBegun
        ? new ThreadCrashed({ message: `${crashed} while running task ${job!.label}: ${how}`, cause })
        : new StartFailed({ message: `${crashed} while loading task ${job!.label}: ${how}`, cause });
    });
    if (!isSeen) {
      telemetry.log(Effect.logError(`${crashed}: ${how}`, cause === undefined ? Cause.empty : Cause.die(cause)));
    }
    telemetry.emit({ _tag: "ThreadCrashed", thread: worker.name, cause });
    workers.retire(worker, "dead");
    workers.replace(worker);
  }

  /** Empties the slots of a thread that is lost. A job fails with its `errorOf`, or with none goes to the replacement. */
  #takeJobs(worker: Worker, errorOf: (slot: Slot) => unknown): void {
    const { backlog, batches } = this.#parts;
    for (let job; (job = backlog.claimedBy(worker) ?? batches.lineOf(worker)?.claimedBy(worker.id));) {
      this.#dispatcher.putBack(job);
    }
    // The latest first, since each is pinned ahead of the others.
    for (const slot of worker.slots.inUse().sort((a, b) => b.job!.order - a.job!.order)) {
      const job = slot.job!, error = job.isSettled ? undefined : errorOf(slot);
      if (error !== undefined) this.#outcomes.settle(job, Exit.fail(error), "failed");
      if (job.isSettled) this.#dispatcher.vacate(worker, slot);
      else worker.pinAgain(slot);
    }
  }

  #alarmRang(worker: Worker, alarm: WorkerAlarm): void {
    switch (alarm) {
      case "startTimeout":
        return this.startFailed(worker, "stalled", this.#notReady);
      case "keepAlive":
        return this.#parts.workers.checkKeepAlive(worker);
      case "pickUp": {
        const slot = worker.checkPickUp();
        return slot && this.#dispatcher.takeBackRevoked(worker, slot);
      }
    }
  }

  #slotAlarmRang(worker: Worker, slot: Slot, alarm: SlotAlarm): void {
    if (alarm === "startTimeout") this.#loadingTimedOut(worker, slot);
    else if (alarm === "silence") slot.isSilent && this.#condemn(worker, "its process had stopped answering");
    else if (alarm !== "timeout") this.#gracePassed(worker, slot, alarm);
    else if (slot.checkTimeout()) this.#outcomes.abort(slot.job!, timedOut("timeout"), "failed");
  }

  get #notReady(): string {
    return notReady(this.#parts.settings.startTimeout);
  }

  #loadingTimedOut(worker: Worker, slot: Slot): void {
    if (!slot.markLoadingTooLong()) return;
    const job = slot.job!, message = `Task ${job.label} failed to load ${job.definition.url}: ${this.#notReady}`;
    if (worker.slots.condemn(slot, "loading")) {
      this.#parts.workers.retire(worker, "stalled", `task ${job.label} did not finish loading`);
    }
    // A thread loads its part of Effect only when a handler has returned an Effect, and so has run.
    const exit = Exit.fail(slot.hasBegun ? new ThreadCrashed({ message }) : new StartFailed({ message }));
    this.#outcomes.abort(job, () => exit, "failed");
  }

  #gracePassed(worker: Worker, slot: Slot, grace: Grace): void {
    const { ctl, backlog, settings, workers } = this.#parts;
    const isFull = worker.slots.jobCount >= settings.current.concurrency || workers.isOnItsWayOut(worker);
    const isWanted = isFull && (!backlog.isEmpty || worker.isWanted || worker.pinned.length > 0);
    const phase = slot.checkGrace(grace, ctl.state !== "RUNNING" ? "shutdown" : isWanted ? "task" : "none");
    if (phase === undefined) return worker.slots.markUnstuck(slot);
    if (!worker.slots.condemn(slot, phase)) return;
    const what = slot.job ? `task ${slot.job.label} was still running` : "what a task left behind still blocked it";
    const blame = `${what} after its ${grace} of ${settings[grace]} ms`;
    if (phase === "loading") workers.retire(worker, "stalled", blame);
    else this.#condemn(worker, blame);
  }

  #condemn(worker: Worker, blame: string): void {
    this.#parts.workers.retire(worker, "condemned", blame);
    this.#parts.telemetry.log(Effect.logWarning(`Stopping thread ${worker.label}: ${blame}`));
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
