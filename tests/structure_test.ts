import { assert, assertEquals } from "@std/assert";
import { dirname, join } from "node:path/posix";
import { pathOf, sourceFiles } from "./support/process.ts";

const LEVELS = [
  "remote",
  "executors",
  "scheduler",
  "calls",
  "pool",
  "thread",
  "runner",
  "queue",
  "channel",
  "lifecycle",
  "codec",
  "validate",
  "platform",
  "errors",
  "task",
  "definition",
];

const texts = new Map(sourceFiles("lib", ".ts").map((file) => [file, Deno.readTextFileSync(pathOf(file))]));
const importsOf = (file: string) =>
  [...texts.get(file)!.matchAll(/^(?:import|export)[^;]*?"(\.[^"]+)";/gm)].map(([, path]) => join(dirname(file), path));
const levelOf = (file: string) => LEVELS.indexOf(/^lib\/(\w+)/.exec(file)![1]);

Deno.test("imports run down the levels, never up", () => {
  for (const file of texts.keys()) {
    assert(levelOf(file) >= 0, `${file} has no level`);
    assertEquals(importsOf(file).filter((imported) => levelOf(imported) < levelOf(file)), [], file);
  }
});

Deno.test("no file imports itself, by any route", () => {
  const clean = new Set<string>();
  const visit = (file: string, route: Array<string>) => {
    assert(!route.includes(file), [...route.slice(route.indexOf(file)), file].join(" → "));
    if (!clean.has(file)) { for (const imported of importsOf(file)) visit(imported, [...route, file]); }
    clean.add(file);
  };
  for (const file of texts.keys()) visit(file, []);
});

Deno.test("only the channel touches Atomics, and nothing imports Effect's barrel or internals", () => {
  for (const [file, text] of texts) {
    const code = text.replace(/^\s*(\/\*\*|\*|\/\/).*/gm, "");
    assert(file.startsWith("lib/channel/") || !code.includes("Atomics."), file);
    assert(!/from "effect(\/internal[^"]*)?"/.test(code), file);
  }
});
