import { assert, assertEquals } from "@std/assert";
import { basename, dirname, join } from "node:path/posix";
import { pathOf, sourceFiles } from "./support/process.ts";

/** Each folder's parts, from the top. Those in one string may import one another. */
const LEVELS = {
  "lib": [
    "remote",
    "executors promises subtask",
    "scheduler",
    "calls",
    "pool",
    "thread",
    "runner",
    "queue",
    "channel",
    "lifecycle",
    "codec",
    "validate",
    "task",
    "platform",
    "errors",
    "definition shared",
    "home",
  ],
  // The logic, and below `parts` the owners of state.
  "lib/pool": [
    "worker_loop",
    "executor",
    "intake",
    "decisions",
    "admission recovery stealing",
    "dispatcher affinity",
    "adoption",
    "outcomes claims",
    "parts",
    "shared_inputs subtasks stolen residents",
    "workers caller",
    "growth",
    "backlog",
    "lanes",
    "worker lane_line",
    "line",
    "pick_up",
    "slots",
    "slot",
    "handler_services",
    "questions",
    "job hooks settings",
    "telemetry",
    "types limits holder task_record",
  ],
  "bullmq/lib": [
    "client",
    "server",
    "apart inbox",
    "link",
    "connection",
    "settings",
    "address cron every format",
    "errors options",
  ],
};

const FILES = [...sourceFiles("lib", ".ts"), ...sourceFiles("bullmq/lib", ".ts")];
const texts = new Map(FILES.map((file) => [file, Deno.readTextFileSync(pathOf(file))]));
const codeOf = (file: string) => texts.get(file)!.replace(/^\s*(\/\*\*|\*|\/\/).*/gm, "");

/** Imports of types and dynamic imports count too. */
const importsOf = (file: string) =>
  [...codeOf(file).matchAll(/(?:from |import |import\()"(\.[^"]+)"/g)].map(([, path]) => join(dirname(file), path));

for (const [folder, levels] of Object.entries(LEVELS)) {
  Deno.test(`in ${folder}, imports run down the levels, never up`, () => {
    const isInside = (file: string) => file.startsWith(`${folder}/`);
    // A feature's folder in the pool has both logic and state, so there each file has its own level.
    const partOf = (path: string) => /\w+/.exec(folder === "lib/pool" ? basename(path) : path)![0];
    const levelOf = (file: string) =>
      levels.findIndex((names) => names.split(" ").includes(partOf(file.slice(folder.length + 1))));
    for (const file of FILES.filter(isInside)) {
      assert(levelOf(file) >= 0, `${file} has no level`);
      assertEquals(
        importsOf(file).filter((imported) => isInside(imported) && levelOf(imported) < levelOf(file)),
        [],
        file,
      );
    }
  });
}

Deno.test("no file imports itself, by any route", () => {
  const clean = new Set<string>();
  const visit = (file: string, route: Array<string>) => {
    assert(!route.includes(file), [...route.slice(route.indexOf(file)), file].join(" → "));
    if (!clean.has(file)) { for (const imported of importsOf(file)) visit(imported, [...route, file]); }
    clean.add(file);
  };
  for (const file of FILES) visit(file, []);
});

Deno.test("the scheduler knows a pool only by its service, and bullmq/ the library only by its exports", () => {
  const outside = (folder: string) =>
    FILES.filter((file) => file.startsWith(folder)).flatMap(importsOf).filter((file) => !file.startsWith(folder));
  const ofPool = outside("lib/scheduler/").filter((file) => /^lib\/(calls|pool|thread|runner|channel)\//.test(file));
  assertEquals(
    new Set(ofPool),
    new Set(["lib/calls/operations.ts", "lib/calls/service.ts", "lib/calls/thread_pool.ts", "lib/pool/types.ts"]),
  );
  assertEquals(outside("bullmq/"), []);
});

const CONFINED: Array<[what: string, pattern: RegExp, places: Array<string>]> = [
  ["Atomics", /Atomics\./, ["lib/channel/", "lib/platform/threads/output.ts"]],
  ["imports that a bundler for browsers refuses", /^import (?!type)[^;]*"node:/m, ["bullmq/"]],
  ["Effect's private ids", /~effect/, ["lib/platform/"]],
  ["the clock that tests replace", /performance\.now/, ["bullmq/", "lib/platform/time/clock.ts"]],
  ["the class of a queue or a thread", /instanceof (Fifo|PriorityQueue|\w*Thread\b(?!Crashed))/, []],
  ["writes to a Ref", /Ref\.(modify|set|update)/, ["lib/lifecycle/ctl.ts"]],
  ["the count of threads", /"(add|remove)Worker"/, ["lib/lifecycle/ctl.ts", "lib/pool/workers.ts"]],
  ["filling the pool's windows", /backlog\.mirror\(/, ["lib/pool/dispatcher.ts", "lib/pool/executor.ts"]],
  ["Effect's barrel and internals", /from "effect(\/internal[^"]*|\/MutableRef)?"/, []],
];
for (const [what, pattern, places] of CONFINED) {
  Deno.test(`confined: ${what}`, () => {
    assertEquals(
      FILES.filter((file) => pattern.test(codeOf(file)) && !places.some((place) => file.startsWith(place))),
      [],
    );
  });
}
