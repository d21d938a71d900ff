import * as Context from "effect/Context";
import type * as Duration from "effect/Duration";
import * as Layer from "effect/Layer";
import type { InvalidConfig } from "../errors.ts";
import type { Task } from "../task.ts";
import { optionNames, validated, Validator } from "../validate.ts";
import { Fifo, type QueueCursor } from "./fifo.ts";
import { PriorityQueue, type Ranked } from "./priority.ts";

/** A task in a queue. The pool passes the same object to `offer` and `remove`, and expects it from `poll`. */
export interface QueuedTask {
  /** The task, with its input. */
  readonly task: Task;
  /** The submitter's `priority` option. If the queue has `aging`, the time of submission is added, in those steps. */
  readonly priority: number;
  /** Rises with each submission to the pool. */
  readonly order: number;
}

/**
 * Waiting tasks, in the order they will start: a passive, synchronous collection on the host.
 * Users can implement it; its methods must not throw. Giving one queue to a second pool is `InvalidConfig`.
 */
export interface WorkQueue extends Iterable<QueuedTask> {
  /** How many tasks it holds. */
  readonly size: number;
  /** How many it can hold, or `Infinity`. `reconfigure` assigns to it, unless it is 0 or `Infinity`. */
  capacity: number;
  /** Adds a task, or returns false if there is no room. */
  offer(entry: QueuedTask): boolean;
  /** The task that starts next. */
  peek(): QueuedTask | undefined;
  /** Removes and returns the task that starts next. It must return one unless `size` is 0. */
  poll(): QueuedTask | undefined;
  /** Removes a task from any place. False if it was not there. */
  remove(entry: QueuedTask): boolean;
  /** The task that `discardOldest` should drop for `newcomer`, or undefined to drop the newcomer. Default: `peek`. */
  victim?(newcomer: QueuedTask): QueuedTask | undefined;
  /** For a queue that ranks its tasks: the milliseconds of waiting that make up for one step of `priority`. */
  readonly aging?: number;
  /** Set by a queue that never reads an entry's `task`, so that the pool need not keep the submitter's object. */
  readonly ignoresTasks?: boolean;
  /**
   * Lets the pool mirror the queue's head into shared memory. It then calls `remove` in place of `poll`. Unless the
   * cursor can `retreat`, the queue must be strictly first in, first out, and the pool warns of a `priority`.
   */
  readonly windowCursor?: QueueCursor<QueuedTask>;
}

export type { QueueCursor };

/** The options of `WorkQueue.priority`. */
export interface PriorityOptions {
  /** Default: no limit. */
  readonly capacity?: number;
  /** A task gains one step of `priority` for each such time that it waits, so that none starves. Default: never. */
  readonly aging?: Duration.Input;
}

/** The ready-made queues. */
export interface WorkQueues {
  /** First in, first out, with no limit. */
  unbounded(): Layer.Layer<WorkQueue>;
  /** First in, first out, holding at most `capacity` tasks. */
  bounded(capacity: number): Layer.Layer<WorkQueue, InvalidConfig>;
  /** Stores nothing: accepts a task only when a thread is idle. */
  synchronous(): Layer.Layer<WorkQueue>;
  /** Lower `priority` first, first in first out among equals. */
  priority(options?: PriorityOptions): Layer.Layer<WorkQueue, InvalidConfig>;
}

const service = Context.Service<WorkQueue>("@spindle/executor/WorkQueue");
const check = new Validator("create queue");
const PRIORITY_OPTIONS = optionNames<PriorityOptions>({ capacity: true, aging: true });

function priorityQueue(options: PriorityOptions | undefined): WorkQueue {
  check.options(options, PRIORITY_OPTIONS);
  const aging = check.millis("aging", options?.aging ?? Infinity);
  if (aging < 1) check.refuse("aging", "be at least 1 ms", options!.aging);
  return new PriorityQueue<QueuedTask & Ranked>(check.limit("capacity", options?.capacity ?? Infinity, 1), aging);
}

/**
 * The service that holds a pool's waiting tasks.
 *
 * @example
 * ```ts
 * import { Layer } from "effect";
 * import { ThreadPool, WorkQueue } from "@spindle/executor";
 *
 * const pool = ThreadPool.layer({ coreSize: 2, maxSize: 4 }).pipe(Layer.provide(WorkQueue.bounded(100)));
 * ```
 */
export const WorkQueue: Context.Service<WorkQueue, WorkQueue> & WorkQueues = Object.assign(
  service,
  {
    unbounded: () => Layer.sync(service, () => new Fifo<QueuedTask & Ranked>(Infinity)),
    bounded: (capacity) =>
      Layer.effect(service, validated(() => new Fifo<QueuedTask & Ranked>(check.integer("capacity", capacity, 1)))),
    synchronous: () => Layer.sync(service, () => new Fifo<QueuedTask & Ranked>(0)),
    priority: (options) => Layer.effect(service, validated(() => priorityQueue(options))),
  } satisfies WorkQueues,
);
