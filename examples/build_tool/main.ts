/**
 * Copies a module and all that it imports into one flat folder. Only the host knows which modules have been found, so
 * the tasks ask it to resolve their imports.
 *
 * deno run --allow-read --allow-write=out examples/build_tool/main.ts lib/task.ts out
 */
import { mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import process from "node:process";
import { createPool } from "@spindle/executor/promises";
import { callback } from "@spindle/executor/task";
import { tasks } from "./tasks.ts";

const [entry, output] = process.argv.slice(2);
if (output === undefined) {
  console.error("Usage: main.ts <entry module> <output folder>");
  process.exit(2);
}
mkdirSync(output, { recursive: true });

await using pool = createPool({ concurrency: 4 });
const names = new Map<string, string>(), builds: Array<Promise<void>> = [], failures: Array<string> = [];
let done = 0;

function drawProgress(): void {
  const bar = "#".repeat(Math.round(30 * done / names.size)).padEnd(30);
  process.stderr.write(`\r[${bar}] ${done} of ${names.size}`);
}

/** A module's name in the output. One that is new is built too. */
function nameOf(path: string): string {
  if (!names.has(path)) {
    names.set(path, `${names.size}_${basename(path)}`);
    builds.push(build(path).catch((error) => void failures.push(`${path}: ${error.message}`)));
  }
  return names.get(path)!;
}

async function build(path: string): Promise<void> {
  const resolveImport = (specifier: string): string =>
    specifier.startsWith(".") ? `./${nameOf(resolve(dirname(path), specifier))}` : specifier;
  const text = await pool.run(tasks.compile({ path, resolve: callback(resolveImport) }));
  writeFileSync(join(output, names.get(path)!), text);
  done++;
  drawProgress();
}

nameOf(resolve(entry));
for (const started of builds) await started; // The list grows meanwhile.
console.error(["", ...failures].join("\n"));
console.log(`Built ${done} modules. The entry is ${join(output, nameOf(resolve(entry)))}`);
process.exitCode = failures.length > 0 ? 1 : 0;
