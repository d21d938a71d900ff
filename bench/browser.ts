/** Spindle in Chromium, on a page with no special headers, beside comlink and workerpool. */
import { visit } from "../tests/browser/site.ts";
import { withPackage } from "./installed.ts";
import { aim, figure, type Launcher, printTable, probe } from "./probe.ts";

/** Each has its label, and the ratio to reach: to comlink, or else to the faster peer. */
const ROWS: Record<string, readonly [label: string, target?: number, ofComlink?: true]> = {
  objects: ["A small object, 256 in flight", 15, true],
  map: ["`map`, small object", 15, true],
  fibers: ["`run` from 256 fibers, small object"],
  timeout: ["A small object with a `timeout`, 256 in flight"],
  inTurn: ["A small object, one at a time", 1],
  ascii: ["100 KB of ASCII text", 1],
  wide: ["32,000 characters beyond Latin-1", 1],
  bytes: ["64 KB of bytes", 1],
  megabyte: ["1 MB of bytes", 1],
};

export function measureBrowser(): Promise<void> {
  return withPackage(async (app) => {
    const entries = ["page", "spindle", "comlink", "workerpool"].map((name) => `bench/browser/${name}.js`);
    const ofWorkerpool = ["os", "worker_threads", "child_process"].map((name) => `--external:${name}`);
    const options = "--bundle --splitting --minify --format=esm --outdir=dist".split(" ");
    await app.run("esbuild", ...entries, ...options, ...ofWorkerpool);
    app.write("dist/index.html", `<meta charset="utf-8"><script type="module" src="page.js"></script>`);
    const launch: Launcher = async (pool) => {
      const figures = await visit("chromium", `${app.app}/dist`, `index.html?pool=${pool}`);
      if ("error" in Object(figures)) throw new Error(`The page of ${pool} failed: ${JSON.stringify(figures)}`);
      return JSON.stringify(figures);
    };
    const pools = await probe({ spindle: ["spindle"], comlink: ["comlink"], workerpool: ["workerpool"] }, launch);
    printTable(`In ${(await app.run("chromium", "--version")).split(" ", 2).join(" ")}.`, [
      ["Tasks per second", "Spindle", "comlink", "workerpool", "Ratio", "Target"],
      ...Object.entries(ROWS).map(([key, [label, target, ofComlink]]) => {
        const [ours, comlink, workerpool] = Object.values(pools).map((figures) => figures[key]);
        const ratio = ours / Math.max(comlink, workerpool), isMet = (ofComlink ? ours / comlink : ratio) >= target!;
        const goal = target === undefined ? "" : aim(`${target}×${ofComlink ? " comlink" : ""}`, isMet);
        return [label, ...[ours, comlink, workerpool].map(figure), `${figure(ratio)}×`, goal];
      }),
    ]);
  });
}
