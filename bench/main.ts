/** deno task bench [all] [section…] [row…]. With no argument, it prints the headline rows. */
import { cpus } from "node:os";
import { measureBrowser } from "./browser.ts";
import { withBusyCore } from "./busy_core.ts";
import { compare, type Comparison, type Result } from "./comparison.ts";
import { measureFeatures, measurePool, measureScheduler } from "./costs.ts";
import { FEATURES } from "./features.ts";
import { withPackage } from "./installed.ts";
import { millisOf } from "./measure.ts";
import { type Launcher, ROUNDS } from "./probe.ts";
import { PROMISE_ROWS } from "./promise_rows.ts";
import { REAL_ROWS } from "./real_rows.ts";
import { measureResidents } from "./residents.ts";
import { rowsFor } from "./rows.ts";
import { measureStart } from "./start_up.ts";
import { measureAwaiting, measureSubtasks } from "./threads.ts";
import { burn } from "./work.ts";

const SECTIONS = [
  "all",
  "start",
  "throughput",
  "promises",
  "real",
  "busy",
  "processes",
  "features",
  "awaiting",
  "subtasks",
  "actors",
  "costs",
  "scheduler",
  "browser",
  "node",
];
const ROWS = Object.keys({ ...rowsFor(1), ...PROMISE_ROWS, ...REAL_ROWS, ...FEATURES });

const unknown = Deno.args.find((arg) => ![...SECTIONS, ...ROWS].includes(arg));
if (unknown !== undefined) {
  console.error(`Cannot run ${JSON.stringify(unknown)} as it must be one of: ${[...SECTIONS, ...ROWS].join(", ")}`);
  Deno.exit(2);
}
const wanted = (name: string): boolean => Deno.args.includes("all") || Deno.args.includes(name);

let quickest = Infinity, sink = 0;
for (let i = 0; i < 30; i++) quickest = Math.min(quickest, await millisOf(() => sink ^= burn(5_000_000 + (sink & 1))));
const roundsPerMicro = 5000 / quickest;

console.log(
  `Deno ${Deno.version.deno} on ${Deno.build.target}, ${cpus().length} cores. Medians of ${ROUNDS} processes.`,
);
if (wanted("start") || Deno.args.length === 0) await measureStart(wanted("start"));
if (Deno.args.length === 0) {
  const { number, object, short } = rowsFor(roundsPerMicro), { objects, inTurn } = PROMISE_ROWS;
  const api = (key: string) => key in PROMISE_ROWS ? "promises" : "spindle";
  await compare({ title: "Headline rows", api, rows: { number, object, short, objects, inTurn } }, roundsPerMicro);
  console.log("\n`deno task bench all` prints every table, in about 40 minutes.");
}
const comparisons: Record<string, Comparison> = {
  throughput: { title: "Throughput", api: "spindle", rows: rowsFor(roundsPerMicro) },
  promises: { title: "One promise per call", api: "promises", rows: PROMISE_ROWS },
  real: { title: "Real work", api: "promises", rows: REAL_ROWS, showsNoPool: true },
};
/** With "node" among the arguments, the rows that they name are run there instead. */
const isForNode = Deno.args.includes("node"), namesRows = Deno.args.some((arg) => ROWS.includes(arg));
const results: Array<Result> = [];
for (const [section, comparison] of Object.entries(comparisons)) {
  const rows = Object.entries(comparison.rows).filter(([key]) => wanted(section) || (wanted(key) && !isForNode));
  if (rows.length > 0) {
    results.push(...await compare({ ...comparison, rows: Object.fromEntries(rows) }, roundsPerMicro));
  }
}
if (Object.keys(comparisons).every(wanted)) {
  Deno.writeTextFileSync(new URL("./last_run.json", import.meta.url), JSON.stringify(results));
}
if (wanted("busy")) {
  const { single } = rowsFor(roundsPerMicro), title = "While another process keeps a core busy";
  await withBusyCore(() =>
    compare({ title, api: "spindle", rows: { single: { ...single, target: 1 } } }, roundsPerMicro)
  );
}
if (wanted("processes")) {
  const { inTurn, objects, ascii } = PROMISE_ROWS, peers = ["tinypool_processes", "workerpool_processes"];
  const rows = { inTurn: { ...inTurn, target: 1 }, objects: { ...objects, target: 2 }, ascii: { ...ascii, target: 1 } };
  await compare({ title: "Processes", api: "promises_processes", peers, rows }, roundsPerMicro);
}
const features = Object.keys(FEATURES).filter((key) => wanted("features") || wanted(key));
if (features.length > 0) await measureFeatures(features);
if (wanted("awaiting")) await measureAwaiting(roundsPerMicro);
if (wanted("subtasks")) await measureSubtasks(roundsPerMicro);
if (wanted("actors")) await measureResidents();
if (wanted("costs")) await measurePool(roundsPerMicro);
if (wanted("scheduler")) await measureScheduler();
if (wanted("browser")) await measureBrowser();
if (wanted("node")) {
  await withPackage(async (app) => {
    const version = await app.run("node", "-v");
    const launch: Launcher = (name, args) => app.run("node", `bench/probes/${name}.ts`, ...args);
    for (const { title, api, rows: all } of Object.values(comparisons)) {
      const rows = Object.entries(all).filter(([key, { ofBare }]) => !ofBare && (!namesRows || wanted(key)));
      const comparison = { title: `${title}, under Node ${version}`, api, peers: ["piscina", "tinypool"], launch };
      if (rows.length > 0) await compare({ ...comparison, rows: Object.fromEntries(rows) }, roundsPerMicro);
    }
  });
}
