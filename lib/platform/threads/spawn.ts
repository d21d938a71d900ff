/** Starting Deno's two kinds of Worker. */
import type { WorkerOptions as NodeWorkerOptions } from "node:worker_threads";
import { builtIn, IS_BROWSER, process } from "../process.ts";
import { isError } from "../realms.ts";
import { CAN_READ_STACKS, stackOfWorker } from "./inspecting.ts";

const threads = builtIn("node:worker_threads");

/** What a thread must be started with. */
export interface SpawnOptions {
  /** `<pool name>-thread-<n>` */
  readonly name: string;
  /** The module whose export `main` the new thread must call with `data`, and await. */
  readonly url: string;
  /** To be posted to the new thread. */
  readonly data: unknown;
  /** The ports inside `data`. */
  readonly transfer: ReadonlyArray<MessagePort>;
  /** To be called if the thread fails before `main` has resolved. */
  readonly onError: (error: unknown) => void;
}

/** A thread that has been started. */
export interface Spawned {
  /** Stops the thread, as far as its kind allows. */
  terminate(): void;
  /** For a kind that may call `onError` after its ports have closed: settles once it no longer will. */
  readonly exited?: Promise<unknown>;
  /** For a kind that can be inspected while it computes: its frames now, each after a line break. */
  readonly stack?: () => Promise<string>;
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

/** The key in a thread's `workerData`, and the variable in a child's environment, that say whose it is. */
export const OURS = "SPINDLE_THREAD";

/** Deno gives such a Worker a global `require`, rooted at the working folder, which the host does not have. */
const START =
  `import { workerData } from "node:worker_threads"; delete globalThis.require; await main(workerData.${OURS});`;

/** Node aborts the process if a full heap grows by 16 MB before its thread has stopped, as a larger nursery lets it. */
const YOUNG_MEGABYTES = 6;

const PERMISSIONS_FLAG = "--unstable-worker-options";

/** A `node:worker_threads` Worker refuses the `https:` URLs that JSR gives, but not a module that imports one. */
function launcher(url: string, start: string): URL {
  return new URL(`data:text/javascript,${encodeURIComponent(`import { main } from ${JSON.stringify(url)}; ${start}`)}`);
}

/** True in a pool's thread or child process from its very start, when Node and Bun run the files that they preload. */
export function isPoolThread(): boolean {
  return OURS in Object(threads.workerData) || (!("Deno" in globalThis) && !IS_BROWSER && OURS in process.env);
}

/** Starts a `node:worker_threads` Worker. Only Node keeps to `heapLimit`, which is in megabytes. */
export function spawnStoppable({ name, url, data, transfer, onError }: SpawnOptions, heapLimit = Infinity): Spawned {
  const worker = new threads.Worker(
    launcher(url, START),
    {
      name,
      workerData: { [OURS]: data },
      transferList: transfer as unknown as NodeWorkerOptions["transferList"],
      env: threads.SHARE_ENV, // A copy would need permission to read the environment.
      ...heapLimit < Infinity &&
        { resourceLimits: { maxOldGenerationSizeMb: heapLimit, maxYoungGenerationSizeMb: YOUNG_MEGABYTES } },
    },
  );
  // Of an error with its own way to be inspected, as Effect's have, Node passes on only that text.
  worker.on(
    "error",
    (error) => onError(isError(error) ? error : new Error(builtIn("node:util").inspect(error))),
  );
  worker.unref();
  // Node closes the ports of a thread that has run out of memory before it says so.
  const exited = "Deno" in globalThis ? undefined : new Promise((resolve) => worker.once("exit", resolve));
  const stack = CAN_READ_STACKS ? () => stackOfWorker(worker.threadId) : undefined;
  return { terminate: () => void worker.terminate(), exited, stack };
}

/** Starts a web Worker. */
export function spawnWeb(
  { name, url, data, transfer, onError }: SpawnOptions,
  permissions?: ThreadPermissions,
): Spawned {
  if (permissions !== undefined && !hasPermissionsFlag()) {
    throw new Error(`Cannot give a thread its own permissions as Deno was started without ${PERMISSIONS_FLAG}`);
  }
  const start = `const started = new Promise((resolve) => addEventListener("message", resolve, { once: true }));
    postMessage("listening"); await main((await started).data);`;
  const worker = new Worker(launcher(url, start), { type: "module", name, deno: { permissions } } as WorkerOptions);
  worker.addEventListener("message", () => worker.postMessage(data, [...transfer]), { once: true });
  worker.addEventListener("error", (event) => {
    event.preventDefault();
    onError(event.error ?? new Error(event.message));
  });
  return worker;
}

/**
 * Without the flag, a Worker with permissions ends the process, and Deno offers no way to ask for it.
 * But `fork` passes the unstable flags in force on to its child, except those already among the
 * arguments. A last argument with a NUL byte makes it throw before it starts anything, naming that
 * argument's position. So the position depends on whether we mention the flag only if it is in force.
 */
function hasPermissionsFlag(): boolean {
  const { fork } = builtIn("node:child_process");
  const complaintAbout = (argument: string): string | undefined => {
    try {
      fork("-", [argument, { toString: () => "\0" } as string], { execPath: "-", env: {} });
    } catch (error) {
      return String(error);
    }
  };
  return complaintAbout(PERMISSIONS_FLAG) !== complaintAbout("--other");
}
