/** A whole program that imports a pool, runs one task on one thread, and closes it; and one more thread. */
import { withPackage } from "./installed.ts";
import { millisOf } from "./measure.ts";
import { aim, DENO_FLAGS, figure, type Figures, type Launcher, printTable, probe, ROUNDS } from "./probe.ts";

/** Each run is short, so there are more of them. */
const RUNS = 5 * ROUNDS;
/** A process's peak memory starts at its parent's, so a shell comes between. */
const IN_SHELL = ["-c", `"$0" "$@"; exit`];

/** Gives the output of one of the programs in `start/`. */
type Run = (file: string, ...args: Array<string>) => Promise<string>;

/** A row for time and one for memory. The first pool is Spindle, and the second piscina. */
function rowsOf(label: string, pools: ReadonlyArray<Figures>, most: Figures): Array<Array<string>> {
  return [["millis", "ms"], ["megabytes", "MB"]].map(([key, unit]) => {
    const ratio = pools[0][key] / pools[1][key], target = aim(`${most[key]}× or less`, ratio <= most[key]);
    return [`${label}, ${unit}`, ...pools.map((pool) => figure(pool[key])), `${figure(ratio)}×`, target];
  });
}

async function wholeProgram(label: string, target: number, run: Run): Promise<Array<Array<string>>> {
  const launch: Launcher = async (name) => {
    let output = "";
    const millis = await millisOf(async () => output = await run(`${name}.js`));
    const [result, kilobytes] = output.trim().split(" ").map(Number);
    if (result !== 42) throw new Error(`Wrong result from ${name}.js: ${output}`);
    return JSON.stringify({ millis, megabytes: kilobytes / 1024 });
  };
  const figures = await probe({ spindle: ["spindle"], piscina: ["piscina"], floor: ["floor"] }, launch, RUNS);
  return rowsOf(label, Object.values(figures), { millis: target, megabytes: 1.45 });
}

async function oneMoreThread(label: string, run: Run): Promise<Array<Array<string>>> {
  const figures = await probe({ spindle: ["spindle"], piscina: ["piscina"] }, (name) => run("threads.js", name));
  return rowsOf(label, Object.values(figures), { millis: 1.2, megabytes: 1.1 });
}

const fromSource: Run = async (file, ...rest) => {
  const args = [...IN_SHELL, Deno.execPath(), "run", ...DENO_FLAGS, `${import.meta.dirname}/start/${file}`, ...rest];
  return new TextDecoder().decode((await new Deno.Command("sh", { args, stderr: "inherit" }).output()).stdout);
};

/** The npm package needs the other runtimes, which take minutes to install. */
export async function measureStart(withNpmPackage: boolean): Promise<void> {
  const programs: Array<Array<string>> = [], threads: Array<Array<string>> = [];
  const measure = async (label: string, target: number, run: Run): Promise<void> => {
    programs.push(...await wholeProgram(label, target, run));
    threads.push(...await oneMoreThread(label, run));
  };
  await measure("Deno, from source", 1.6, fromSource);
  if (withNpmPackage) {
    await withPackage(async (app) => {
      const on = (...command: Array<string>): Run => (file, ...args) =>
        app.run("sh", ...IN_SHELL, ...command, `bench/start/${file}`, ...args);
      await measure("Deno", 1.6, on("deno", "run", "-A"));
      await measure("Node", 2, on("node"));
      await measure("Bun", 1.8, on("bun"));
    });
  }
  printTable("Start-up: import, one task on one thread, close.", [
    ["The whole process", "Spindle", "piscina", "Effect and a bare thread", "Ratio", "Target"],
    ...programs,
  ]);
  printTable("One more thread: the time to its first result, and its memory when idle.", [
    ["One more thread", "Spindle", "piscina", "Ratio", "Target"],
    ...threads,
  ]);
}
