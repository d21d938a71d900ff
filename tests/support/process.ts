import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { fileURLToPath } from "node:url";

/** A path in the repository. */
export const pathOf = (relative: string) => fileURLToPath(new URL(`../../${relative}`, import.meta.url));

export const IMPORT_MAP = ["--frozen", "--import-map", pathOf("tests/offline/imports.json")];

/** Starts Deno in the repository. A run that hangs is ended after two minutes. */
export function spawnDeno(args: Array<string>, options: Deno.CommandOptions = {}) {
  const child = new Deno.Command(Deno.execPath(), {
    args,
    cwd: pathOf(""),
    stdin: "null",
    stdout: "piped",
    stderr: "piped",
    ...options,
    env: { NO_COLOR: "1", ...options.env },
  }).spawn();
  const timer = setTimeout(() => child.kill("SIGKILL"), 120_000);
  child.status.then(() => clearTimeout(timer));
  return child;
}

export async function finished(child: Deno.ChildProcess) {
  const { code, stdout, stderr } = await child.output(), decoder = new TextDecoder();
  return { code, stdout: decoder.decode(stdout).trim(), stderr: decoder.decode(stderr).trim() };
}

/** Runs a program of the repository to its end, by default with read permission alone. */
export function runProgram(path: string, args: Array<string> = [], flags = ["--allow-read"]) {
  return finished(spawnDeno(["run", "--quiet", ...IMPORT_MAP, ...flags, pathOf(path), ...args]));
}

/** Reads a child's output until `pattern` matches all that has come. `rest` reads to the end, and gives it all. */
export function follow(output: ReadableStream<BufferSource>) {
  const reader = output.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  const more = () => reader.read().then(({ value, done }) => (text += value ?? "", !done));
  return {
    async until(pattern: RegExp) {
      while (!pattern.test(text)) if (!await more()) throw new Error(`${pattern} never came in: ${text}`);
      return pattern.exec(text)!;
    },
    async rest() {
      while (await more());
      return text;
    },
  };
}

/** A new folder, removed by `using`. */
export function temporaryFolder() {
  const path = mkdtempSync(`${tmpdir()}/spindle-`);
  return { path, [Symbol.dispose]: () => rmSync(path, { recursive: true }) };
}

/** The files under a folder of the repository that end in `suffix`, as paths from its root. */
export function sourceFiles(folder: string, suffix: string): Array<string> {
  return [...Deno.readDirSync(pathOf(folder))].flatMap(({ name, isDirectory }) =>
    isDirectory ? sourceFiles(`${folder}/${name}`, suffix) : name.endsWith(suffix) ? [`${folder}/${name}`] : []
  );
}
