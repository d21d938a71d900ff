/** Runs the measuring processes, and lays their figures out. */
import { median } from "./statistics.ts";

export type Figures = Record<string, number>;

/** How many processes each figure is the median of. */
export const ROUNDS: number = Number(Deno.env.get("ROUNDS") ?? 3);

/** Runs a probe in a process of its own, and gives its output. */
export type Launcher = (name: string, args: Array<string>) => Promise<string>;

const here = import.meta.dirname;
export const DENO_FLAGS = [
  "--quiet",
  "--frozen",
  "--lock",
  `${here}/deno.lock`,
  "--import-map",
  `${here}/imports.json`,
  "-A",
];

/** On a terminal it is one line, which the next table replaces. Elsewhere each process is a dot. */
function showProgress(done: number, all: number): void {
  const line = done === all ? "\r\x1b[K" : `\rMeasuring: ${done} of ${all} processes`;
  Deno.stderr.writeSync(new TextEncoder().encode(Deno.stderr.isTerminal() ? line : done === all ? "\n" : "."));
}

async function onDeno(name: string, args: Array<string>): Promise<string> {
  const { success, stdout, stderr } = await new Deno.Command(Deno.execPath(), {
    args: ["run", ...DENO_FLAGS, "--v8-flags=--expose-gc", `${here}/probes/${name}.ts`, ...args],
    signal: AbortSignal.timeout(180_000),
  }).output();
  const decoder = new TextDecoder();
  if (!success) throw new Error(`The probe ${name} ${args.join(" ")} failed:\n${decoder.decode(stderr)}`);
  return decoder.decode(stdout);
}

/** Runs each probe in a process of its own, in turns so that noise falls on all alike, and gives the medians. */
export async function probe<Name extends string>(
  probes: Record<Name, ReadonlyArray<string | number>>,
  launch: Launcher = onDeno,
  rounds: number = ROUNDS,
): Promise<Record<Name, Figures>> {
  const names = Object.keys(probes) as Array<Name>, samples = names.map((): Array<Figures> => []);
  for (let round = 0; round < rounds; round++) {
    for (const [i, name] of names.entries()) {
      showProgress(round * names.length + i, rounds * names.length);
      const [file, ...args] = probes[name].map(String);
      samples[i].push(JSON.parse((await launch(file, args)).trim().split("\n").at(-1)!));
    }
  }
  showProgress(1, 1);
  const medians = (runs: Array<Figures>): Figures =>
    Object.fromEntries(Object.keys(runs[0]).map((key) => [key, median(runs.map((run) => run[key]))]));
  return Object.fromEntries(names.map((name, i) => [name, medians(samples[i])])) as Record<Name, Figures>;
}

/** Three significant digits. */
export function figure(value: number): string {
  return value.toLocaleString("en", { maximumSignificantDigits: 3 });
}

/** Prints a Markdown table. */
export function printTable(title: string, rows: Array<Array<string>>): void {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const line = (cells: Array<string>): string => `| ${cells.map((cell, i) => cell.padEnd(widths[i])).join(" | ")} |`;
  const [head, ...body] = rows.map(line);
  console.log([`\n${title}\n`, head, line(widths.map((width) => "-".repeat(width))), ...body].join("\n"));
}

/** A target, marked if it was missed. */
export function aim(text: string, met: boolean): string {
  return met ? text : `${text} (missed)`;
}
