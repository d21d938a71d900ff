/** The `ThreadFactory` service, without the kinds of thread that most programs never load. */
import * as Context from "effect/Context";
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

/** The kind of thread that a factory stands for. The rest of the library asks the kind what it can do. */
export function kindOf(factory: Factory): ThreadKind {
  return factory["~kind"] as ThreadKind ?? workerThreads(factory.spawn ?? spawnStoppable);
}

export const reference: Context.Reference<Factory> = Context.Reference<Factory>("@spindle/executor/ThreadFactory", {
  defaultValue: () => ({ spawn: spawnStoppable }),
});
