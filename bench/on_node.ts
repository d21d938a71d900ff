/** Runs probes under Node 24, on the installed tarball. */
import { installTarball, scratch } from "../tests/install/scratch.ts";
import packages from "./imports.json" with { type: "json" };
import type { Launcher } from "./probe.ts";

const NEEDED = ["piscina", "tinypool", "acorn", "markdown-it"] as const;

export async function withNode<A>(measure: (launch: Launcher, version: string) => Promise<A>): Promise<A> {
  using app = scratch();
  await installTarball(app);
  await app.run("npm", "install", "--no-audit", "--no-fund", ...NEEDED.map((name) => packages.imports[name].slice(4)));
  for (const folder of ["bench", "docs"]) app.copy(folder, folder);
  return await measure(
    (name, args) => app.run("node", `bench/probes/${name}.ts`, ...args),
    await app.run("node", "-v"),
  );
}
