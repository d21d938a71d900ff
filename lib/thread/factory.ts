import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { makers } from "../definition.ts";
import type { InvalidConfig } from "../errors.ts";
import { OnDemand } from "../platform/on_demand.ts";
import { IS_BROWSER } from "../platform/process.ts";
import { HAS_SHARED_MEMORY } from "../platform/shared_memory.ts";
import { type Spawn, spawnStoppable, spawnWeb, type ThreadPermissions } from "../platform/threads/spawn.ts";
import { watchTopLevel } from "../runner/top_level.ts";
import type { TaskSetOptions } from "../task.ts";
import { validated, Validator } from "../validate.ts";
import { checkEntry, LEAST_MEGABYTES, type ThreadOptions } from "./options.ts";
import { planOf, type ProcessOptions } from "./process/process_plan.ts";
import { BROWSER_RECIPE, type Factory, reference, refuseInBrowser } from "./service.ts";
import type { Thread, ThreadKind, ThreadSpec } from "./thread.ts";
import { workerThreads } from "./worker_thread.ts";

/** Starts threads. Optional: a pool uses `ThreadFactory.stoppable()` unless another is provided. */
export interface ThreadFactory extends Factory {}

/** The ready-made thread factories. */
export interface ThreadFactories {
  /** Deno's `node:worker_threads` Worker: can be stopped in the middle of a loop. */
  stoppable(options?: ThreadOptions): Layer.Layer<never>;
  /** Under Node, each thread's heap can have a limit, in megabytes. A task that passes it fails with `ThreadCrashed`. */
  stoppable(options: ThreadOptions & { readonly memoryLimit?: number }): Layer.Layer<never, InvalidConfig>;
  /** Deno's web Worker: can have its own permissions, but only stops when its task lets it. */
  web(options?: ThreadOptions & { readonly permissions?: ThreadPermissions }): Layer.Layer<never>;
  /** Child processes: whatever a task does, the host is unharmed, and a stop never misses. */
  process(options?: ProcessOptions): Layer.Layer<never, InvalidConfig>;
  /** A browser's Workers, which is the only kind of thread that a page has. */
  browser(options: BrowserOptions): Layer.Layer<never, InvalidConfig>;
  /** No threads, for users' tests: real admission and copying, handlers on the caller's Clock. */
  inline(options?: InlineOptions): Layer.Layer<never>;
}

/** The options of `ThreadFactory.browser`. */
export interface BrowserOptions {
  /**
   * Starts a Worker whose script calls `serveTasks`. Bundlers look for exactly this form:
   * `() => new Worker(new URL("./thread.ts", import.meta.url), { type: "module" })`.
   */
  // deno-lint-ignore no-explicit-any
  readonly worker: () => { postMessage(message: any, moved: any): void; addEventListener: unknown; terminate(): void };
}

/** The options of `ThreadFactory.inline`. */
export interface InlineOptions {
  /** Pairs of a task set and a layer, which is built in place of the set's own. */
  readonly layers?: ReadonlyArray<readonly [tasks: object, layer: NonNullable<TaskSetOptions<never>["layer"]>]>;
}

const check = new Validator("create thread factory");
const started = new WeakSet<object>();

export const inlineModule: OnDemand<typeof import("./inline_thread.ts")> = new OnDemand(() =>
  import("./inline_thread.ts")
);
const browserModule = new OnDemand(() => import("./browser/browser_thread.ts"));

/** For a kind whose code is imported before its first thread starts. If that fails, so does the start. */
function onDemand<T>(
  module: OnDemand<T>,
  start: (loaded: T, spec: ThreadSpec) => Thread,
): Pick<ThreadKind, "turnToStart" | "start"> {
  let failure: unknown;
  const load = Effect.promise(() => module.load().catch((error) => failure = error));
  return {
    turnToStart: Effect.suspend(() => module.value === undefined ? load : Effect.void),
    start(spec) {
      if (module.value === undefined) throw failure;
      return start(module.value, spec);
    },
  };
}

