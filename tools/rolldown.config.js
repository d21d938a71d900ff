// How `pack.ts` merges the modules. It runs in the folder that `deno pack` has made.
import { readFileSync } from "node:fs";

const { exports } = JSON.parse(readFileSync("package.json", "utf8"));
/** Threads import these by URL, so they keep their places, as the package's exports do. */
const BY_URL = ["main", "child", "guard", "effect_runner"].map((name) => `./lib/runner/${name}.js`);
/** Nothing calls this. A build that traces imports then ships those files, and a bundler drops it. */
const NAMES_THREADS_CODE = `export const threadsCode = () => [${BY_URL.map((file) => `import(".${file}")`)}];`;
const entries = [...Object.values(exports).map((entry) => entry.default), ...BY_URL];

/** Each part has a module and all that this imports, short of what an earlier part has. */
const PARTS = { task: /lib.task\.js$/, thread: /runner.main\.js$/, pool: /lib.promises\.js$/ };

export default {
  input: Object.fromEntries(entries.map((file) => [file.slice("./".length, -".js".length), file])),
  platform: "node",
  external: /^effect\//,
  preserveEntrySignatures: "strict",
  experimental: { chunkOptimization: false },
  output: {
    dir: "../merged",
    // `lib/home.ts` knows a part by this name.
    chunkFileNames: "lib/spindle.part.[name].js",
    comments: false,
    footer: ({ name }) => name === "pool" ? NAMES_THREADS_CODE : "",
    codeSplitting: {
      groups: Object.entries(PARTS).map(([name, test], index) => ({ name, test, priority: 3 - index })),
    },
  },
};
