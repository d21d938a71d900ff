/** deno task bench [throughput] [awaiting] [subtasks] [costs] [scheduler] [row…]. With no argument it runs everything. */
import { cpus } from "node:os";
import { compare } from "./comparison.ts";
import { measurePool, measureScheduler } from "./costs.ts";
import { millisOf } from "./measure.ts";
import { ROUNDS } from "./probe.ts";
import { rowsFor } from "./rows.ts";
import { measureAwaiting, measureSubtasks } from "./threads.ts";
import { burn } from "./work.ts";

const SECTIONS = ["throughput", "awaiting", "subtasks", "costs", "scheduler"], ROWS = Object.keys(rowsFor(1));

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
const rows = ROWS.filter((row) => wanted("throughput") || wanted(row));
if (rows.length > 0) {
  const results = await compare(roundsPerMicro, rows);
  if (wanted("throughput")) {
    Deno.writeTextFileSync(new URL("./last_run.json", import.meta.url), JSON.stringify(results));
  }
}
if (wanted("awaiting")) await measureAwaiting(roundsPerMicro);
if (wanted("subtasks")) await measureSubtasks(roundsPerMicro);
if (wanted("costs")) await measurePool(roundsPerMicro);
if (wanted("scheduler")) await measureScheduler();
