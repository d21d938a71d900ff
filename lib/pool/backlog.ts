import { Window } from "../channel/window.ts";
import type { Memory } from "../codec/memory.ts";
import { SLAB_BYTES } from "../codec/writer.ts";
import { Fifo } from "../queue/fifo.ts";
import type { QueueCursor, QueuedTask, WorkQueue } from "../queue/work_queue.ts";
import type { Job } from "./job.ts";

/** Jobs that fill less of a slab than this are taken out of it, */
const SPARSE_BYTES = SLAB_BYTES / 8;
/** unless no more than this many wait. */
const FEW_JOBS = 16;

/**
 * The jobs that wait: in the queue, ahead of it, or for room in it. A job that is mirrored in the window is still
 * in the queue, and counts toward its capacity, until the host takes it back or reads the report of its claim.
 */
export class Backlog {
  readonly #queue: WorkQueue;
  readonly #cursor: QueueCursor<QueuedTask> | undefined;
  readonly #window: Window<Job> | undefined;
  /** Accepted jobs that lost their thread before they began. They come first, and need no room. */
  readonly #returned = new Fifo<Job>(Infinity);
  readonly #waiters = new Fifo<Job>(Infinity);
  /** Jobs that wait for the verdict of a custom rejection policy, each with the way to stop that. */
  readonly #deciding = new Map<Job, () => void>();
  /** Accepted jobs that their submitter has taken back for now. */
  readonly #held = new Set<Job>();
  /** The slab that the latest jobs came from, the bytes that they fill of it, and those of the one before. */
  #slab: Memory | undefined;
  #slabBytes = 0;
  #lastSlabBytes = SLAB_BYTES;

