/**
 * deno task pack [tarball]. It is `deno pack` with the modules merged into a few parts, since Node takes longer to load
 * 200 small files than to start a thread. Effect stays a dependency. Bundlers for browsers get a build of their own.
 */
import { cpSync, globSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import manifest from "../deno.json" with { type: "json" };

const BUNDLER = "rolldown@1.6.0";

async function run(cwd: string, program: string, ...args: Array<string>): Promise<void> {
  const { success, stderr } = await new Deno.Command(program, { args, cwd }).output();
  if (!success) throw new Error(`Cannot pack as ${program} failed:\n${new TextDecoder().decode(stderr)}`);
}

/** Jest asks for "browser" too when it has a DOM, but only bundlers ask for "module" along with it. */
function exportForBrowsers(file: string): void {
  const { exports, ...rest } = JSON.parse(readFileSync(file, "utf8"));
  for (const [name, { types, ...others }] of Object.entries<Record<string, string>>(exports)) {
    const path = others.default.replace("./", "./browser/");
    exports[name] = { types, browser: { module: path }, ...others };
  }
  writeFileSync(file, JSON.stringify({ ...rest, exports }, undefined, 2));
}

const tarball = resolve(Deno.args[0] ?? `spindle-executor-${manifest.version}.tgz`);
const folder = mkdtempSync(join(tmpdir(), "spindle-pack-")), plain = join(folder, "package");
try {
  const repository = join(import.meta.dirname!, "..");
  await run(repository, Deno.execPath(), "pack", "--allow-dirty", "--output", join(folder, "plain.tgz"));
  await run(folder, "tar", "-xzf", "plain.tgz");
  await run(plain, "npx", "-y", BUNDLER, "--config", join(import.meta.dirname!, "rolldown.config.js"));
  for (const file of globSync("**/*.js", { cwd: plain })) rmSync(join(plain, file));
  cpSync(join(folder, "merged"), plain, { recursive: true });
  exportForBrowsers(join(plain, "package.json"));
  // By their names, since npm's tarballs have no entries for folders.
  await run(folder, "tar", "-czf", tarball, ...globSync(["package/**/*.*", "package/LICENSE"], { cwd: folder }));
  console.log(tarball);
} finally {
  rmSync(folder, { recursive: true });
}
