/** What Deno, Node and Bun have, and a browser lacks. No module is imported, which a bundler for browsers would refuse. */
import type Process from "node:process";

/** Absent in a browser. Importing `node:process` would read each of its properties, which takes Node 4 ms. */
export const process: typeof Process = globalThis.process;

/** A page may have a `process` of its own making, for its `env`. */
export const IS_BROWSER: boolean = process?.getBuiltinModule === undefined;

/** Loads a `node:` module. In a browser it gives one that has no exports. */
export const builtIn: typeof Process.getBuiltinModule = IS_BROWSER
  ? () => ({} as never)
  : (name: string) => process.getBuiltinModule(name) as never;

/** How many threads can run at once. */
export function countCores(): number {
  return IS_BROWSER ? navigator.hardwareConcurrency : builtIn("node:os").availableParallelism();
}
