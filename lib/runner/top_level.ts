/** Importing task modules, and knowing their top level: a pool opened there would start a cascade of threads. */
import { AsyncLocalStorage } from "node:async_hooks";
import type { Address } from "../definition.ts";
import { launch } from "../platform/entry.ts";

let importing = 0;
/** Follows what a program's top level started and did not await, such as an async `main()`. */
const program = new AsyncLocalStorage<() => boolean>();

/** Imports the module that defines a task. `isIdle` says whether the thread is between tasks. */
export async function importModule({ url, isMain }: Address, isIdle: () => boolean): Promise<void> {
  // An entry has imported all that there is.
  if (launch !== undefined) return launch.askWhetherIdle(isIdle);
  importing++;
  await (isMain ? program.run(isIdle, () => import(url)) : import(url)).finally(() => importing--);
}

/** True for code that runs only because this thread imported a task module. */
export function isTopLevel(): boolean {
  // While a task runs, a timer of the top level may be working for it.
  return launch?.isTopLevel() ?? (importing > 0 || program.getStore()?.() === true);
}
