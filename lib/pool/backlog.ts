import { isInline } from "../channel/protocol.ts";
import { Window } from "../channel/window.ts";
import { Fifo } from "../queue/fifo.ts";
import { PriorityQueue } from "../queue/priority.ts";
import type { WorkQueue } from "../queue/work_queue.ts";
import type { Job } from "./job.ts";

/**
 * A pool's queue, with its window if it has one. A mirrored job is still in the queue, and counts
 * toward its capacity, until the host takes it back or reads the report of its claim.
 */
export class Backlog {
  readonly queue: WorkQueue;
  /** True for a queue that a user wrote. */
  readonly isCustom: boolean;
  readonly window: Window<Job> | undefined;
  readonly #fifo: Fifo<Job> | undefined;

  constructor(queue: WorkQueue, allowWindow: boolean) {
    this.queue = queue;
    this.isCustom = !(queue instanceof Fifo || queue instanceof PriorityQueue);
    if (allowWindow && queue instanceof Fifo && queue.capacity > 0) {
      this.#fifo = queue;
      this.window = new Window();
    }
  }

  get size(): number {
    return this.queue.size;
  }

  jobs(): Array<Job> {
    return [...this.queue] as Array<Job>;
  }

  /** Removes the first job that no thread has claimed. */
  poll(): Job | undefined {
    if (this.#fifo === undefined) return this.queue.poll() as Job | undefined;
    const job = this.window!.takeFirst() ?? this.#fifo.upcoming();
    if (job !== undefined) this.#fifo.remove(job);
    return job;
  }

  /** Removes the job that `discardOldest` drops for the newcomer, if there is one. */
  evict(newcomer: Job): Job | undefined {
    if (this.queue.victim === undefined) return this.poll();
    const victim = this.queue.victim(newcomer);
    return victim !== undefined && this.queue.remove(victim) ? victim as Job : undefined;
  }

  /** Removes a job, unless a thread has claimed it. */
  takeBack(job: Job): boolean {
    if (job.sequence !== undefined && !this.window!.takeBack(job.sequence)) return false;
    this.queue.remove(job);
    return true;
  }

  /** Removes the job whose claim a thread has reported. */
  claimed(sequence: number): Job {
    const job = this.window!.release(sequence);
    this.#fifo!.remove(job);
    return job;
  }

  /** Extends the window until it is full, or reaches a job that needs the port. */
  mirror(): void {
    const fifo = this.#fifo;
    if (fifo === undefined) return;
    for (let job = fifo.upcoming(); job !== undefined; job = fifo.upcoming()) {
      if (!isInline(job.payload) || !this.window!.publish(job)) return;
      fifo.advance();
    }
  }
}
