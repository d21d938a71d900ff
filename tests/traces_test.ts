import { replay } from "./traces/replay.ts";

const file = Deno.env.get("SPINDLE_TRACES") ?? new URL("./traces/traces.jsonl", import.meta.url);

for (const line of Deno.readTextFileSync(file).trim().split("\n")) {
  const scenario = JSON.parse(line);
  Deno.test(`behaves as the JDK did in scenario ${scenario.index} of seed ${scenario.seed}`, () => replay(scenario));
}
