/** Starting a thread from a program's own entry. In a bundle, Spindle's modules have no URLs to be imported by. */
import type { AsyncLocalStorage } from "node:async_hooks";
import process from "node:process";
import { DEFER_TO_HOST } from "./thread_process.ts";

/** True if a bundler has merged Spindle into other modules. */
export const IS_BUNDLED: boolean = !/\/platform\/entry\.[jt]s(\?|$)/.test(import.meta.url);

const KEY = "@spindle/executor/launch";

/** What is to run: a pool's thread, a child process's main thread, or its guard. */
export type Role = "thread" | "child" | "guard";

/** What an entry and the module that imports it tell each other. */
export interface Launch {
  readonly role: Role;
  readonly entry: string;
  /** Follows what the entry's top level started. It holds a function that asks `isIdle`. */
  readonly program: AsyncLocalStorage<() => boolean>;
  isIdle(): boolean;
  /** True once the entry's top level has ended. */
  readonly isLoaded?: true;
  /** The role's program, once the entry has offered it. */
  main?: (data: never) => unknown;
}

/** Set in a thread that was started from an entry. */
export const launch: Launch | undefined = Reflect.get(globalThis, Symbol.for(KEY));

let usesEntry = launch !== undefined;

/** True if the other side may be another bundle, where a minifier has chosen other names. */
export function namesMayDiffer(): boolean {
  return usesEntry;
}

/** The module whose export `main` plays a role: Spindle's own at `url`, or one that gets it from the entry. */
export function moduleFor(role: Role, url: string, entry: string | undefined): string {
  if (entry === undefined && !IS_BUNDLED) return url;
  if (entry === undefined) {
    throw new Error(
      "Spindle is part of a bundle, so a thread would run the whole program again. Add a second entry point that " +
        `calls serveTasks(tasks), from "@spindle/executor/thread", and name its output: ` +
        `ThreadFactory.stoppable({ entry: new URL("./thread.js", import.meta.url) })`,
    );
  }
  usesEntry = true;
  // Node passes on only a plain error, and of a child's stderr only the end is kept, which a `data:` frame would fill.
  const source = `
    import { AsyncLocalStorage } from "node:async_hooks";
    import process from "node:process";
    const [key, role, entry, argv] = ${JSON.stringify([KEY, role, entry, process.argv])};
    ${DEFER_TO_HOST}
    const launch = globalThis[Symbol.for(key)] = { role, entry, program: new AsyncLocalStorage(), isIdle: () => true };
    try {
      await launch.program.run(() => launch.isIdle(), () => import(entry));
      if (!launch.main) throw new Error("The entry " + entry + " does not call serveTasks at its top level");
    } catch (error) {
      const { name = "Error", message = String(error), stack = "" } = Object(error);
      const frames = stack.split("\\n").filter((line) => /^ +at /.test(line) && !line.includes("data:")).slice(0, 5);
      const plain = Object.assign(new Error(message), { name, stack: [name + ": " + message, ...frames].join("\\n") });
      if (error !== launch) throw plain;
    }
    launch.isLoaded = true;
    export const { main } = launch;`;
  return `data:text/javascript,${encodeURIComponent(source.replace(/\s*\n\s*/g, " "))}`;
}
