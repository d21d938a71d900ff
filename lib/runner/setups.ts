import { Kind, type LogEntry } from "../channel/protocol.ts";
import type { TaskSet } from "../definition.ts";
import { encodeNews, sendable } from "./outcome.ts";
import type { Run } from "./run.ts";

interface Setup {
  /** Gives the way to release it. */
  readonly opening: Promise<() => unknown>;
  users: number;
}

/** A setup keeps what it opens in its module. So runners that share that, as inline threads do, share one. */
const shared = new Map<TaskSet, Setup>();

/** The task sets whose `setup` one runner depends on. */
export class Setups {
  /** Each with the run that first needed it, by way of which a failure is logged. */
  readonly #used = new Map<TaskSet, Run>();

  isOpen(set: TaskSet): boolean {
    return set.setup === undefined || this.#used.has(set);
  }

  /** After a failure, the next task tries again. */
  async open(set: TaskSet, threadData: unknown, run: Run): Promise<void> {
    const setup = shared.get(set) ?? { opening: start(set, threadData), users: 0 };
    shared.set(set, setup);
    setup.users++;
    try {
      await setup.opening;
    } catch (error) {
      if (shared.get(set) === setup) shared.delete(set);
      throw error;
    }
    if (this.#used.has(set)) setup.users--;
    else this.#used.set(set, run);
  }

  /** Releases the latest first. */
  async close(): Promise<void> {
    for (const [set, run] of [...this.#used].reverse()) {
      const setup = shared.get(set)!;
      if (!this.#used.delete(set) || --setup.users > 0) continue;
      shared.delete(set);
      await setup.opening.then((release) => release()).catch((error) => logFailure(run, error));
    }
  }
}

async function start({ setup }: TaskSet, threadData: unknown): Promise<() => unknown> {
  const given = await setup!(threadData), opened = Object(given);
  if (given === undefined) return () => {};
  const release = typeof given === "function" ? given : opened[Symbol.asyncDispose] ?? opened[Symbol.dispose];
  if (typeof release === "function") return () => release.call(given);
  throw new TypeError("'setup' must give nothing, a function that releases what it has opened, or a disposable");
}

function logFailure(run: Run, error: unknown): void {
  const message = ["Failed to release what a thread's setup had opened"];
  const entry: LogEntry = { level: "Error", message, reasons: [["Die", sendable(error)]], annotations: {} };
  run.send(Kind.ThreadLog, encodeNews(entry));
}
