/**
 * Keeps a thread from running its host's program. Importing a task module, an entry or a preloaded file runs its top
 * level in every thread, and a pool that was opened from there would start threads without end.
 */
import type { Address } from "../definition.ts";
import { builtIn, process } from "../platform/process.ts";
import { launch } from "../platform/threads/launch.ts";
import { importAnyhow } from "../platform/threads/importing.ts";
import { isPoolThread } from "../platform/threads/spawn.ts";

/** Set in a pool's thread, and true for code that a task has led to. Every copy of Spindle in the thread shares it. */
const FOR_TASK = Symbol.for("@spindle/executor/forTask");

/** What this needs of an `AsyncLocalStorage`. */
interface Storage {
  getStore(): boolean | undefined;
  run<A>(isForTask: boolean, code: () => A): A;
}

function forTask(): Storage | undefined {
  return Reflect.get(globalThis, FOR_TASK);
}

/** Says that this is a pool's thread. */
export function markPoolThread(
  storage: Storage = new (builtIn("node:async_hooks").AsyncLocalStorage)<boolean>(),
): void {
  Reflect.set(globalThis, FOR_TASK, storage);
}

/** Runs code that calls handlers. It, and all that it starts, may open pools. */
export function onBehalfOfTasks(run: () => unknown): void {
  const storage = forTask();
  if (storage === undefined) run();
  else storage.run(true, run);
}

/** True in a pool's thread for code that no task has led to. */
export function isTopLevel(): boolean {
  const storage = forTask();
  return storage === undefined ? launch !== undefined || isPoolThread() : storage.getStore() !== true;
}

/** For a browser, where a Worker learns that it is a pool's only from `serveTasks`: asks `isTopLevel` of this moment, later. */
export function watchTopLevel(): () => boolean {
  const isForTask = forTask()?.getStore() === true;
  return () => launch !== undefined && !isForTask;
}

/** Imports the module that defines a task. */
export async function importModule({ url, isMain }: Address): Promise<void> {
  // An entry has imported all that there is.
  if (launch !== undefined) return;
  if (url.startsWith("file:")) refuseUnguardedProgram(new URL(url), isMain);
  await forTask()!.run(false, () => importAnyhow(url));
}

/** Such a program might open its pool late or never, and meanwhile do in every thread all else that it does. */
function refuseUnguardedProgram(file: URL, isMain: boolean | undefined): void {
  // Before version 22.18, Node does not tell a module that it is the program.
  if (!(isMain ?? decodeURIComponent(file.pathname) === process.argv[1])) return;
  const source = builtIn("node:fs").readFileSync(file, "utf8");
  if (/\b(import\.meta|require)\.main\b|\bisMainThread\b/.test(source)) return;
  throw new Error(`It is also the program, which every thread would run again. ${KEEP_APART}`);
}

/** The remedies. */
export const KEEP_APART: string = "Put the program behind 'if (import.meta.main)', or move the tasks to a file of " +
  "their own. If a bundler has merged them, give the ThreadFactory an 'entry' that calls 'serveTasks'.";
