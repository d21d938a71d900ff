import type { Memory } from "../codec/memory.ts";
import { SLAB_BYTES } from "../codec/writer.ts";
import { moreUrgent } from "../queue/priority.ts";
import type { WorkQueue } from "../queue/work_queue.ts";
import { Holder } from "./holder.ts";
import { type Job, NOBODY } from "./job.ts";
import { Lanes } from "./affinity/lanes.ts";
import { Line } from "./line.ts";
import type { Worker } from "./worker.ts";

/** Jobs that fill less of a slab than this are taken out of it, */
const SPARSE_BYTES = SLAB_BYTES / 8;
/** unless no more than this many wait. */
const FEW_JOBS = 16;

/** All the jobs that wait: in the line that every thread serves, and in the lanes, which share its capacity. */
export class Backlog {
  readonly common: Line;
  readonly lanes: Lanes;
  readonly #mirrorsWaiters: boolean;
  /** Accepted jobs that their submitter has taken back for now. */
  readonly #held = new Set<Job>();
  readonly #heldHolder = new Holder<Job>("new", (job) => this.unhold(job));
  /** The slab that the latest jobs came from, and the bytes that they fill of it. Then the same for the one before. */
  #slab: Memory | undefined;
  #slabBytes = 0;
  #lastSlab: Memory | undefined;
  #lastSlabBytes = SLAB_BYTES;

  /** `sendsAhead` is for threads that may give back what was claimed for them, which must then have room. */
  constructor(queue: WorkQueue, allowWindow: boolean, sendsAhead: boolean) {
    this.#mirrorsWaiters = !sendsAhead;
    this.common = new Line(allowWindow, queue, "queued", sendsAhead);
    this.lanes = new Lanes(this.common.window !== undefined && this.common.isFifo);
  }

  /** Accepted jobs. Those that wait for room are not among them. */
  get size(): number {
    return this.lanes.all.length === 0 ? this.common.size : this.common.size + this.#inLanes;
  }

  get capacity(): number {
    return this.common.capacity;
  }

  /** Below zero if the queue was made smaller, or holds jobs for slots that are free. */
  get room(): number {
    return this.lanes.all.length === 0 ? this.common.room : this.common.room - this.#inLanes;
  }

  get isEmpty(): boolean {
    return this.common.isEmpty && (this.lanes.all.length === 0 || this.lanes.all.every(({ line }) => line.isEmpty));
  }

  /** The line in which a job waits, or would. */
  lineOf({ submission: { bucket } }: Job): Line {
    if (bucket === undefined) return this.common;
    return (this.lanes.ofBucket(bucket) ?? this.lanes.bind(bucket, undefined)).line;
  }

