// deno task test:install. It needs git, npm and Node, and uses the package as a program outside the repository would.
import { assert, assertEquals } from "@std/assert";
import { SERVER_ARGUMENTS, tryHashServer } from "../support/hash_server.ts";
import { pathOf, temporaryFolder } from "../support/process.ts";
import { testHosts } from "./hosts.ts";
import { serveRegistry } from "./registry.ts";
import { EFFECT, installTarball, scratch } from "./scratch.ts";

const EXPECTED = "2,65536 42 true 3 4 1";
const DENO_WITH_CHILDREN = ["deno", "run", "--allow-read", "--allow-run", "--allow-env"] as const;

/** The pool's warning of the forced stop comes first. */
function assertRanOnProcesses(output: string) {
  assertEquals(output.split("\n").at(-1), "true TaskTimedOut 65536 1");
}

function scratchApp(env: Record<string, string> = {}) {
  const app = scratch(env);
  app.copy("tests/install/app");
  return app;
}

Deno.test("it installs from a JSR registry, and then runs from the cache alone", async () => {
  using cache = temporaryFolder();
  const registry = serveRegistry();
  using app = scratchApp({ JSR_URL: `http://127.0.0.1:${registry.addr.port}/`, DENO_DIR: cache.path });
  try {
    app.write("deno.json", "{}");
    await app.run("deno", "add", "jsr:@spindle/executor", EFFECT);
    assertEquals(await app.run("deno", "run", "--allow-read", "main.js"), EXPECTED);
    assertRanOnProcesses(await app.run(...DENO_WITH_CHILDREN, "processes.js"));
  } finally {
    await registry.shutdown();
  }
  assertEquals(await app.run("deno", "run", "--cached-only", "--allow-read", "main.js"), EXPECTED);
});

Deno.test("its tarball holds only the library, and runs under Deno with the lowest effect it declares", async (t) => {
  using app = scratchApp();
  await installTarball(app);
  const files = (await app.run("tar", "-tzf", "../spindle.tgz")).split("\n");
  assertEquals(
    files.filter((file) =>
      !/^package\/((browser\/)?(lib\/|mod\.)|package\.json|README\.md|CHANGELOG\.md|LICENSE)/.test(file)
    ),
    [],
  );

  const installed = [...Deno.readDirSync(`${app.app}/node_modules`)].map(({ name }) => name);
  assertEquals(installed.filter((name) => !name.startsWith(".")).sort(), ["@spindle", "effect"]);
  assertEquals(await app.run("deno", "run", "--allow-read", "main.js"), EXPECTED);
  assertRanOnProcesses(await app.run(...DENO_WITH_CHILDREN, "processes.js"));

  app.write("typed.ts", `import { Executors } from "@spindle/executor";\n// @ts-expect-error\nExecutors.fixed("2");\n`);
  await app.run("deno", "check", "typed.ts");
  await testHosts(t, app, ...DENO_WITH_CHILDREN);
});

for (const runtime of ["node20", "node22", "node24", "node26", "bun"]) {
  Deno.test(`its tarball runs under ${runtime}, where a task's output comes whole and before its result`, async (t) => {
    using app = scratchApp();
    await installTarball(app);
    assertEquals(await app.run(runtime, "main.js"), EXPECTED);
    assertRanOnProcesses(await app.run(runtime, "processes.js"));
    const lines = Array.from({ length: 5000 }, (_, i) => `${i} ${"é".repeat(50)}`),
      printed = [...lines, "done"].join("\n");
    for (const kind of ["stoppable", "process"]) {
      for (const stream of ["stdout", "stderr"] as const) {
        const output = await app.attempt(runtime, "output.js", kind, stream);
        assert(
          output[stream] === printed,
          `${kind} ${stream}: ${output[stream].length} of ${printed.length}, ending ${output[stream].slice(-99)}`,
        );
      }
    }
    if (runtime !== "node20") assertEquals(await app.run(runtime, "typescript.js"), "9 9");
    await testHosts(t, app, runtime);
  });
}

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

Deno.test("the tarball of a plain deno pack runs too", async () => {
  using app = scratchApp();
  await installTarball(app, "plain");
  assertEquals(await app.run("node", "main.js"), EXPECTED);
  assertRanOnProcesses(await app.run("node", "processes.js"));
});

Deno.test("the example server runs under Node", async () => {
  using app = scratch();
  await installTarball(app);
  app.copy("examples/hash_server");
  const child = await app.start("node", "main.ts", ...SERVER_ARGUMENTS);
  await child.stdout.cancel();
  await tryHashServer(child);
});
