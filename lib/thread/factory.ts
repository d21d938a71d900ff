import * as Context from "effect/Context";
import * as Layer from "effect/Layer";
import { spawnStoppable, spawnWeb } from "./spawn.ts";

/** What a thread must be started with. */
export interface SpawnOptions {
  /** `<pool name>-thread-<n>` */
  readonly name: string;
  /** The module whose export `main` the new thread must call with `data`. */
  readonly url: string;
  /** To be posted to the new thread. */
  readonly data: unknown;
  /** The ports inside `data`. */
  readonly transfer: ReadonlyArray<MessagePort>;
  /** To be called if the thread fails before `main` runs. */
  readonly onError: (error: unknown) => void;
}

/** A thread that has been started. */
export interface Spawned {
  /** Stops the thread, as far as its kind allows. */
  terminate(): void;
}

/** Starts one thread. It may throw. */
export type Spawn = (options: SpawnOptions) => Spawned;

/** Deno's permissions for a worker: `"inherit"`, `"none"`, or an object such as `{ read: true, net: false }`. */
export type ThreadPermissions =
  | "inherit"
  | "none"
  | {
    readonly [Name in "env" | "ffi" | "import" | "net" | "read" | "run" | "sys" | "write"]?:
      | "inherit"
      | boolean
      | ReadonlyArray<string | URL>;
  };

/** Starts threads. Optional: a pool uses `ThreadFactory.stoppable()` unless another is provided. */
export interface ThreadFactory {
  /** How to start a thread, or `"inline"` to run tasks on the host. */
  readonly spawn: Spawn | "inline";
}

/** The ready-made thread factories. */
export interface ThreadFactories {
  /** Deno's `node:worker_threads` Worker: can be stopped in the middle of a loop. */
  stoppable(): Layer.Layer<never>;
  /** Deno's web Worker: can have its own permissions, but only stops when its task lets it. */
  web(options?: { readonly permissions?: ThreadPermissions }): Layer.Layer<never>;
  /** No threads, for users' tests: real admission and copying, handlers on the caller's Clock. */
  inline(): Layer.Layer<never>;
}

const reference = Context.Reference<ThreadFactory>("@spindle/executor/ThreadFactory", {
  defaultValue: () => ({ spawn: spawnStoppable }),
});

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
    stoppable: () => Layer.succeed(reference, { spawn: spawnStoppable }),
    web: (options) => Layer.succeed(reference, { spawn: (spec) => spawnWeb(spec, options?.permissions) }),
    inline: () => Layer.succeed(reference, { spawn: "inline" }),
  } satisfies ThreadFactories,
);
