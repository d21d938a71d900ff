// The two moments at which a thread can find that the host has condemned it while it loads.
import { assertEquals } from "@std/assert";
import { encode } from "../lib/codec/encode.ts";
import { Kind } from "../lib/channel/protocol.ts";
import { NO_CLASSES } from "../lib/definition.ts";
import { Run } from "../lib/runner/run.ts";
import { Runner } from "../lib/runner/runner.ts";

const steps: Array<string> = [];
Object.assign(globalThis, { steps });

/** Runs the one task of a new module, and gives how it ended and what happened on the way. */
async function runFirstTask(condemned: "beforeLoading" | "whileLoading" | "never") {
  const source = `import { defineTasks } from "${import.meta.resolve("@spindle/executor/task")}"; // ${condemned}
    steps.push("loaded");
    defineTasks(import.meta, { task: () => steps.push("ran") });`;
  const definition = { id: 0, url: `data:text/javascript,${encodeURIComponent(source)}`, name: "task", isMain: false };
  const run = new Run({
    threadName: "thread",
    interrupted: false,
    send() {},
    begin() {},
    listen() {},
    family: undefined!,
    setLoading: (loading) => condemned === "never" || (loading && condemned === "whileLoading"),
  });
  const payload = encode(undefined, NO_CLASSES);
  const runner = new Runner(payload, ({ url }) => import(url), () => import("../lib/runner/effect_runner.ts"));
  const { kind } = await runner.run({ definition, flags: 0, payload }, run);
  return [kind, steps.splice(0)];
}

Deno.test("a condemned thread starts no loading, and calls no handler after one", async () => {
  assertEquals(await runFirstTask("beforeLoading"), [Kind.Interrupted, []]);
  assertEquals(await runFirstTask("whileLoading"), [Kind.Interrupted, ["loaded"]]);
  assertEquals(await runFirstTask("never"), [Kind.Value, ["loaded", "ran"]]);
});
