/** The `ThreadFactory` service, without the kinds of thread that most programs never load. */
import * as Context from "effect/Context";
import { InvalidConfig } from "../errors.ts";
import { IS_BROWSER } from "../platform/process.ts";
import { type Spawn, spawnStoppable } from "../platform/threads/spawn.ts";
import type { ThreadKind } from "./thread.ts";
import { workerThreads } from "./worker_thread.ts";

/** What a `ThreadFactory` has. */
export interface Factory {
  /** How a factory of your own starts a Worker. Default: as `stoppable` does. */
  readonly spawn?: Spawn;
  /** What the ready-made factories have instead. It is for the pool alone. */
  readonly "~kind"?: unknown;
}

export const BROWSER_RECIPE =
  `ThreadFactory.browser({ worker: () => new Worker(new URL("./thread.ts", import.meta.url), { type: "module" }) })`;

/** For the kinds of thread that a browser lacks. Throws `InvalidConfig`. */
export function refuseInBrowser(): never {
  const message = `Cannot create pool as in a browser its 'factory' must be ${BROWSER_RECIPE}. ` +
    `The file thread.ts must call serveTasks(tasks), from "@spindle/executor/thread"`;
  throw new InvalidConfig({ message });
}

/** The kind of thread that a factory stands for, which the rest of the library asks what it can do. Throws `InvalidConfig`. */
export function kindOf(factory: Factory): ThreadKind {
  if (factory["~kind"] !== undefined) return factory["~kind"] as ThreadKind;
  return IS_BROWSER ? refuseInBrowser() : workerThreads(factory.spawn ?? spawnStoppable);
}

export const reference: Context.Reference<Factory> = Context.Reference<Factory>("@spindle/executor/ThreadFactory", {
  defaultValue: () => IS_BROWSER ? {} : { spawn: spawnStoppable },
});
