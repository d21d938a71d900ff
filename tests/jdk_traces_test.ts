import { readFileSync } from "node:fs";
import process from "node:process";
import { replay } from "./traces/replay.ts";
import { register } from "./support/register.ts";

const file = process.env.SPINDLE_TRACES ?? new URL("./traces/traces.jsonl", import.meta.url);

for (const line of readFileSync(file, "utf8").trim().split("\n")) {
  const scenario = JSON.parse(line);
  register(`behaves as the JDK did in scenario ${scenario.index} of seed ${scenario.seed}`, () => replay(scenario));
}
