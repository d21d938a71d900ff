import * as Context from "effect/Context";
import * as Layer from "effect/Layer";
import type { InvalidConfig } from "../errors.ts";
import { type Spawn, spawnStoppable, spawnWeb, type ThreadPermissions } from "../platform/threads/spawn.ts";
import { optionNames, validated, Validator } from "../validate.ts";
import { inlineThreads } from "./inline_thread.ts";
import { checkEntry, type ThreadOptions } from "./options.ts";
import { planOf, type ProcessOptions, type ProcessPlan } from "./process/process_plan.ts";
import { processThreads } from "./process/process_thread.ts";
import type { ThreadKind } from "./thread.ts";
import { workerThreads } from "./worker_thread.ts";

/** Starts threads. Optional: a pool uses `ThreadFactory.stoppable()` unless another is provided. */
export interface ThreadFactory {
  /** How to start a thread, or `"inline"` to run tasks on the host. */
  readonly spawn: Spawn | "inline";
  /** Set for child processes, which are started from this instead. */
  readonly processPlan?: ProcessPlan;
  /** The URL of the module that calls `serveTasks`, if `spawn`'s threads are to start from one. */
  readonly serveTasksUrl?: string;
}

/** The kind of thread that a factory stands for. The rest of the library asks the kind what it can do. */
export function kindOf({ spawn, processPlan, serveTasksUrl }: ThreadFactory): ThreadKind {
  if (processPlan !== undefined) return processThreads(processPlan);
  return typeof spawn === "function" ? workerThreads(spawn, serveTasksUrl) : inlineThreads;
}

/** The ready-made thread factories. */
export interface ThreadFactories {
  /** Deno's `node:worker_threads` Worker: can be stopped in the middle of a loop. */
  stoppable(options?: ThreadOptions): Layer.Layer<never>;
  /** Deno's web Worker: can have its own permissions, but only stops when its task lets it. */
  web(options?: ThreadOptions & { readonly permissions?: ThreadPermissions }): Layer.Layer<never>;
  /** Child processes: whatever a task does, the host is unharmed, and a stop never misses. */
  process(options?: ProcessOptions): Layer.Layer<never, InvalidConfig>;
  /** No threads, for users' tests: real admission and copying, handlers on the caller's Clock. */
  inline(): Layer.Layer<never>;
}

const reference = Context.Reference<ThreadFactory>("@spindle/executor/ThreadFactory", {
  defaultValue: () => ({ spawn: spawnStoppable }),
});

const check = new Validator("create thread factory");

function stoppableFactory(options: ThreadOptions | undefined): ThreadFactory {
  check.options(options, optionNames<ThreadOptions>({ entry: true }));
  return { spawn: spawnStoppable, serveTasksUrl: checkEntry(check, options?.entry) };
}

function webFactory(options: Parameters<ThreadFactories["web"]>[0]): ThreadFactory {
  check.options(options, ["entry", "permissions"]);
  return { spawn: (spec) => spawnWeb(spec, options?.permissions), serveTasksUrl: checkEntry(check, options?.entry) };
}

function noThread(): never {
  throw new TypeError("Cannot start a thread as this factory starts processes; pass on its 'processPlan' too");
}

/**
 * The service that starts a pool's threads. Provide it to the pool's layer.
 *
 * @example
 * ```ts
 * import { Layer } from "effect";
 * import { Executors, ThreadFactory } from "@spindle/executor";
 *
 * const poolForTests = Executors.fixed(2).pipe(Layer.provide(ThreadFactory.inline()));
 * ```
 */
export const ThreadFactory: Context.Reference<ThreadFactory> & ThreadFactories = Object.assign(
  reference,
  {
    stoppable: (options) => Layer.sync(reference, () => stoppableFactory(options)),
    web: (options) => Layer.sync(reference, () => webFactory(options)),
    process: (options) => Layer.effect(reference, validated(() => ({ spawn: noThread, processPlan: planOf(options) }))),
    inline: () => Layer.succeed(reference, { spawn: "inline" }),
  } satisfies ThreadFactories,
);
