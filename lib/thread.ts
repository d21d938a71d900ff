/**
 * For bundled programs and for browsers: the entry that a pool's threads start from. It loads no Effect code.
 *
 * @example
 * ```ts
 * import { serveTasks } from "@spindle/executor/thread";
 * import { defineTasks } from "@spindle/executor/task";
 *
 * export const tasks = defineTasks(import.meta, { square: (n: number) => n * n });
 *
 * serveTasks(tasks);
 * ```
 *
 * @module
 */
import { serve } from "./definition.ts";
import { IS_BROWSER } from "./platform/process.ts";
import { launch, launchInBrowser } from "./platform/threads/launch.ts";
import * as browser from "./runner/browser.ts";
import * as child from "./runner/child.ts";
import * as guard from "./runner/guard.ts";
import * as thread from "./runner/main.ts";
import type { ImportEffects } from "./runner/runner.ts";

if (!IS_BROWSER && launch?.role === "guard") {
  launch.offer(guard.main);
  throw launch; // It runs no task, so this spares it the rest of the entry.
}

/**
 * Says which tasks a pool's threads run, when this module is the `entry` of its `ThreadFactory`, or the script of a
 * browser's Worker. They are found by
 * name, so no two may have the same. Outside such a thread it does nothing.
 */
export function serveTasks(...sets: ReadonlyArray<object>): void {
  const importEffects: ImportEffects = () => import("./runner/effect_runner.ts");
  if (launch === undefined && IS_BROWSER && "DedicatedWorkerGlobalScope" in globalThis) {
    launchInBrowser();
    browser.main(globalThis as unknown as browser.WorkerScope, importEffects);
  }
  if (launch === undefined) return;
  serve(sets, (rule) => {
    throw new TypeError(`Cannot serve tasks as the arguments of 'serveTasks' must ${rule}`);
  });
  if (IS_BROWSER) return;
  if (launch.role === "child") launch.offer(() => child.main(importEffects));
  else launch.offer((start) => thread.main(start, importEffects));
}
