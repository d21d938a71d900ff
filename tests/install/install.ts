// deno task test:install. It needs git, npm and Node, and uses the package as a program outside the repository would.
import { assert, assertEquals } from "@std/assert";
import { finished, pathOf, temporaryFolder } from "../support/process.ts";
import { serveRegistry } from "./registry.ts";

const EXPECTED = "2,65536 42 true 3 4 1";
const DENO_WITH_CHILDREN = ["deno", "run", "--allow-read", "--allow-run", "--allow-env"] as const;

/** The pool's warning of the forced stop comes first. */
function assertRanOnProcesses(output: string) {
  assertEquals(output.split("\n").at(-1), "true TaskTimedOut 65536 1");
}
const { imports: { effect } } = JSON.parse(Deno.readTextFileSync(pathOf("deno.json")));

/** A scratch app in a folder of its own, and the way to run commands there. */
function scratchApp(env: Record<string, string> = {}) {
  const folder = temporaryFolder(), app = `${folder.path}/app`;
  Deno.mkdirSync(app);
  for (const file of ["main.js", "processes.js", "tasks.js"]) {
    Deno.copyFileSync(pathOf(`tests/install/app/${file}`), `${app}/${file}`);
  }
  async function run(command: string, ...args: Array<string>) {
    const options = { args, cwd: app, env: { NO_COLOR: "1", ...env }, stdout: "piped", stderr: "piped" } as const;
    const program = command === "deno" ? Deno.execPath() : command;
    const { code, stdout, stderr } = await finished(
      new Deno.Command(program, { ...options, signal: AbortSignal.timeout(120_000) }).spawn(),
    );
    assertEquals(code, 0, `${command} ${args.join(" ")}\n${stderr}`);
    return stdout;
  }
  return { ...folder, app, run, write: (file: string, text: string) => Deno.writeTextFileSync(`${app}/${file}`, text) };
}

Deno.test("it installs from a JSR registry, and then runs from the cache alone", async () => {
  using cache = temporaryFolder();
  const registry = serveRegistry();
  using app = scratchApp({ JSR_URL: `http://127.0.0.1:${registry.addr.port}/`, DENO_DIR: cache.path });
  try {
    app.write("deno.json", "{}");
    await app.run("deno", "add", "jsr:@spindle/executor", effect);
    assertEquals(await app.run("deno", "run", "--allow-read", "main.js"), EXPECTED);
    assertRanOnProcesses(await app.run(...DENO_WITH_CHILDREN, "processes.js"));
  } finally {
    await registry.shutdown();
  }
  assertEquals(await app.run("deno", "run", "--cached-only", "--allow-read", "main.js"), EXPECTED);
});

Deno.test("its tarball holds only the library, and runs under Deno and Node with the lowest effect it declares", async () => {
  using app = scratchApp();
  await app.run(
    "deno",
    "pack",
    "--allow-dirty",
    "--config",
    pathOf("deno.json"),
    "--output",
    `${app.path}/spindle.tgz`,
  );
  const files = (await app.run("tar", "-tzf", "../spindle.tgz")).split("\n");
  assertEquals(
    files.filter((file) => !/^package\/(lib\/|mod\.|package\.json|README\.md|CHANGELOG\.md|LICENSE)/.test(file)),
    [],
  );

  app.write("package.json", `{ "type": "module" }`);
  await app.run("npm", "install", "--no-audit", "--no-fund", "../spindle.tgz", effect.replace(/npm:|\^/g, ""));
  const installed = [...Deno.readDirSync(`${app.app}/node_modules`)].map(({ name }) => name);
  assertEquals(installed.filter((name) => !name.startsWith(".")).sort(), ["@spindle", "effect"]);
  assertEquals(await app.run("deno", "run", "--allow-read", "main.js"), EXPECTED);
  assertRanOnProcesses(await app.run(...DENO_WITH_CHILDREN, "processes.js"));
  assertEquals(await app.run("node", "main.js"), EXPECTED);
  assertRanOnProcesses(await app.run("node", "processes.js"));

  app.write("typed.ts", `import { Executors } from "@spindle/executor";\n// @ts-expect-error\nExecutors.fixed("2");\n`);
  await app.run("deno", "check", "typed.ts");
});

Deno.test("it installs by git clone and deno link", async () => {
  using app = scratchApp();
  await app.run("git", "clone", "--quiet", `file://${pathOf("")}`, "../spindle");
  app.write("deno.json", "{}");
  await app.run("deno", "link", "../spindle");
  await app.run("deno", "add", "npm:effect");
  assert(Deno.readTextFileSync(`${app.app}/deno.json`).includes("../spindle"));
  assertEquals(await app.run("deno", "run", "--allow-read", "main.js"), EXPECTED);
  assertRanOnProcesses(await app.run(...DENO_WITH_CHILDREN, "processes.js"));
});
