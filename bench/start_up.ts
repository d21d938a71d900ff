/** A whole program that imports a pool, runs one task on one thread, and closes it. */
import { withPackage } from "./installed.ts";
import { millisOf } from "./measure.ts";
import { aim, DENO_FLAGS, figure, type Launcher, printTable, probe, ROUNDS } from "./probe.ts";

/** Each run is short, so there are more of them. */
const RUNS = 5 * ROUNDS;
const MOST_MEMORY = 1.45;

/** A runtime's two rows. `run` gives the output of one of the programs in `start/`. */
async function rowsOf(label: string, target: number, run: (file: string) => Promise<string>): Promise<string[][]> {
  const launch: Launcher = async (name) => {
    let output = "";
    const millis = await millisOf(async () => output = await run(`${name}.js`));
    const [result, kilobytes] = output.trim().split(" ").map(Number);
    if (result !== 42) throw new Error(`Wrong result from ${name}.js: ${output}`);
    return JSON.stringify({ millis, megabytes: kilobytes / 1024 });
  };
  const programs = { spindle: ["spindle"], piscina: ["piscina"], floor: ["floor"] };
  const { spindle, piscina, floor } = await probe(programs, launch, RUNS);
  return ([["millis", "ms", target], ["megabytes", "MB", MOST_MEMORY]] as const).map(([key, unit, most]) => {
    const ratio = spindle[key] / piscina[key], figures = [spindle, piscina, floor].map((it) => figure(it[key]));
    return [`${label}, ${unit}`, ...figures, `${figure(ratio)}×`, aim(`${most}× or less`, ratio <= most)];
  });
}

async function fromSource(file: string): Promise<string> {
  const args = ["run", ...DENO_FLAGS, `${import.meta.dirname}/start/${file}`];
  return new TextDecoder().decode(
    (await new Deno.Command(Deno.execPath(), { args, stderr: "inherit" }).output()).stdout,
  );
}

/** The npm package needs the other runtimes, which take minutes to install. */
export async function measureStart(withNpmPackage: boolean): Promise<void> {
  const rows = await rowsOf("Deno, from source", 1.6, fromSource);
  if (withNpmPackage) {
    await withPackage(async (app) => {
      rows.push(
        ...await rowsOf("Deno", 1.6, (file) => app.run("deno", "run", "-A", `bench/start/${file}`)),
        ...await rowsOf("Node", 2, (file) => app.run("node", `bench/start/${file}`)),
        ...await rowsOf("Bun", 1.8, (file) => app.run("bun", `bench/start/${file}`)),
      );
    });
  }
  printTable("Start-up: import, one task on one thread, close.", [
    ["The whole process", "Spindle", "piscina", "Effect and a bare thread", "Ratio", "Target"],
    ...rows,
  ]);
}
