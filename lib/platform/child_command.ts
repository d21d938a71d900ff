/** The arguments that make this runtime run a module's `main`, in a child process. */
import process from "node:process";
import { fileURLToPath, pathToFileURL } from "node:url";

/**
 * Deno finds a program's config file and `package.json` from where its main module is. So the child is told to run a
 * file beside the host's, which does not exist, and never gets that far: its program is preloaded, and waits for good.
 */
export function childArguments(url: string, flags: ReadonlyArray<string>, heapMegabytes: number): Array<string> {
  const heap = heapMegabytes < Infinity ? [`--max-old-space-size=${heapMegabytes}`] : [];
  const specifier = JSON.stringify(url);
  if (!("Deno" in globalThis)) {
    // Bun prints frames of its own for an uncaught error, and an entry's `data:` URL would fill all that the host keeps.
    const fail = "(error) => { console.error(error?.stack ?? error); process.exit(1); }";
    const script = `import(${specifier}).then(({ main }) => main()).catch(${fail})`;
    return [...flags, ...heap, "-e", script, "--", ...process.argv.slice(1)];
  }
  const start = `import { main } from ${specifier}; await main(); await new Promise(() => {});`;
  const folder = mainFolder(), beside = folder.protocol === "file:" ? fileURLToPath(folder) : `${process.cwd()}/`;
  return [
    ...["run", "--quiet", "--no-prompt", ...flags, ...heap.map((flag) => `--v8-flags=${flag}`)],
    ...["--preload", `data:text/javascript,${encodeURIComponent(start)}`, `${beside}$spindle.js`, ...Deno.args],
  ];
}

/** Where Deno's main module is. A thread is not told, and a `data:` module is nowhere: the working folder stands in. */
export function mainFolder(): URL {
  return URL.parse("./", Deno.mainModule) ?? pathToFileURL(`${process.cwd()}/`);
}

/** True in the output of `deno compile` or `bun build --compile`, whose executable runs nothing but its own program. */
export function isCompiled(): boolean {
  return "Deno" in globalThis ? Deno.build.standalone : /^file:\/\/\/(\$bunfs|B:\/~BUN)\//.test(import.meta.url);
}
