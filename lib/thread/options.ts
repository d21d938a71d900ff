import { builtIn } from "../platform/process.ts";
import type { Validator } from "../validate.ts";

const { isAbsolute } = builtIn("node:path");
const { pathToFileURL } = builtIn("node:url");

/** The options of every kind of thread. */
export interface ThreadOptions {
  /** For bundled programs: the URL or absolute path of the module that calls `serveTasks`. Tasks are then found by name. */
  readonly entry?: URL | string;
}

/** The lowest `memoryLimit`. With less, a thread may not start. */
export const LEAST_MEGABYTES = 32;

/** Gives a URL. Throws `InvalidConfig`. */
export function checkEntry(check: Validator, entry: ThreadOptions["entry"]): string | undefined {
  if (entry === undefined) return undefined;
  if (typeof entry === "string" && isAbsolute(entry)) return pathToFileURL(entry).href;
  if (URL.canParse(entry)) return String(entry);
  return check.refuse("entry", `be a URL or an absolute path, such as new URL("./thread.js", import.meta.url)`, entry);
}
