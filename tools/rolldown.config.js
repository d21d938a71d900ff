// How `pack.ts` merges the modules. It runs in the folder that `deno pack` has made.
import { readFileSync } from "node:fs";

const { exports } = JSON.parse(readFileSync("package.json", "utf8"));
/** Threads import these by URL, so they keep their places, as the package's exports do. */
const BY_URL = ["main", "child", "guard", "effect_runner"].map((name) => `./lib/runner/${name}.js`);
/** Nothing calls this. A build that traces imports then ships those files, and a bundler drops it. */
const NAMES_THREADS_CODE = `export const threadsCode = () => [${BY_URL.map((file) => `import(".${file}")`)}];`;
const EXPORTED = Object.values(exports).map((entry) => entry.default);

/** Each part has a module and all that this imports, short of what an earlier part has. */
const TASK = { name: "task", test: /lib.task\.js$/ }, POOL = { name: "pool", test: /lib.promises\.js$/ };
const THREAD = { name: "thread", test: /(runner.main|threads.entry)\.js$/ };
/** A page needs the codec, and little else of what a Worker does. */
const IN_BOTH =
  "outcome top_level run decode trailer protocol window timers turns async_context on_demand reply_bytes parcels messages.guard"
    .split(" ");
const CODEC = { name: "codec", test: new RegExp(`\\b(${IN_BOTH.join("|")})\\.js$`) };
const WORKER = { name: "worker", test: /runner.browser\.js$/ };

function build(files, folder, parts, output) {
  return {
    input: Object.fromEntries(files.map((file) => [folder + file.slice("./".length, -".js".length), file])),
    platform: "node",
    external: /^effect\//,
    preserveEntrySignatures: "strict",
    experimental: { chunkOptimization: false },
    output: {
      dir: "../merged",
      // `lib/home.ts` knows a part by this name.
      chunkFileNames: `${folder}lib/spindle.part.[name].js`,
      comments: false,
      ...output,
      codeSplitting: { groups: parts.map((part, index) => ({ ...part, priority: parts.length - index })) },
    },
  };
}

/** Any other module matters only for what it exports. */
const IMPORTED_FOR_EFFECT = /(effect_values|config_error)\.js$/;

/** With the runtime known, all that is for the others drops out. */
const forBrowsers = {
  name: "for browsers",
  transform: (code, file) => ({
    // `IS_BROWSER` is left as it is in the lists of imports, and where it is declared.
    code: code.replace(/(?<!const |import \{[^}]*)\bIS_BROWSER\b/g, "true").replace(
      /"(Deno|Bun)" in globalThis/g,
      "false",
    ),
    moduleSideEffects: IMPORTED_FOR_EFFECT.test(file),
  }),
};

/** Bun does not transpile a file with this first line, and reads it as Latin-1. */
const FOR_BUN = "// @bun";

/** V8 gains too, since one wide character has it keep a whole file in two bytes per character. */
const inAscii = {
  name: "in ASCII",
  generateBundle(_, chunks) {
    const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
    for (const chunk of Object.values(chunks)) chunk.code = chunk.code.replace(/[\u0080-\uffff]/g, escape);
  },
};

export default [
  build([...EXPORTED, ...BY_URL], "", [TASK, THREAD, POOL], {
    postBanner: FOR_BUN,
    footer: ({ name }) => name === "pool" ? NAMES_THREADS_CODE : "",
    plugins: [inAscii],
  }),
  { ...build(EXPORTED, "browser/", [TASK, CODEC, WORKER, POOL]), plugins: [forBrowsers] },
];