function processes(options: ProcessOptions | undefined): Factory {
  const processModule = new OnDemand(() => import("./process/process_thread.ts"));
  const command = planOf(options), starter = onDemand(processModule, (it, spec) => it.startProcess(command(), spec));
  return { "~kind": { isParallel: true, isElsewhere: true, sendsAhead: true, ...starter } satisfies ThreadKind };
}

function browser(options: BrowserOptions): Factory {
  check.options(options, ["worker"]);
  const make = options?.worker, rule = `be a function that starts a Worker, as in ${BROWSER_RECIPE}`;
  if (typeof make !== "function") check.refuse("worker", rule, make);
  if (!IS_BROWSER) check.refuse("worker", "be left to browsers; here, use ThreadFactory.stoppable()", make);
  const wasTopLevel = watchTopLevel();
  const starter = onDemand(browserModule, (it, spec) => {
    if (wasTopLevel()) {
      throw new Error("The top level of a Worker's script has made a pool, as each of its threads would");
    }
    const worker = make();
    if (!(worker instanceof Worker) || started.has(worker)) {
      throw new Error("'worker' must give a new Worker each time");
    }
    started.add(worker);
    return it.startBrowserThread(worker, spec, HAS_SHARED_MEMORY);
  });
  return { "~kind": { isParallel: true, sendsAhead: true, ...starter } satisfies ThreadKind };
}

function inline(options: InlineOptions | undefined): Factory {
  check.options(options, ["layers"]);
  const given = options?.layers ?? [], rule = "be an array of pairs, each of a task set and a layer";
  const layers = new Map((Array.isArray(given) ? given : [given]).map((pair) => {
    const [tasks, layer] = Array.isArray(pair) ? pair : [], set = makers.get(Object.values(Object(tasks))[0]!)?.set;
    if (set === undefined || !(Layer.isLayer(layer) || typeof layer === "function")) check.refuse("layers", rule, pair);
    return [set!, layer];
  }));
  const starter = onDemand(inlineModule, (it, spec) => it.startInline(spec, layers));
  return { "~kind": { isParallel: false, ...starter } satisfies ThreadKind };
}

/** Deno and Bun take a Worker's limit, and do not keep to it. Throws `InvalidConfig`. */
function checkHeapLimit(megabytes: number): number {
  if ("Deno" in globalThis || "Bun" in globalThis) {
    check.refuse("memoryLimit", "be left out unless under Node; use ThreadFactory.process({ memoryLimit })", megabytes);
  }
  return check.limit("memoryLimit", megabytes, LEAST_MEGABYTES);
}

function stoppable(options?: ThreadOptions & { readonly memoryLimit?: number }): Layer.Layer<never, InvalidConfig> {
  const given = options?.memoryLimit, names = ["entry", "memoryLimit"];
  if (given === undefined) return workers(options, names, spawnStoppable);
  const limited = (limit: number): Layer.Layer<never> => workers(options, names, (it) => spawnStoppable(it, limit));
  return Layer.unwrap(Effect.map(validated(() => checkHeapLimit(given)), limited));
}

function lacking(): Layer.Layer<never> {
  return Layer.effect(reference, validated(refuseInBrowser)) as Layer.Layer<never>;
}

function workers(options: ThreadOptions | undefined, names: ReadonlyArray<string>, spawn: Spawn): Layer.Layer<never> {
  return Layer.sync(reference, () => {
    check.options(options, names);
    return { "~kind": workerThreads(spawn, checkEntry(check, options?.entry)) };
  });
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
    ...IS_BROWSER ? { stoppable: lacking, web: lacking, process: lacking } : {
      stoppable: stoppable as ThreadFactories["stoppable"],
      web: (options) => workers(options, ["entry", "permissions"], (spec) => spawnWeb(spec, options?.permissions)),
      process: (options) => Layer.effect(reference, validated(() => processes(options))),
    },
    browser: (options) => Layer.effect(reference, validated(() => browser(options))),
    inline: (options) => Layer.sync(reference, () => inline(options)),
  } satisfies ThreadFactories,
);
