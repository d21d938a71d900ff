import type * as Exit from "effect/Exit";

/** One input's task, as a `map` sees it. */
export interface Carried {
  /** Set by the time that its recipient is told. */
  readonly exit: Exit.Exit<unknown, unknown> | undefined;
}

/** Hears what becomes of one task. */
export interface Recipient {
  settled(): void;
  /** Its result has come, and has this many encoded bytes. */
  weighed(bytes: number): void;
  /** It has settled, and is certainly not running. */
  freed?(): void;
}

/** What runs the tasks of a `map`: a pool, or a queue that leads to other machines. */
export interface Carrier<In, T extends Carried> {
  /** How long results may be gathered before the consumer is woken. With 0, real time plays no part at all. */
  readonly gatherMillis: number;
  /** How many tasks could run at once. */
  parallelism(): number;
  /** Reads an input, and makes its task. It may throw. */
  prepare(input: In, recipient: Recipient): T;
  /** The encoded bytes of a task's input. */
  weigh(task: T): number;
  submit(tasks: ReadonlyArray<T>): void;
  /** Cancels those that have not settled, submitted or not. */
  withdraw(tasks: ReadonlyArray<T>): void;
}
