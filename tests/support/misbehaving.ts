import { writeFileSync } from "node:fs";
import { Effect } from "effect";
import type { tasks } from "./misbehaving_tasks.ts";
import { temporaryFolder } from "./process.ts";

Object.assign(globalThis, { isTestHost: true });

/** Tasks whose module goes wrong in a thread. One that awaits, or needs a file, does so until `finishLoading`. */
export const misbehaving = (how: "throw" | "syntax" | "exit" | "hang" | "await" | "needsFile" | "undefined") =>
  Effect.gen(function* () {
    const folder = yield* Effect.acquireRelease(Effect.sync(temporaryFolder), (it) => Effect.sync(it[Symbol.dispose]));
    const file = `${folder.path}/go`;
    const module = yield* Effect.promise(() => import(`./misbehaving_tasks.ts?${new URLSearchParams({ how, file })}`));
    return { ...module.tasks as typeof tasks, finishLoading: () => writeFileSync(file, "") };
  });
