/** How far a pool grows for each need. Only `Workers` asks. */
import type { Ctl } from "../lifecycle/ctl.ts";
import { countCores } from "../platform/process.ts";
import type { Backlog } from "./backlog.ts";
import type { Settings } from "./settings.ts";

/**
 * Why a thread is wanted.
 *
 * - `core`: the pool is to have its core threads, with or without work for them.
 * - `beforeQueue`, `afterQueue`: a task has come, and the queue has yet to be tried, or is full.
 * - `lost`: a thread has gone, failed to start or is blocked, and the pool makes up for it.
 * - `broadcast`, `affinity`, `subtask`: for one of those.
 */
export type Need = "core" | "beforeQueue" | "afterQueue" | "lost" | "broadcast" | "affinity" | "subtask";

/** What growth depends on. */
interface Situation {
  readonly settings: Settings;
  readonly ctl: Ctl;
  readonly backlog: Backlog;
  readonly workers: { readonly hasIdle: boolean; readonly startsFail: boolean };
}

/** A thread is added for this need while the pool has fewer than so many. */
export function sizeFor(need: Need, { settings, ctl, backlog, workers }: Situation): number {
  const { coreSize, maxSize, growth } = settings.current;
  // After a shutdown, only accepted work gets threads.
  if (ctl.state !== "RUNNING" && backlog.size === 0 && need !== "affinity" && need !== "subtask") return 0;
  switch (need) {
    case "core":
    case "subtask":
      return coreSize;
    case "beforeQueue":
      return growth === "threadsFirst" && !workers.hasIdle ? maxSize : coreSize;
    case "afterQueue":
    case "lost":
      return maxSize;
    case "broadcast":
      return Math.max(coreSize, 1);
    case "affinity": {
      if (workers.startsFail) return 0;
      // A pool that grows before it queues has a thread per core for this, as values seldom come all at once.
      const isElastic = growth === "threadsFirst" || backlog.capacity === 0;
      return Math.max(coreSize, 1, isElastic ? Math.min(maxSize, countCores()) : 0);
    }
  }
}
