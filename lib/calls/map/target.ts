import type { PlainExit } from "../../lifecycle/future.ts";
import type { Owner } from "../../pool/job.ts";

/** One input's task, as a `map` sees it. */
export interface MapTask {
  /** Set by the time that its owner is told. */
  readonly plainExit: PlainExit | undefined;
  /** True for one that has settled and has not stopped. */
  readonly mayBeRunning: boolean;
}

/** What runs the tasks of a `map`: a pool, or a queue that leads to other machines. */
export interface MapTarget<In, T extends MapTask> {
  /** How long results may be gathered before the consumer is woken. With 0, real time plays no part at all. */
  readonly gatherMillis: number;
  /** How many tasks could run at once. */
  parallelism(): number;
  /** Reads an input, and makes its task. It may throw. */
  prepare(input: In, owner: Owner & { settled(): void }): T;
  /** The encoded bytes of a task's input. */
  weigh(task: T): number;
  submit(tasks: ReadonlyArray<T>): void;
  /** Takes back those that have not started, to be submitted again, and returns them. */
  holdBack(tasks: ReadonlyArray<T>): ReadonlyArray<T>;
  /** Cancels those that have not settled, submitted or not. */
  cancel(tasks: ReadonlyArray<T>): void;
  /** Is told, at the end, of the tasks whose exits the consumer has not been given. */
  markUnseen?(tasks: ReadonlyArray<T>): void;
}
