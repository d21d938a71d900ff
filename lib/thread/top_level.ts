/** Importing a task module in a thread, and knowing its top level. A pool opened there would start a cascade of threads. */
import { AsyncLocalStorage } from "node:async_hooks";
import type { Address } from "../definition.ts";

let importing = 0;
/** Follows what a program's top level started and did not await, such as an async `main()`. */
const program = new AsyncLocalStorage<true>();

/** Imports the module that defines a task. */
export async function importModule({ url, isMain }: Address): Promise<void> {
  importing++;
  await (isMain ? program.run(true, () => import(url)) : import(url)).finally(() => importing--);
}

/** True for code that runs because this thread imported a task module, as against code that a task runs. */
export function isTopLevel(): boolean {
  return importing > 0 || program.getStore() === true;
}

/** Runs `make` so that what it starts does not count as the top level's. */
export function apartFromTopLevel<A>(make: () => A): A {
  return program.exit(make);
}
