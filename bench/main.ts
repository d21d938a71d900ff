/** deno task bench [throughput] [promises] [awaiting] [subtasks] [costs] [scheduler] [row…]. */
import { cpus } from "node:os";
import { compare, type Result } from "./comparison.ts";
import { measurePool, measureScheduler } from "./costs.ts";
import { millisOf } from "./measure.ts";
import { ROUNDS } from "./probe.ts";
import { PROMISE_ROWS } from "./promise_rows.ts";
import { rowsFor } from "./rows.ts";
import { measureAwaiting, measureSubtasks } from "./threads.ts";
import { burn } from "./work.ts";

const SECTIONS = ["throughput", "promises", "awaiting", "subtasks", "costs", "scheduler"],
  ROWS = Object.keys({ ...rowsFor(1), ...PROMISE_ROWS });

const unknown = Deno.args.find((arg) => ![...SECTIONS, ...ROWS].includes(arg));
if (unknown !== undefined) {
  console.error(`Cannot run ${JSON.stringify(unknown)} as it must be one of: ${[...SECTIONS, ...ROWS].join(", ")}`);
  Deno.exit(2);
}
const wanted = (name: string): boolean => Deno.args.length === 0 || Deno.args.includes(name);

let quickest = Infinity, sink = 0;
for (let i = 0; i < 30; i++) quickest = Math.min(quickest, await millisOf(() => sink ^= burn(5_000_000 + (sink & 1))));
const roundsPerMicro = 5000 / quickest;

console.log(
  `Deno ${Deno.version.deno} on ${Deno.build.target}, ${cpus().length} cores. Medians of ${ROUNDS} processes.`,
);
const results: Array<Result> = [];
for (
  const [section, api, all] of [["throughput", "spindle", rowsFor(roundsPerMicro)], [
    "promises",
    "promises",
    PROMISE_ROWS,
  ]] as const
) {
  const rows = Object.entries(all).filter(([key]) => wanted(section) || wanted(key));
  if (rows.length > 0) results.push(...await compare(api, roundsPerMicro, Object.fromEntries(rows)));
}
if (wanted("throughput") && wanted("promises")) {
  Deno.writeTextFileSync(new URL("./last_run.json", import.meta.url), JSON.stringify(results));
}
if (wanted("awaiting")) await measureAwaiting(roundsPerMicro);
if (wanted("subtasks")) await measureSubtasks(roundsPerMicro);
if (wanted("costs")) await measurePool(roundsPerMicro);
if (wanted("scheduler")) await measureScheduler();
