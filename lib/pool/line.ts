import { Window } from "../channel/memory/window.ts";
import { Fifo } from "../queue/fifo.ts";
import type { QueueCursor, QueuedTask, WorkQueue } from "../queue/work_queue.ts";
import { Holder, type Place } from "./holder.ts";
import type { Job } from "./job.ts";

/**
 * Jobs that wait for the same threads: in a queue, ahead of it, or for room in it. A job that is mirrored in the
 * window is still in the queue until the host takes it back or reads the report of its claim.
 *
 * The window of a first-in, first-out queue goes on into the jobs that wait for room. A thread reaches one of those
 * only when all before it have been claimed, and so there is room for it.
 */
export class Line extends Holder<Job> {
  readonly #queue: WorkQueue;
  readonly #cursor: QueueCursor<QueuedTask> | undefined;
  readonly #window: Window<Job> | undefined;
  /** Accepted jobs that come first and need no room: they lost their thread before they began, or have a free slot. */
  readonly #ahead = new Fifo<Job>(Infinity);
  readonly #waiters = new Fifo<Job>(Infinity);
  readonly #waitersHolder = new WaitingRoom(this);

  /** With `sendsAhead`, no thread reads the window itself. */
  constructor(
    allowWindow: boolean,
    queue: WorkQueue = new Fifo<Job>(Infinity),
    place: Place = "queued",
    sendsAhead = false,
  ) {
    super(place);
    this.#queue = queue;
    this.#cursor = queue.windowCursor;
    if (allowWindow && this.#cursor !== undefined && queue.capacity > 0) this.#window = new Window(!sendsAhead);
  }

  /** Accepted jobs. Those that wait for room are not among them. */
  get size(): number {
    return this.#queue.size + this.#ahead.size;
  }

  get capacity(): number {
    return this.#queue.capacity;
  }

  /** Below zero if the queue was made smaller. */
  get room(): number {
    return this.#queue.capacity - this.#queue.size;
  }

  get waiterCount(): number {
    return this.#waiters.size;
  }

  get isEmpty(): boolean {
    return this.size + this.#waiters.size === 0;
  }

  /** True if a job must start before those in the window. */
  get hasAhead(): boolean {
    return this.#ahead.size > 0;
  }

  /** The job that starts next. */
  get head(): Job | undefined {
    return this.#ahead.peek() ?? this.#queue.peek() as Job | undefined;
  }

  /** The job that has waited longest for room. */
  get firstWaiter(): Job | undefined {
    return this.#waiters.peek();
  }

  get isFifo(): boolean {
    return this.#cursor !== undefined && this.#cursor.retreat === undefined;
  }

  get aging(): number {
    return this.#queue.aging ?? Infinity;
  }

  get readsTasks(): boolean {
    return this.#queue.ignoresTasks !== true;
  }

  get window(): Pick<Window<Job>, "accessFor" | "head" | "size"> | undefined {
    return this.#window;
  }

  /** The accepted jobs, in the order they will start. */
  jobs(): Array<Job> {
    return [...this.#ahead, ...this.#queue as Iterable<Job>];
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
    // It was mirrored while it waited for room.
    if (job.sequence !== undefined && this.#cursor!.upcoming() === job) this.#cursor!.advance();
    this.#cursor?.retreat?.(job, this.#unmirror);
    job.moveTo(this);
    return true;
  }

  /** Accepts a job whether or not the queue is full, as when a slot is free for the one at its head. */
  overfill(job: Job): void {
    const { capacity } = this.#queue;
    if (this.offer(job)) return;
    if (this.#cursor !== undefined && capacity > 0) {
      this.#queue.capacity = this.#queue.size + 1;
      const wasTaken = this.offer(job);
      this.#queue.capacity = capacity;
      if (wasTaken) return;
    }
    while (!this.offer(job)) {
      const first = this.#pollQueue() ?? job;
      this.#ahead.offer(first);
      if (first === job) return job.moveTo(this);
    }
  }

  /** Gives an accepted job the place that it had. Unless the queue ranks its jobs, that is ahead of all later ones. */
  putBack(job: Job): void {
    if (this.#cursor?.retreat !== undefined) return this.overfill(job);
    const later = [...this.#ahead].filter((other) => other.order > job.order && this.#ahead.remove(other));
    for (const each of [job, ...later]) this.#ahead.offer(each);
    job.moveTo(this);
  }

  waitForRoom(job: Job): void {
    this.#waiters.offer(job);
    job.moveTo(this.#waitersHolder);
  }

  /** Forgets the first waiter, which has a place. False if that is outside the queue, and a thread has claimed it. */
  admitFirstWaiter(): boolean {
    const job = this.#waiters.poll()!;
    if (job.isQueued || job.sequence === undefined || this.#unmirror(job)) return true;
    this.overfill(job);
    return false;
  }

  /** Removes the first job that no thread has claimed. */
  poll(): Job | undefined {
    if (this.#ahead.size > 0) return this.#ahead.poll();
    return this.#pollQueue();
  }

  /** Removes the job that `discardOldest` drops for the newcomer, if there is one. */
  evict(newcomer: Job): Job | undefined {
    if (this.#queue.victim === undefined || this.#queue.size === 0) return this.#pollQueue();
    const victim = this.#queue.victim(newcomer) as Job | undefined;
    if (victim === undefined || this.takeBack(victim)) return victim;
    return void this.disown(victim); // A thread has just claimed it, so its place is free.
  }

  override takeBack(job: Job): boolean {
    if (job.sequence !== undefined && !this.#window!.takeBack(job.sequence)) return false;
    if (!this.#ahead.remove(job)) this.#remove(job);
    return true;
  }

  /** Frees the place of a claimed job. It is interrupted once its claim has been reported. */
  override disown(job: Job): false {
    this.#remove(job);
    return false;
  }

  /** Claims the next job in the window on behalf of a thread. It stays here until the thread reports the claim. */
  claimFor(threadId: number, accepts: (job: Job) => boolean): Job | undefined {
    return this.#window?.accessFor(threadId) && this.#window.claimFor(threadId, accepts);
  }

  /** Leaves such a job in the window for any thread, unless its place is no longer its own. False if so. */
  unclaim(sequence: number): boolean {
    return this.isFifo && this.#window!.unclaim(sequence, (job) => job.isQueued && !job.limits?.waitIsOver);
  }

  /** Removes the job whose claim a thread has reported. */
  claimed(sequence: number): Job {
    const job = this.#window!.release(sequence);
    this.#remove(job);
    return job;
  }

  /** Removes a job that a thread that has gone claimed and never reported, if there is one. */
  claimedBy(threadId: number): Job | undefined {
    const job = this.#window?.recover(threadId);
    if (job !== undefined) this.#remove(job);
    return job;
  }

  /** Extends the window until it is full, or reaches a job that needs the port or is not older than `order`. */
  mirror(order = Infinity, withWaiters = false): void {
    if (this.#window === undefined) return;
    const isComplete = this.#mirrorFrom(this.#cursor!, order);
    if (isComplete && withWaiters && this.#waiters.size > 0 && this.isFifo) this.#mirrorFrom(this.#waiters, order);
    this.#window.publish();
  }

  /** True if it has come to the end. */
  #mirrorFrom(cursor: QueueCursor<QueuedTask>, order: number): boolean {
    for (let job; cursor.mayAdvance !== false && (job = cursor.upcoming() as Job | undefined) !== undefined;) {
      // A submitter that waits to hear of acceptance must do so before its task runs.
      if (job.order >= order || (cursor === this.#waiters && job.owner.accepted !== undefined)) return false;
      if (!this.#window!.add(job)) return false;
      cursor.advance();
    }
    return true;
  }

  #remove(job: Job): void {
    if (job.holder === this.#waitersHolder) this.#waiters.remove(job);
    else this.#queue.remove(job);
  }

  readonly #unmirror = (job: QueuedTask): boolean => this.#window!.takeBack((job as Job).sequence!);

  #pollQueue(): Job | undefined {
    if (this.#queue.size === 0) return undefined;
    if (this.#window === undefined) return this.#queue.poll() as Job | undefined;
    const job = this.#window.takeFirst() ?? this.#cursor!.upcoming() as Job | undefined;
    if (job !== undefined) this.#remove(job);
    return job;
  }
}

/** The holder of the jobs that wait for room in a line. */
class WaitingRoom extends Holder<Job> {
  readonly #line: Line;

  constructor(line: Line) {
    super("waiting");
    this.#line = line;
  }

  override takeBack(job: Job): boolean {
    return this.#line.takeBack(job);
  }

  override disown(job: Job): false {
    return this.#line.disown(job);
  }
}
