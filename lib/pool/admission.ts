import * as Exit from "effect/Exit";
import { ownInput } from "../lifecycle/input.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Job } from "./job.ts";
import type { Outcomes } from "./outcomes.ts";
import type { Parts } from "./parts.ts";
import type { Worker } from "./worker.ts";

/** Finds room for jobs. Call it only within a decision. */
export class Admission {
  readonly #parts: Parts;
  readonly #outcomes: Outcomes;
  readonly #dispatcher: Dispatcher;

  constructor(parts: Parts, outcomes: Outcomes, dispatcher: Dispatcher) {
    this.#parts = parts;
    this.#outcomes = outcomes;
    this.#dispatcher = dispatcher;
  }

  /** False if there is no room for a newcomer, which never overtakes a job that waits for some. */
  tryAdmit(job: Job): boolean {
    const { backlog, workers } = this.#parts;
    // Only with a queue that is neither empty nor full can an unread report make no difference.
    if (!workers.hasIdle && (backlog.size === 0 || backlog.room <= 0 || backlog.firstWaiter !== undefined)) {
      this.#dispatcher.readAllReports();
      while (this.admitWaiter());
    }
    return backlog.firstWaiter === undefined && this.#admit(job);
  }

  /** The same for a job of a bulk call that comes right after one that was queued, so that only room is in doubt. */
  tryAdmitNext(job: Job): boolean {
    return (!job.payload.isLent && this.#parts.backlog.offer(job)) || this.tryAdmit(job);
  }

  /** Admits the job that has waited longest, if there is room for it. */
  admitWaiter(): boolean {
    const waiter = this.#parts.backlog.firstWaiter;
    return waiter !== undefined && this.#admit(waiter);
  }

  /** Admits a job in place of the one that `discardOldest` drops. False if there is none. */
  admitByEvicting(job: Job): boolean {
    const victim = this.#parts.backlog.evict(job);
    if (victim !== undefined) this.#outcomes.reject(victim, "evicted");
    return victim !== undefined && this.#admit(job);
  }

  /** Moves what the submitter marked with `transfer`. If that fails, so does the job. */
  takeInput(job: Job): boolean {
    const { payload } = job, refusal = payload.isLent ? ownInput(job.definition.name, payload) : undefined;
    if (refusal !== undefined) this.#outcomes.refuse(job, Exit.fail(refusal), "failed");
    return refusal === undefined;
  }

  /** Java's rule: a new thread below core, else the queue, else a new thread up to max. `queued` has taken the job. */
  #findRoom(job: Job): "newThread" | "idleThread" | "queued" | Worker | undefined {
    const { settings, ctl, workers, backlog } = this.#parts, { coreSize, maxSize, growth } = settings.current;
    if (ctl.workers < coreSize) return "newThread";
    // A thread idles only while the queue is empty, so the job would come straight out again.
    if (workers.hasIdle) return "idleThread";
    if (growth === "threadsFirst" && ctl.workers < maxSize) return "newThread";
    if (backlog.offer(job)) return "queued";
    // A thread whose task has settled counts as free, though its hooks may still be running.
    const free = backlog.size === 0 ? workers.all.find(isOnlyInHooks) : undefined;
    return free ?? (ctl.workers < maxSize ? "newThread" : undefined);
  }

  /** Gives a job its place. False if there is no room. */
  #admit(job: Job): boolean {
    const { backlog, workers, actions } = this.#parts, wasWaiting = job.state === "waiting", room = this.#findRoom(job);
    if (room === undefined) return false;
    if (wasWaiting) backlog.admitFirstWaiter();
    if (!this.takeInput(job)) return room !== "queued" || backlog.takeBack(job);
    if (job.owner.accepted !== undefined) actions.later(() => job.owner.accepted!(job));
    if (room === "idleThread") this.#dispatcher.runTask(workers.takeIdle()!, job);
    else if (room === "newThread") {
      const worker = workers.addWorker()!;
      // While starts fail, the next one backs off, and the job is better off with the threads there are.
      if (workers.starts.failures > 0 && workers.areWorking) this.#dispatcher.putBack(job);
      else worker.pin(job);
    } else if (room !== "queued") room.pin(job);
    return true;
  }
}

function isOnlyInHooks({ state, job, pinned }: Worker): boolean {
  return state === "inHooks" && job === undefined && pinned.length === 0;
}