  constructor(queue: WorkQueue, allowWindow: boolean) {
    this.#queue = queue;
    this.#cursor = queue.cursor;
    if (allowWindow && this.#cursor !== undefined && queue.capacity > 0) this.#window = new Window();
  }

  /** Accepted jobs. Those that wait for room are not among them. */
  get size(): number {
    return this.#queue.size + this.#returned.size;
  }

  get capacity(): number {
    return this.#queue.capacity;
  }

  /** Below zero if the queue was made smaller. */
  get room(): number {
    return this.#queue.capacity - this.#queue.size;
  }

  get hasReturned(): boolean {
    return this.#returned.size > 0;
  }

  /** The job that has waited longest for room. */
  get firstWaiter(): Job | undefined {
    return this.#waiters.peek();
  }

  get isEmpty(): boolean {
    return this.size + this.#waiters.size === 0;
  }

  get ignoresPriority(): boolean {
    return this.#cursor !== undefined;
  }

  get readsTasks(): boolean {
    return this.#queue.ignoresTasks !== true;
  }

  get window(): Pick<Window<Job>, "buffer" | "head" | "size"> | undefined {
    return this.#window;
  }

  /** The accepted jobs, in the order they will start. */
  jobs(): Array<Job> {
    return [...this.#returned, ...this.#queue as Iterable<Job>];
  }

  waiters(): Array<Job> {
    return [...this.#waiters];
  }

  resize(capacity: number): void {
    this.#queue.capacity = capacity;
  }

  /** False if the queue has no room. */
  offer(job: Job): boolean {
    if (!this.#queue.offer(job)) return false;
    job.moveTo("queued");
    return true;
  }

  /** Puts an accepted job ahead of the queue. */
  putBack(job: Job): void {
    this.#returned.offer(job);
    job.moveTo("queued");
  }

  waitForRoom(job: Job): void {
    this.#waiters.offer(job);
    job.moveTo("waiting");
  }

  awaitVerdict(job: Job, stop: () => void): void {
    this.#deciding.set(job, stop);
    job.moveTo("deciding");
  }

  /** Forgets a job whose policy has ended. */
  endVerdict(job: Job): void {
    this.#deciding.delete(job);
    job.moveTo("new");
  }

  /** Forgets the first waiter, which has been given a place. */
  admitFirstWaiter(): void {
    this.#waiters.poll();
  }

  /** Removes the first job that no thread has claimed. */
  poll(): Job | undefined {
    if (this.#returned.size > 0) return this.#returned.poll();
    return this.#queue.size > 0 ? this.#pollQueue() : undefined;
  }

  /** Removes the job that `discardOldest` drops for the newcomer, if there is one. */
  evict(newcomer: Job): Job | undefined {
    // The freed place would belong to a waiter, or to nobody in a queue that was made smaller.
    if (this.#waiters.size > 0 || this.#queue.size === 0 || this.room < 0) return undefined;
    if (this.#queue.victim === undefined) return this.#pollQueue();
    const victim = this.#queue.victim(newcomer);
    return victim !== undefined && this.#queue.remove(victim) ? victim as Job : undefined;
  }

  /** Removes a job from wherever it waits. False if a thread has claimed it. */
  takeBack(job: Job): boolean {
    if (job.sequence !== undefined && !this.#window!.takeBack(job.sequence)) return false;
    if (job.state === "deciding") this.#deciding.get(job)!();
    else if (job.state === "new") this.unhold(job);
    else if (!this.#waiters.remove(job) && !this.#returned.remove(job)) this.#queue.remove(job);
    return true;
  }

  /** Takes a job back for its submitter to submit again. False if it is not here, or a thread has claimed it. */
  holdBack(job: Job): boolean {
    const { state } = job;
    if ((state !== "queued" && state !== "waiting") || !this.takeBack(job)) return false;
    if (state === "queued") this.#held.add(job);
    job.moveTo("new");
    job.limit(undefined);
    return true;
  }

  /** Forgets that a job was held back, if it was. */
  unhold(job: Job): void {
    if (this.#held.size > 0) this.#held.delete(job);
  }

  /** The accepted jobs that are held back, which are so no longer. */
  takeHeld(): Array<Job> {
    const jobs = [...this.#held];
    this.#held.clear();
    return jobs;
  }

  /** Frees the place of a claimed job before its claim is reported. */
  forget(job: Job): void {
    this.#queue.remove(job);
  }

  /** Removes the job whose claim a thread has reported. */
  claimed(sequence: number): Job {
    const job = this.#window!.release(sequence);
    this.#queue.remove(job);
    return job;
  }

  /** Removes the job that a dead thread claimed and never reported, if there is one. */
  claimedBy(threadId: number): Job | undefined {
    const job = this.#window?.recover(threadId);
    if (job !== undefined) this.#queue.remove(job);
    return job;
  }

  /** Extends the window until it is full, or reaches a job that needs the port. */
  mirror(): void {
    const window = this.#window, cursor = this.#cursor!;
    if (window === undefined) return;
    for (let job; (job = cursor.upcoming()) !== undefined && window.add(job as Job);) cursor.advance();
    window.publish();
  }

  #pollQueue(): Job | undefined {
    if (this.#window === undefined) return this.#queue.poll() as Job | undefined;
    const job = this.#window.takeFirst() ?? this.#cursor!.upcoming() as Job | undefined;
    if (job !== undefined) this.#queue.remove(job);
    return job;
  }

  /** For a job that has come to wait. A slab is worth keeping only for jobs that fill it, and leave in order. */
  saveMemory(job: Job): void {
    const { memory, length } = job.payload;
    if (length > SPARSE_BYTES) return;
    if (memory !== this.#slab) {
      this.#lastSlabBytes = this.#slab === undefined ? SLAB_BYTES : this.#slabBytes;
      this.#slab = memory;
      this.#slabBytes = 0;
    }
    this.#slabBytes += length + 8;
    const isWasteful = this.#cursor === undefined || this.#lastSlabBytes < SPARSE_BYTES;
    if (isWasteful && this.#queue.size + this.#waiters.size > FEW_JOBS) job.compact();
  }
}
