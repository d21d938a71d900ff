import { Claim } from "../../channel/protocol.ts";
import type { Dispatcher } from "../dispatcher.ts";
import type { Job } from "../job.ts";
import type { Parts } from "../parts.ts";
import type { Adoption } from "./adoption.ts";
import { rootOf } from "./subtasks.ts";
import type { Worker } from "../worker.ts";

/** Takes subtasks from the threads that have some to spare, for those that have none. Call it only within a decision. */
export class Stealing {
  readonly #parts: Parts;
  readonly #dispatcher: Dispatcher;
  readonly #adoption: Adoption;

  constructor(parts: Parts, dispatcher: Dispatcher, adoption: Adoption) {
    this.#adoption = adoption;
    this.#parts = parts;
    this.#dispatcher = dispatcher;
  }

  /** Finds a subtask for each thread that could run one, and watches for more on behalf of those that are left. */
  balance(): void {
    if (this.#parts.subtasks.hasSources || !this.#parts.batches.isEmpty) this.#balance();
  }

  #balance(): void {
    const { workers, subtasks } = this.#parts;
    for (const source of subtasks.sources()) if (source.isLeaving) subtasks.removeSource(source);
    let thieves = this.#handOut();
    if (this.#closeBatches()) thieves = this.#handOut();
    this.#stockBatches();

    const isBelowCore = workers.mayGrow("subtask");
    if (isBelowCore) this.#startThreads();
    for (const source of subtasks.sources()) {
      if (isBelowCore || workers.hasIdle || thieves.some((thief) => thief !== source)) this.#watch(source);
    }
  }

  /** Gives a subtask to each thread that wants one. Returns those that are not idle and have got none. */
  #handOut(): Array<Worker> {
    const { workers, subtasks } = this.#parts, sharing = workers.sharing().filter((it) => this.#wantsSubtask(it));
    for (const worker of sharing) this.#run(worker, subtasks.takeOwn(worker));
    for (let job; workers.hasIdle && (job = this.#steal(undefined, () => true));) this.#run(workers.takeIdle()!, job);
    return sharing.filter((worker) =>
      worker.isParked && !worker.slots.hasStuck && !workers.isOnItsWayOut(worker) &&
      !this.#run(worker, this.#steal(worker, this.#filterFor(worker)))
    );
  }

  /** Ends the batches of the thieves that have moved on. True if that has left subtasks over. */
  #closeBatches(): boolean {
    const { batches, subtasks } = this.#parts;
    const left = batches.all().flatMap(([thief, { root, size }]) => {
      const isAtIt = thief.slots.jobs().some((job) => job.isSubtask && rootOf(job).order === root);
      const willGoOn = isAtIt && !thief.isLeaving && !thief.slots.hasStuck && !thief.forking.isHungry;
      return willGoOn && size > 0 ? [] : batches.close(thief);
    });
    for (const job of left) subtasks.offer(job);
    return left.length > 0;
  }

  /** Steals ahead for the thieves whose subtasks are short: up to half of what there is. */
  #stockBatches(): void {
    const { batches, subtasks } = this.#parts;
    for (const [thief, batch] of batches.all()) {
      const { line, size, root } = batch, isOfRoot = (job: Job): boolean => rootOf(job).order === root;
      thief.connect(Claim.Stolen, line.window);
      if (line.size > size / 2) continue;
      const spare = subtasks.sources().reduce((sum, source) => sum + (source === thief ? 0 : this.#spareIn(source)), 0);
      let wanted = Math.min(size, (spare + line.size) >> 1) - line.size;
      // A thread that has said that it is hungry would not say so again when it found its own subtasks gone.
      const spares = (source: Worker): boolean => source === thief || source.forking.isHungry;
      for (let job; wanted-- > 0 && (job = this.#stealFromThreads(spares, isOfRoot));) line.offer(job);
      line.mirror();
      this.#dispatcher.watch(thief);
    }
  }

  /** One that has room and only awaits takes a first subtask. After that, it says when it wants more. */
  #wantsSubtask(worker: Worker): boolean {
    const { slots } = worker;
    return worker.forking.isHungry ||
      (slots.jobCount < slots.limit && this.#spareIn(worker) === 0 && !slots.jobs().some((job) => job.isSubtask));
  }

  /** A full thread helps only with the tasks that it has a part in, so that no other's fate is tied to theirs. */
  #filterFor({ slots }: Worker): (job: Job) => boolean {
    if (slots.jobCount < slots.limit) return () => true;
    const roots = new Set(slots.jobs().map(rootOf));
    return (job) => roots.has(rootOf(job));
  }

  #run(worker: Worker, job: Job | undefined): boolean {
    if (job !== undefined) this.#dispatcher.runTask(worker, job);
    return job !== undefined;
  }

  #steal(thief: Worker | undefined, accepts: (job: Job) => boolean): Job | undefined {
    let job = this.#stealFromThreads((source) => source === thief, accepts);
    for (const [, { line }] of this.#parts.batches.all()) {
      job ??= line.head && accepts(line.head) ? line.poll() : undefined;
    }
    return job;
  }

  #stealFromThreads(spares: (source: Worker) => boolean, accepts: (job: Job) => boolean): Job | undefined {
    const { subtasks } = this.#parts;
    for (const source of subtasks.sources()) {
      if (spares(source)) continue;
      const waiting = subtasks.takeOldest(source, accepts);
      if (waiting !== undefined) return waiting;
      const stolen = source.subtasks!.steal((slot) => {
        const parent = source.slots.all[slot]?.job;
        return parent !== undefined && !parent.isInterrupted && accepts(parent);
      });
      if (stolen !== undefined) return this.#adoption.adopt(source, stolen);
    }
    return undefined;
  }

  #startThreads(): void {
    const { workers, subtasks } = this.#parts;
    let wanted = -workers.all.filter((worker) => worker.state === "starting").length;
    for (const source of subtasks.sources()) wanted += this.#spareIn(source);
    while (wanted-- > 0 && workers.addWorker("subtask"));
  }

  /** A thread that takes each subtask back at once would wake the host for nothing each time, so that looks twice. */
  #watch(source: Worker): void {
    if (source.forking.looksAgainSoon) return;
    const isDry = !source.forking.takeHasJustForked() && this.#spareIn(source) === 0 && source.subtasks!.want();
    if (isDry) this.#parts.subtasks.removeSource(source);
    else source.forking.lookAgainSoon();
  }

  #spareIn(worker: Worker): number {
    return (worker.subtasks?.size ?? 0) + this.#parts.subtasks.countOf(worker);
  }
}
