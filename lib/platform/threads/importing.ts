/** A thread imports with the runtime alone, where the host may have had a dev server, a test runner or a bundler. */
import { builtIn, IS_BROWSER } from "../process.ts";

const LEFT_OUT = "If a build has left this file out, keep Spindle out of the bundle, and ship the task module with " +
  `all that it imports. For Next.js, that is serverExternalPackages: ["@spindle/executor"] and ` +
  "outputFileTracingIncludes. See Spindle's docs/installing.md.";
const NEEDS_LOADER = "A thread imports with the runtime alone, without the aliases and transforms of a dev server or " +
  `a test runner. For TypeScript and tsconfig's "paths", install tsx and set NODE_OPTIONS="--import tsx". ` +
  "In a test, you can also use ThreadFactory.inline().";
const OF_LOADING = /^ERR_(MODULE_NOT_FOUND|UNKNOWN_FILE_EXTENSION|UNSUPPORTED_(TYPESCRIPT_SYNTAX|DIR_IMPORT))$/;

/** Imports a module. On Node 20, a loader of TypeScript may reach only a thread's `require`. */
export async function importAnyhow(url: string): Promise<void> {
  try {
    await import(url);
  } catch (error) {
    if (Object(error).code !== "ERR_UNKNOWN_FILE_EXTENSION") throw error;
    const require = builtIn("node:module").createRequire(url);
    const path = builtIn("node:url").fileURLToPath(url);
    if (!Object.keys(require.extensions).some((extension) => path.endsWith(extension))) throw error;
    require(path);
  }
}

/** What to do about an error from importing `url`, as sentences to follow its message. It may be empty. */
export function remedyFor(error: unknown, url: string): string {
  if (IS_BROWSER) return "";
  const { code, url: missing } = Object(error);
  if ("Deno" in globalThis || !OF_LOADING.test(code)) return "";
  return `. ${code === "ERR_MODULE_NOT_FOUND" && missing === url ? LEFT_OUT : NEEDS_LOADER}`;
}
