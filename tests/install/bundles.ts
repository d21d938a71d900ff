// deno task test:install. Each recipe is read from docs/installing.md.
import { assertEquals, assertStringIncludes } from "@std/assert";
import { pathOf } from "../support/process.ts";
import { installTarball, type Scratch, scratch } from "./scratch.ts";

const GUIDE = Deno.readTextFileSync(pathOf("docs/installing.md"));

/** A project with the guide's files. */
async function project() {
  const app = scratch();
  await installTarball(app);
  for (const [, code, name] of GUIDE.matchAll(/^```[jt]s\n(\/\/ (\S+\.[jt]s)\n.*?)^```/gms)) app.write(name, code);
  return app;
}

const commandsOf = (title: string) =>
  /^```sh\n(.*?)\n```/ms.exec(GUIDE.slice(GUIDE.indexOf(`## ${title}\n`)))![1].replaceAll("npx ", "").split("\n");

/** Builds, and gives a folder that has the output and nothing else. */
async function shipped(app: Scratch, build: string) {
  await app.run("sh", "-c", build);
  const elsewhere = scratch();
  Deno.renameSync(`${app.app}/dist`, `${elsewhere.app}/dist`);
  elsewhere.write("package.json", `{ "type": "module" }`);
  return elsewhere;
}

/** The pool's warning of the forced stop is left out. */
const linesOf = (output: string) => output.split("\n").filter((line) => /^(top level|stopped)/.test(line));

const RECIPES = {
  "deno bundle": ["stoppable", "web", "process", "bare"],
  "esbuild": ["stoppable", "process", "bare"],
  "Vite": ["stoppable", "process", "bare"],
  "bun build --compile": ["stoppable", "bare"],
};
for (const [title, kinds] of Object.entries(RECIPES)) {
  Deno.test(`the recipe for ${title} works away from its sources, and the top level runs once`, async () => {
    using app = await project();
    const [build, start] = commandsOf(title);
    using guide = await shipped(app, build);
    app.copy("tests/install/bundled");
    using full = await shipped(app, build);
    using one = await shipped(app, `cp both.ts main.ts && ${build}`);
    Deno.removeSync(app.app, { recursive: true });

    assertEquals(await guide.run("sh", "-c", start), "144");
    const both = await one.attempt("sh", "-c", start);
    if (title.startsWith("bun")) assertStringIncludes(both.stderr, "Cannot create pool from the top level");
    else assertEquals(both.stdout, "counted 16");
    for (const kind of kinds) {
      const command = start.replace("--allow-read", `$& --allow-env ${kind === "process" ? "--allow-run" : ""}`);
      const stops = kind === "web" || kind === "bare" ? 0 : 1;
      assertEquals(linesOf(await full.run("sh", "-c", `${command} ${kind}`)), ["top level", `stopped ${stops}`], kind);
    }
    if (kinds.includes("process")) return;
    assertStringIncludes((await full.attempt("sh", "-c", `${start} process`)).stderr, "this program is compiled");
  });
}

Deno.test("with Spindle left out of a bundle, an entry works, and none is needed if the tasks are left out too", async () => {
  using app = await project();
  const build = "esbuild --bundle --minify --platform=node --format=esm --packages=external";
  app.copy("tests/install/bundled");
  await app.run("sh", "-c", `${build} main.ts thread.ts --outdir=dist`);
  assertEquals(linesOf(await app.run("node", "dist/main.js", "stoppable")), ["top level", "stopped 1"]);
  app.copy("tests/install/app");
  await app.run("sh", "-c", `${build} main.js --external:./tasks.js --outfile=out.js`);
  assertEquals(await app.run("node", "out.js"), await app.run("node", "main.js"));
});

Deno.test("a bundle that leaves Spindle out and has no entry is refused before a thread runs it", async () => {
  using app = await project();
  Deno.removeSync(`${app.app}/vite.config.js`);
  app.write(
    "lazy.ts",
    `import { createPool } from "@spindle/executor/promises";
    import { tasks } from "./tasks.ts";
    console.log("top level");
    if (process.argv[2]) createPool().run(tasks.square(2)).catch(({ message }) => console.log(message));`,
  );
  await app.run("sh", "-c", "vite build --ssr lazy.ts");
  for (const runtime of ["node20", "node24", "bun"]) {
    const [first, second, ...rest] = (await app.run(runtime, "dist/lazy.js", "now")).split("\n");
    assertEquals([first, second.includes("'entry'"), rest], ["top level", true, []]);
  }
});

Deno.test("a child with no permissions loads its bundle, whole or split, and cannot read what lies beside it", async () => {
  using app = await project();
  app.copy("tests/install/confined");
  for (const splitting of ["", "--code-splitting"]) {
    using built = await shipped(app, `deno bundle --minify ${splitting} --outdir dist main.ts thread.ts`);
    for (const file of [".env", "secrets.js"]) built.write(`dist/${file}`, "");
    assertEquals(await built.run("deno", "run", "-A", "dist/main.js"), "NotCapable NotCapable");
  }
});
