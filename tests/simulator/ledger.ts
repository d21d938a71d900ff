// What has become of each task, as its handler and its submitter saw it, and the promises that this must keep.
import { Cause, Exit } from "effect";
import type { SimulatedWorker } from "./browser_worker.ts";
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
  isSettled?: true;
  /** How many of its calls of a callback have come, and whether two must have by the time that it succeeds. */
  asked?: number;
  mustHaveAsked?: true;
  /** Its run begins with opening its actor, if need be. */
  isOfActor?: true;
  /** For an actor's call: the instance that it ran on, and whether it has succeeded or found its actor lost. */
  instance?: Instance;
  outcome?: "succeeded" | "lost";
}

/** One opening of an actor. */
export interface Instance {
  readonly key: number;
  last?: Entry;
  isClosed?: true;
}

const inLine = function* (entry: Entry, link: "startsAfter" | "runsAfter") {
  for (let before = entry[link]; before !== undefined; before = before[link]) yield before;
};

export class Ledger {
  readonly entries: Array<Entry> = [];
  readonly threads = new Map<string, SimulatedThread | SimulatedWorker>();
  /** The highest that it has been. */
  concurrency = 1;
  /** True once a module has been evaluated again, or the pool has said that it stops a thread. */
  hasReplacedThreads = false;
  /** True for a browser, where the host cannot see whether a thread has taken up what it was sent. */
  countsSentAsBegun = false;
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

  open(key: number): Instance {
    world.note(`actor ${key} opens`);
    return { key };
  }

  call(instance: Instance, entry: Entry, threadName: string) {
    const { last, key } = instance;
    world.check(!instance.isClosed, `actor ${key} is called after it has closed`);
    world.check(last === undefined || last.hasEnded, `actor ${key} runs task ${entry.id} beside ${last?.id}`);
    world.check(threadName !== "caller", `actor ${key} runs on the host`);
    entry.instance = instance;
    instance.last = entry;
  }

  /** For the calls of one key, in order: between two that have succeeded, no state was lost unless one was told. */
  checkState(calls: ReadonlyArray<Entry>) {
    let before: Entry | undefined;
    for (const entry of calls) {
      if (entry.outcome === "lost") before = undefined;
      if (entry.outcome !== "succeeded") continue;
      world.check(!before || before.instance === entry.instance, `task ${entry.id} has state that was silently reset`);
      before = entry;
    }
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
    entry.isSettled = true;
    if (Exit.isSuccess(exit)) {
      world.note(`task ${id} has succeeded`);
      Ledger.count("a value");
      entry.outcome = "succeeded";
      world.check(!entry.mustHaveAsked || entry.asked! >= 2, `the result of task ${id} has overtaken its callbacks`);
      return world.check(entry.hasEnded && exit.value === id, `task ${id} has the wrong value ${exit.value}`);
    }
    const error = Cause.squash(exit.cause) as Error & { _tag: string; phase?: string; reason?: string };
    const { _tag: tag, phase, reason } = error, failed = `task ${id} has failed with ${tag}: ${error.message}`;
    world.note(failed);
    Ledger.count([tag, phase, reason].join(" ").replace(/ +/, " ").trim());
    if (tag === "ActorLost") entry.outcome = "lost";
    if (tag === "TaskRejected" || tag === "StartFailed" || tag === "ActorLost" || phase === "queued") {
      world.check(began === undefined, `${failed}, though it ran`);
      entry.barredBy = `its ${tag}`;
    }
    if (tag === "ThreadCrashed") {
      world.check(
        this.#isLost(entry) || this.#mayBeCutOff(entry) || (this.countsSentAsBegun && /failed to load/.test(failed)) ||
          (entry.isOfActor && !began && this.mayLoseActors),
        `${failed}, for no cause`,
      );
    } else if (tag === "ActorLost") world.check(this.mayLoseActors, `${failed}, for no cause`);
    else if (tag === "TaskThrew") world.check(began && /throws|forks/.test(behaviour), `${failed}, for no cause`);
    else if (tag === "TaskTimedOut" && error.message.includes("ran for")) {
      world.check(entry.isOfActor || (began && world.time - began.at >= entry.timeout! - 0.01), `${failed}, too soon`);
    } else world.check(tag === "TaskRejected" || entry.mayFailWith.has(tag), `${failed}, for no cause`);
  }

  /** Threads that are retired end too, but only after their actors have closed. */
  get mayLoseActors() {
    return this.hasReplacedThreads || [...this.threads.values()].some((it) => it.wasStopped || it.hasFailed);
  }

  #isLost({ began }: Entry) {
    const thread = began && this.threads.get(began.threadName);
    return thread !== undefined && (thread.actor.isDead || thread.wasStopped);
  }

  /** A thread that is given up on may have taken a task up, and be about to call its handler. */
  #mayBeCutOff({ began }: Entry) {
    const cutsOff = ({ wasStopped, hasFailed, actor }: SimulatedThread | SimulatedWorker) =>
      this.countsSentAsBegun ? wasStopped || hasFailed : wasStopped && !actor.isDead;
    return began === undefined && [...this.threads.values()].some(cutsOff);
  }
}
