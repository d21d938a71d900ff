/** Runs probes on the installed npm package, as the other runtimes need. */
import { installTarball, type Scratch, scratch } from "../tests/install/scratch.ts";
import packages from "./imports.json" with { type: "json" };

const NEEDED = ["piscina", "tinypool", "acorn", "markdown-it", "comlink", "workerpool"] as const;

export async function withPackage<A>(measure: (app: Scratch) => Promise<A>): Promise<A> {
  using app = scratch();
  await installTarball(app);
  await app.run("npm", "install", "--no-audit", "--no-fund", ...NEEDED.map((name) => packages.imports[name].slice(4)));
  for (const folder of ["bench", "docs"]) app.copy(folder, folder);
  return await measure(app);
}
