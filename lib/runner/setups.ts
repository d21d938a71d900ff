import { Kind, type LogEntry } from "../channel/protocol.ts";
import type { TaskSet } from "../definition.ts";
import { encodeNews, sendable } from "./outcome.ts";
import type { Run } from "./run.ts";

/** One task set's setup. It keeps what it opens in its module, so runners that share that, as inline threads do, share it. */
class Setup {
  static readonly #all = new WeakMap<TaskSet, Setup>();
  #users = 0;
  /** Gives the way to release what it has opened. */
  #opening: Promise<() => unknown> | undefined;
  #releasing: Promise<unknown> = Promise.resolve();

  static of(set: TaskSet): Setup {
    return Setup.#all.get(set) ?? Setup.#all.set(set, new Setup()).get(set)!;
  }

  /** After a failure, the next call tries again. */
  async take(open: () => Promise<() => unknown>): Promise<void> {
    if (this.#users++ === 0) this.#opening = this.#releasing.then(open);
    try {
      await this.#opening;
    } catch (error) {
      this.#users--;
      throw error;
    }
  }

  /** Follows each `take` that has succeeded. */
  async giveUp(run: Run): Promise<void> {
    if (--this.#users > 0) return;
    await (this.#releasing = this.#opening!.then((release) => release()).catch((error) =>
      logFailure(run, "release what a thread's setup had opened", error)
    ));
  }
}

/** The task sets whose `setup` one runner depends on. */
export class Setups {
  /** Each with the run that first needed it, by way of which a failure is logged. */
  readonly #used = new Map<TaskSet, Run>();
  #isClosed = false;

  isOpen(set: TaskSet): boolean {
    return set.setup === undefined || this.#used.has(set);
  }

  async open(set: TaskSet, threadData: unknown, run: Run): Promise<void> {
    await Setup.of(set).take(() => start(set, threadData));
    if (this.#isClosed || this.#used.has(set)) await Setup.of(set).giveUp(run);
    else this.#used.set(set, run);
  }

  /** Releases the latest first. */
  async close(): Promise<void> {
    this.#isClosed = true;
    for (const [set, run] of [...this.#used].reverse()) if (this.#used.delete(set)) await Setup.of(set).giveUp(run);
  }
}

async function start({ setup }: TaskSet, threadData: unknown): Promise<() => unknown> {
  const given = await setup!(threadData), opened = Object(given);
  if (given === undefined) return () => {};
  const release = typeof given === "function" ? given : opened[Symbol.asyncDispose] ?? opened[Symbol.dispose];
  if (typeof release === "function") return () => release.call(given);
  throw new TypeError("'setup' must give nothing, a function that releases what it has opened, or a disposable");
}

/** Logs a failure that belongs to no task, by way of a run that has ended. */
export function logFailure(run: Run, action: string, error: unknown): void {
  const message = [`Failed to ${action}`];
  const entry: LogEntry = { level: "Error", message, reasons: [["Die", sendable(error)]], annotations: {} };
  run.send(Kind.ThreadLog, encodeNews(entry));
}
