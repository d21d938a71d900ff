// What has become of each task, as its handler and its submitter saw it, and the promises that this must keep.
import { Cause, Exit } from "effect";
import type { SimulatedThread } from "./thread.ts";
import { world } from "./world.ts";

export type Behaviour =
  | "returns"
  | "throws"
  | "awaits"
  | "computes"
  | "listens"
  | "neverSettles"
  | "spins"
  | "crashes"
  | "leavesBlock"
  | "forks"
  | "streams";

/** One task or subtask. */
export interface Entry {
  readonly id: number;
  readonly behaviour: Behaviour;
  /** In milliseconds, elements or levels of subtasks. */
  readonly size: number;
  readonly parent?: Entry;
  /** The task before it with the same `affinity`, and with the same `key`. */
  startsAfter?: Entry;
  runsAfter?: Entry;
  /** The errors that its submitter has given cause for. */
  readonly mayFailWith: Set<string>;
  timeout?: number;
  /** Why it must not begin from now on. */
  barredBy?: string;
  began?: { at: number; threadName: string };
  hasEnded?: true;
}

const inLine = function* (entry: Entry, link: "startsAfter" | "runsAfter") {
  for (let before = entry[link]; before !== undefined; before = before[link]) yield before;
};

export class Ledger {
  readonly entries: Array<Entry> = [];
  readonly threads = new Map<string, SimulatedThread>();
  /** The highest that it has been. */
  concurrency = 1;
  /** How often each thing has happened, in all seeds. */
  static readonly seen = new Map<string, number>();

  static count(what: string) {
    Ledger.seen.set(what, (Ledger.seen.get(what) ?? 0) + 1);
  }

  add(behaviour: Behaviour, size: number, parent?: Entry) {
    const entry: Entry = { id: this.entries.length, behaviour, size, parent, mayFailWith: new Set() };
    this.entries.push(entry);
    return entry;
  }

  /** For a handler that has been called. */
  begin(entry: Entry, threadName: string) {
    const { id, parent } = entry;
    world.note(`task ${id} (${entry.behaviour} ${entry.size}) begins`);
    world.check(entry.began === undefined, `task ${id} runs twice`);
    world.check(entry.barredBy === undefined, `task ${id} runs after ${entry.barredBy}`);
    if (parent === undefined && threadName !== "caller") {
      const beside = this.runningIn(threadName).filter((it) => it.parent === undefined);
      world.check(beside.length < this.concurrency, `task ${id} runs beside ${beside.map((it) => it.id)}`);
      for (const before of inLine(entry, "startsAfter")) before.barredBy ??= `task ${id}, which has its affinity`;
    }
    for (const before of inLine(entry, "runsAfter")) {
      before.barredBy ??= `task ${id}, which has its key`;
      world.check(!this.isRunning(before), `task ${id} runs beside task ${before.id}, which has its key`);
    }
    entry.began = { at: world.time, threadName };
    if (parent !== undefined && parent.began!.threadName !== threadName) Ledger.count("a stolen subtask");
  }

  runningIn(threadName: string) {
    return this.entries.filter((it) => it.began?.threadName === threadName && !it.hasEnded);
  }

  /** False once the pool has tried to stop its thread, which may have missed. */
  isRunning(entry: Entry) {
    return entry.began !== undefined && !entry.hasEnded && !this.#isLost(entry);
  }

  /** For the exit that a submitter has been given. */
  settle(entry: Entry, exit: Exit.Exit<unknown, unknown>) {
    const { id, behaviour, began } = entry;
    if (Exit.isSuccess(exit)) {
      world.note(`task ${id} has succeeded`);
      Ledger.count("a value");
      return world.check(entry.hasEnded && exit.value === id, `task ${id} has the wrong value ${exit.value}`);
    }
    const error = Cause.squash(exit.cause) as Error & { _tag: string; phase?: string; reason?: string };
    const { _tag: tag, phase, reason } = error, failed = `task ${id} has failed with ${tag}: ${error.message}`;
    world.note(failed);
    Ledger.count([tag, phase, reason].join(" ").replace(/ +/, " ").trim());
    if (tag === "TaskRejected" || tag === "StartFailed" || phase === "queued") {
      world.check(began === undefined, `${failed}, though it ran`);
      entry.barredBy = `its ${tag}`;
    }
    if (tag === "ThreadCrashed") {
      world.check(this.#isLost(entry) || this.#mayBeCutOff(entry), `${failed}, for no cause`);
    } else if (tag === "TaskThrew") world.check(began && /throws|forks/.test(behaviour), `${failed}, for no cause`);
    else if (tag === "TaskTimedOut" && error.message.includes("ran for")) {
      world.check(began && world.time - began.at >= entry.timeout! - 0.01, `${failed}, too soon`);
    } else world.check(tag === "TaskRejected" || entry.mayFailWith.has(tag), `${failed}, for no cause`);
  }

  #isLost({ began }: Entry) {
    const thread = began && this.threads.get(began.threadName);
    return thread !== undefined && (thread.actor.isDead || thread.wasStopped);
  }

  /** A thread that is given up on may have taken a task up, and be about to call its handler. */
  #mayBeCutOff({ began }: Entry) {
    return began === undefined && [...this.threads.values()].some((it) => it.wasStopped && !it.actor.isDead);
  }
}
