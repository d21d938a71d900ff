/** The arguments that make this runtime run a module's `main`, in a child process. */
import { builtIn, process } from "../process.ts";

const { fileURLToPath, pathToFileURL } = builtIn("node:url");

/** A service manager sends these to every process of a service. Only the host decides what follows. */
export const HOSTS_SIGNALS: ReadonlyArray<string> = ["SIGTERM", "SIGINT", "SIGHUP"];

/** As in a thread, a module's own listeners do not hear them either: most would exit, or close what a task is using. */
const IGNORE_SIGNALS = `for (const signal of ${JSON.stringify(HOSTS_SIGNALS)}) {
  process.removeAllListeners(signal).on(signal, () => {});
  process.on("newListener", (name, listener) => name === signal && queueMicrotask(() => process.off(name, listener)));
}`;

/** What the paths in the host's own flags are relative to, whatever `chdir` it calls later. */
export const FIRST_FOLDER: string = (() => {
  try {
    return process.cwd();
  } catch {
    return "/"; // It has been removed, which must not keep Spindle from loading.
  }
})();

/** V8 collects harder as its heap nears this share of the limit. Without one, garbage alone could pass it. */
const HEAP_SHARE = 0.75;
/** Otherwise V8 frees dead buffers in the background, and a task can make hundreds of megabytes more meanwhile. */
const PROMPT_COLLECTION = ["--no-incremental-marking", "--no-concurrent-array-buffer-sweeping"];

/** Under Node and Bun, the child changes to the folder `moveTo` once its flags have been read. */
export function childArguments(
  url: string,
  flags: ReadonlyArray<string>,
  memoryLimit: number,
  moveTo?: string,
): Array<string> {
  const heap = `--max-old-space-size=${Math.ceil(HEAP_SHARE * memoryLimit)}`;
  const v8 = memoryLimit < Infinity ? [heap, ...PROMPT_COLLECTION] : [], json = JSON.stringify;
  if (!("Deno" in globalThis)) {
    // `-e` makes globals of CommonJS's names and of the built-in modules. And a task's `fork` passes `execArgv` on.
    // Bun prints frames of its own for an uncaught error, and an entry's `data:` URL would fill all that the host keeps.
    const script = `${IGNORE_SIGNALS} import("node:module").then(async ({ builtinModules }) => {
      for (const name of [...builtinModules, "ffi", "jsc", "sqlite", "require", "exports", "__dirname", "__filename"]) {
        if (!["console", "crypto", "process"].includes(name)) delete globalThis[name];
      }
      process.execArgv = ${json(flags)};
      ${moveTo === undefined ? "" : `process.chdir(${json(moveTo)});`}
      await (await import(${json(url)})).main();
    }).catch((error) => { console.error(error?.stack ?? error); process.exit(1); })`;
    return [...flags, ...v8, "-e", script.replace(/\n */g, " "), "--", ...process.argv.slice(1)];
  }
  // Deno finds a program's config file and `package.json` from where its main module is. So the child is told to run a
  // file beside the host's, which does not exist, and never gets that far: its program is preloaded, and waits for good.
  const start = `import { main } from ${json(url)}; ${IGNORE_SIGNALS} await main(); await new Promise(() => {});`;
  const folder = mainFolder(), beside = folder.protocol === "file:" ? fileURLToPath(folder) : `${process.cwd()}/`;
  return [
    ...["run", "--quiet", "--no-prompt", ...flags, ...v8.length > 0 ? [`--v8-flags=${v8.join()}`] : []],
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