  /** The accepted jobs, in the order they would start on one thread. */
  jobs(): Array<Job> {
    const inLanes = this.lanes.all.flatMap(({ line }) => line.jobs()).sort(byOrder), jobs: Array<Job> = [];
    let next = 0;
    for (const job of this.common.jobs()) {
      while (next < inLanes.length && this.#comesBefore(inLanes[next], job)) jobs.push(inLanes[next++]);
      jobs.push(job);
    }
    return jobs.concat(inLanes.slice(next));
  }

  waiters(): Array<Job> {
    return this.#lines().flatMap((line) => line.waiters());
  }

  /** The first waiter of each line, the one that has waited longest first. */
  firstWaiters(): Array<Job> {
    return this.#lines().flatMap((line) => line.firstWaiter ?? []).sort(byOrder);
  }

  /** For a job with no `affinity`. False if the queue has no room. */
  offer(job: Job): boolean {
    return (this.lanes.all.length === 0 || this.room > 0) && this.common.offer(job);
  }

  /** Removes the job that a worker is to run next. */
  pollFor(worker: Worker): Job | undefined {
    const { common } = this, own = this.lanes.ofWorker(worker)?.line;
    const head = worker.slots.jobCount === 0 ? own?.head : own?.headBeside(() => worker.slots.jobs());
    if (head === undefined) return common.poll();
    const isFirst = common.head === undefined || this.#comesBefore(head, common.head);
    return isFirst ? own!.take(head) ?? common.poll() : common.poll() ?? own!.take(head);
  }

  /** The jobs that wait for a worker's running job, as they have the same resident. */
  behind(worker: Worker, job: Job): Array<Job> {
    return this.lanes.ofWorker(worker)?.line.behind(job) ?? [];
  }

  /** Removes the job that `discardOldest` drops for the newcomer, if there is one. */
  evict(newcomer: Job): Job | undefined {
    // The freed place would belong to a waiter, or to nobody in a queue that was made smaller.
    if (this.#lines().some((line) => line.waiterCount > 0)) return undefined;
    const { common } = this, lines = this.#lines().filter((line) => line.size > 0);
    const oldest = common.isFifo || common.size === 0 ? lines.sort((a, b) => byOrder(a.head!, b.head!))[0] : common;
    return oldest?.evict(newcomer);
  }

  /** Takes back those of the jobs that no thread has claimed. It goes from the last, so that no claim can skip one. */
  takeBackAll(jobs: ReadonlyArray<Job>): Array<Job> {
    return jobs.toReversed().filter((job) => job.holder!.takeBack(job)).reverse();
  }

  /** Takes jobs back for their submitter to submit again, and returns those that were here and not claimed. */
  holdBack(jobs: ReadonlyArray<Job>): Array<Job> {
    const held = this.takeBackAll(jobs.filter(({ state }) => state === "queued" || state === "waiting"));
    for (const job of held) {
      if (job.isQueued) this.#held.add(job);
      job.moveTo(job.isQueued ? this.#heldHolder : NOBODY);
      job.limit(undefined);
    }
    return held;
  }

  /** Forgets that a job was held back, if it was. */
  unhold(job: Job): void {
    if (this.#held.size > 0) this.#held.delete(job);
  }

  /** The accepted jobs that are held back, in order, which are so no longer. */
  takeHeld(): Array<Job> {
    const jobs = [...this.#held].sort(byOrder);
    this.#held.clear();
    return jobs;
  }

  /** Removes a job that a worker's thread, which has gone, claimed and never reported. */
  claimedBy(worker: Worker): Job | undefined {
    return this.common.claimedBy(worker.id) ?? this.lanes.ofWorker(worker)?.line.claimedBy(worker.id);
  }

  /** Fills the windows. A thread looks in its lane's first, so that holds nothing younger than the pool's head. */
  mirror(): void {
    this.common.mirror(Infinity, this.#mirrorsWaiters && this.lanes.all.length === 0);
    for (const { line } of this.lanes.all) line.mirror(this.common.head?.order);
  }

  /** For a job that has come to wait. A slab is worth keeping only for jobs that fill it, and leave in order. */
  saveMemory(job: Job): void {
    const { memory, length } = job.payload;
    // A job that its owner has kept back comes from an older slab, which says nothing of how full the slabs are.
    if (length > SPARSE_BYTES || memory === this.#lastSlab) return;
    if (memory !== this.#slab) {
      this.#lastSlabBytes = this.#slab === undefined ? SLAB_BYTES : this.#slabBytes;
      this.#lastSlab = this.#slab;
      this.#slab = memory;
      this.#slabBytes = 0;
    }
    this.#slabBytes += length + 8;
    const line = this.lineOf(job), isWasteful = !line.isFifo || this.#lastSlabBytes < SPARSE_BYTES;
    if (isWasteful && line.size + line.waiterCount > FEW_JOBS) job.compact();
  }

  get #inLanes(): number {
    let count = 0;
    for (const { line } of this.lanes.all) count += line.size;
    return count;
  }

  #lines(): Array<Line> {
    return [this.common, ...this.lanes.all.map(({ line }) => line)];
  }

  #comesBefore(a: Job, b: Job): boolean {
    return this.common.isFifo ? a.order < b.order : moreUrgent(a, b);
  }
}

function byOrder(a: Job, b: Job): number {
  return a.order - b.order;
}
