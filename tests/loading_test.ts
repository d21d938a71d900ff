// What each entry point loads at its start. A module that is new to a list costs every program, or every thread.
import { assertEquals } from "@std/assert";
import { dirname, join } from "node:path/posix";
import { pathOf, runProgram } from "./support/process.ts";

/** All that a module imports at once, by any route. Types and dynamic imports do not count. */
function loadedBy(entry: string): Array<string> {
  const found = new Set([entry]), statement = /^(?:import|export)(?! type\b)(?: [^;]*? from)? "([^"]+)";/gm;
  for (const file of found) {
    if (!file.endsWith(".ts")) continue;
    const text = Deno.readTextFileSync(pathOf(file));
    for (
      const [, path] of [...text.matchAll(statement), ...text.matchAll(/^(?:export )?const .*\bbuiltIn\("(.*?)"\)/gm)]
    ) {
      found.add(path.startsWith(".") ? join(dirname(file), path) : path);
    }
  }
  return [...found].sort();
}

const words = (text: string) => text.match(/\S+/g) ?? [];
/** `effect/Effect` loads all of these itself, but for the last three, which are small. */
const CORE = `Cause Clock Context Data Deferred Duration Effect Exit Formatter Function Layer Metric Option Pull
  References Scope Tracer Fiber LogLevel Ref`;
const VALUES = "BigDecimal Chunk DateTime HashMap HashSet Redacted Result";
const IN_EVERY_THREAD = "async_hooks buffer perf_hooks timers worker_threads";
const OF_THREADS =
  "channel channel/memory channel/subtasks codec platform platform/effect platform/threads platform/time";

const ENTRIES = {
  "lib/task.ts": { effect: "", node: "", folders: "platform task" },
  "lib/runner/main.ts": { effect: "", node: IN_EVERY_THREAD, folders: `${OF_THREADS} runner` },
  "lib/thread.ts": {
    effect: "",
    node: IN_EVERY_THREAD,
    folders: `${OF_THREADS} channel/messages platform/process runner`,
  },
  "lib/runner/effect_runner.ts": {
    effect: `${VALUES} Cause Clock Context Data Duration Effect Exit Fiber Layer LogLevel Option Pipeable References
      Scope Tracer`,
  },
  "lib/promises.ts": {
    effect: `${CORE} Pipeable`,
    node: `${IN_EVERY_THREAD} path url`,
    folders:
      `${OF_THREADS} calls calls/actors calls/callbacks calls/insight calls/loops calls/map calls/stream lifecycle pool pool/affinity pool/context pool/share pool/slots
      pool/subtasks platform/process promises queue runner task thread thread/process`,
  },
  "mod.ts": { effect: `${CORE} ${VALUES} ConfigProvider Cron Pipeable Scheduler Stream` },
};

for (const [entry, lists] of Object.entries(ENTRIES)) {
  Deno.test(`${entry} loads only what is listed`, () => {
    const matches = (pattern: RegExp) => [...new Set(loadedBy(entry).flatMap((it) => pattern.exec(it)?.[1] ?? []))];
    const actual = { effect: matches(/^effect\/(.*)/), node: matches(/^node:(.*)/), folders: matches(/^lib\/(.*)\//) };
    for (const [kind, names] of Object.entries(lists)) {
      assertEquals(actual[kind as "node"].sort(), words(names).sort(), kind);
    }
  });
}

for (const kind of ["threads", "processes", "callerRuns"]) {
  Deno.test(`the host loads Effect's values when a task first gives one (${kind})`, async () => {
    const { stdout, stderr } = await runProgram("tests/programs/on_demand.ts", [kind], ["-A"]);
    assertEquals([stdout, stderr], ["true true true true true", ""]);
  });
}
