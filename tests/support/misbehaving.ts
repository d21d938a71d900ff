import { Effect } from "effect";
import type { tasks } from "./misbehaving_tasks.ts";

Object.assign(globalThis, { isTestHost: true });

/** Tasks whose module goes wrong in a thread. One that awaits, or needs a file, does so until `finishLoading`. */
export const misbehaving = (how: "throw" | "syntax" | "exit" | "hang" | "await" | "needsFile" | "undefined") =>
  Effect.gen(function* () {
    const folder = yield* Effect.acquireRelease(
      Effect.sync(() => Deno.makeTempDirSync()),
      (folder) => Effect.sync(() => Deno.removeSync(folder, { recursive: true })),
    );
    const file = `${folder}/go`;
    const module = yield* Effect.promise(() => import(`./misbehaving_tasks.ts?${new URLSearchParams({ how, file })}`));
    return { ...module.tasks as typeof tasks, finishLoading: () => Deno.writeTextFileSync(file, "") };
  });
