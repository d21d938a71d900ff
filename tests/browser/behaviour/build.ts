// Bundles the behavioural tests for a browser, and answers what their page asks of its server.
import type { Scratch } from "../../install/scratch.ts";
import { pathOf, sourceFiles } from "../../support/process.ts";
import { type Browser, ISOLATED, visit } from "../site.ts";
import { FILES } from "./exceptions.ts";

const IMPORTS: Record<string, string> = JSON.parse(Deno.readTextFileSync(pathOf("tests/offline/imports.json"))).imports;
const PARTS = "tests/browser/behaviour";

/** For an app that has `effect`. Each module keeps a URL of its own. */
export async function buildBehaviour(app: Scratch) {
  for (const part of ["lib", "tests", "mod.ts"]) app.copy(part, part);
  const resolve = (path: string) =>
    path.startsWith("node:") ? `${app.app}/${PARTS}/node.ts` : `${app.app}/tests/offline/${IMPORTS[path]}`;
  for (const file of sourceFiles("tests", ".ts")) {
    const meta = `const importMeta = { url: "file:///${file}" };`;
    const importNear = `((path) => globalThis.importByUrl(new URL(path, importMeta.url).href))(\``;
    const text = Deno.readTextFileSync(pathOf(file)).replace(/(?<= from ")(node:|@spindle|@std)[^"]+/g, resolve);
    app.write(file, meta + text.replaceAll("import.meta", "importMeta").replaceAll("import(`", importNear));
  }
  const ofTasks = (file: string) =>
    !/harmful|entry|misbehaving/.test(file) && /define(Tasks|Actor)\(/.test(Deno.readTextFileSync(pathOf(file)));
  const modules = [
    ...FILES.map((file) => `tests/${file}_test.ts`),
    ...sourceFiles("tests/support", ".ts").filter(ofTasks),
  ];
  const entries = modules.map((file) => `"file:///${file}": () => import("${app.app}/${file}")`);
  app.write(
    `${PARTS}/modules.ts`,
    Deno.readTextFileSync(pathOf(`${PARTS}/modules.ts`)).replace("{}", `{ ${entries} }`),
  );
  const options = "--bundle --splitting --format=esm --target=chrome120 --outdir=behaviour".split(" ");
  // `effect/testing` imports this.
  await app.run(
    "esbuild",
    `${PARTS}/page.ts`,
    `${PARTS}/thread.ts`,
    ...options,
    `--alias:node:assert=./${PARTS}/node.ts`,
  );
  app.write("behaviour/index.html", `<meta charset="utf-8"><script type="module" src="page.js"></script>`);
}

interface Plan {
  isIsolated: boolean;
  files: Array<string>;
  exceptions: Array<string>;
  query?: string;
  seconds?: number;
  onLog?(line: string): void;
}

export async function runBehaviour(
  folder: string,
  browser: Browser,
  { isIsolated, query = "", seconds = 900, onLog, ...plan }: Plan,
) {
  // The counters of `Board`.
  const counters = new Map<string, number>();
  const handle = ({ url }: Request) => {
    const { pathname, searchParams } = new URL(url), before = counters.get(pathname) ?? 0;
    if (pathname === "/plan") return Response.json(plan);
    if (!pathname.startsWith("/board/")) return undefined;
    counters.set(pathname, Number(searchParams.get("store") ?? before + Number(searchParams.has("add"))));
    return Response.json(before, { headers: { "cache-control": "no-store" } });
  };
  // The page says which test it starts, in case it then hangs.
  let last = "";
  const log = (line: string) => void (last = line);
  const options = { log: onLog ?? log, headers: isIsolated ? ISOLATED : {}, handle, seconds };
  return await visit(browser, `${folder}/behaviour`, `index.html?${query}`, options).catch((error) =>
    Promise.reject(new Error(`${error.message}, in "${last}"`))
  ) as {
    ran: number;
    leftOut: number;
    failures: Array<string>;
  };
}
