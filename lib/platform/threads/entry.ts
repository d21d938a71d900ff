/** Starting a thread from a program's own entry. In a bundle, Spindle's modules have no URLs to be imported by. */
import { IS_BUNDLED, ownUrl } from "../../home.ts";
import { process } from "../process.ts";
import { LAUNCH_KEY, type Role } from "./launch.ts";
import { DEFER_TO_HOST } from "./thread_process.ts";

/** The module whose export `main` plays a role: Spindle's own, or one that gets it from the entry. */
export function moduleFor(role: Role, entry: string | undefined): string {
  if (entry === undefined && !IS_BUNDLED) return ownUrl(`lib/runner/${role === "thread" ? "main" : role}`);
  if (entry === undefined) {
    throw new Error(
      "Spindle is part of a bundle, so a thread would run the whole program again. Add a second entry point that " +
        `calls serveTasks(tasks), from "@spindle/executor/thread", and name its output: ` +
        `ThreadFactory.stoppable({ entry: new URL("./thread.js", import.meta.url) })`,
    );
  }
  // The host's arguments stay out of the URL: Deno stores it in its cache, and a child's must fit a command line.
  // The entry's own listeners must not swallow its failure.
  // Node passes on only a plain error, and of a child's stderr only the end is kept, which a `data:` frame would fill.
  const source = `
    import process from "node:process";
    const [key, role, entry, script] = ${JSON.stringify([LAUNCH_KEY, role, entry, process.argv.slice(0, 2)])};
    let offered;
    const launch = globalThis[Symbol.for(key)] = { role, entry, offer: (main) => offered = main };
    export async function main(data) {
      const argv = data?.argv ?? [...script, ...process.argv.slice(2)];
      ${DEFER_TO_HOST}
      try {
        await import(entry);
        if (!offered) throw new Error("The entry " + entry + " does not call serveTasks at its top level");
      } catch (error) {
        const { name = "Error", message = String(error), stack = "" } = Object(error);
        const frames = stack.split("\\n").filter((line) => /^ +at /.test(line) && !line.includes("data:")).slice(0, 5);
        const plain = Object.assign(new Error(message), { name, stack: [name + ": " + message, ...frames].join("\\n") });
        if (error !== launch) {
          process.removeAllListeners("uncaughtException").removeAllListeners("unhandledRejection");
          throw plain;
        }
      }
      return offered(data);
    }`;
  return `data:text/javascript,${encodeURIComponent(source.replace(/\s*\n\s*/g, " "))}`;
}
