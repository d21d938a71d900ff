// deno task test:toolchains. The real tools, on the packed library, with the recipes of docs/toolchains.md.
import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { cpSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { installTarball, scratch } from "../install/scratch.ts";
import { follow, pathOf } from "../support/process.ts";

const TOOLS = `@types/node@26.6.12 c8@12.0.0 jest@30.5.2 next@16.5.3 react@19.3.1 react-dom@19.3.1 tsx@4.23.18
  typescript@7.1.2 vite@8.4.6 vitest@4.1.12`.split(/\s+/);
const GUIDE = ["installing", "toolchains"].map((page) => readFileSync(pathOf(`docs/${page}.md`), "utf8")).join("");

const commandsOf = (title: string) =>
  /^```sh\n(.*?)\n```/ms.exec(GUIDE.slice(GUIDE.indexOf(`## ${title}\n`)))![1].replace("npx ", "");
const fileOf = (name: string) => GUIDE.slice(GUIDE.indexOf(`\n// ${name}\n`)).split("```")[0];

const root = scratch({ NEXT_TELEMETRY_DISABLED: "1", HOSTNAME: "127.0.0.1" });
addEventListener("unload", () => root[Symbol.dispose]());
await installTarball(root, "merged", TOOLS);
let projects = 0;

/** A package with the named files of the guide, and those of a folder here. The tools are installed above it. */
function project(type: "module" | "commonjs", fromGuide: Array<string>, fixture?: string) {
  const path = `${root.app}/project${projects++}`;
  const write = (file: string, text: string) => {
    mkdirSync(dirname(`${path}/${file}`), { recursive: true });
    writeFileSync(`${path}/${file}`, text);
  };
  write("package.json", JSON.stringify({ type }));
  for (const name of fromGuide) write(name, fileOf(name));
  if (fixture) cpSync(pathOf(`tests/toolchains/${fixture}`), path, { recursive: true });
  const shell = (command: string) =>
    ["sh", "-c", `cd ${path} && export PATH=${root.app}/node_modules/.bin:$PATH && ${command}`] as const;
  return { path, write, shell, run: (command: string) => root.run(...shell(command)) };
}

for (const pool of ["forks", "threads", "vmThreads"]) {
  Deno.test(`Vitest's ${pool} run threads and processes, and a module may be reset`, async () => {
    const app = project("module", ["tasks.js", "square.test.js"], "runners");
    app.write("reset.test.js", readFileSync(pathOf("tests/toolchains/reset.js"), "utf8"));
    assertStringIncludes(await app.run(`${commandsOf("Vitest")} --globals --pool ${pool}`), "Tests  5 passed");
  });
}

for (const type of ["module", "commonjs"] as const) {
  Deno.test(`Jest runs threads and processes (${type})`, async () => {
    const app = project(type, [], "runners");
    for (const file of type === "module" ? [] : ["echo.js", "kinds.spec.js"]) {
      const source = readFileSync(`${app.path}/${file}`, "utf8").replace("import.meta", "module");
      app.write(
        file,
        source.replace(/import (.*) from (.*);/g, "const $1 = require($2);").replace("export const ", "exports."),
      );
    }
    assertStringIncludes(await app.run(`${commandsOf("Jest")} 2>&1`), "3 passed, 3 total");
  });

  for (const node of ["node20", "node22", "node24"]) {
    Deno.test(`tsx runs threads and processes (${type}, ${node})`, async () => {
      const app = project(type, [], "tsx"), bin = dirname(await root.programOf(node));
      const output = await app.run(`PATH=${bin}:$PATH ${commandsOf("tsx")}`);
      assertEquals(output, `${node.slice(-2)}: 9 16 3 0 7\n`.repeat(2).trim());
    });
  }
}

Deno.test("a CommonJS module has tasks, and may be the program too", async () => {
  const app = project("commonjs", ["tasks.cjs"]);
  const program = `require("@spindle/executor/promises").createPool().run(exports.tasks.square(12))
    .then(console.log, ({ message }) => console.log(message));`;
  app.write("main.js", `exports.tasks = require("./tasks.cjs").tasks; ${program}`);
  app.write("both.js", `${fileOf("tasks.cjs")} if (require.main === module) ${program}`);
  app.write("unguarded.js", `${fileOf("tasks.cjs")} ${program}`);
  for (const runtime of [await root.programOf("node20"), "node"]) {
    assertEquals(await app.run(`${runtime} main.js && ${runtime} both.js`), "144\n144");
    assertStringIncludes(await app.run(`${runtime} unguarded.js`), "It is also the program");
  }
  assertEquals(await app.run("bun main.js"), "144");
});

Deno.test("under Vite's dev server, a save reaches the threads, and an alias works as its error says", async () => {
  const app = project("module", [], "vite");
  assertEquals(await app.run("node server.js plain"), "1 1\n2 2");
  assertStringIncludes(await app.run("node server.js aliased"), `NODE_OPTIONS="--import tsx"`);
  assertEquals(await app.run(`${commandsOf("Dev servers")} aliased`), "1 1\n2 2");
});

Deno.test("esbuild's recipe bundles React", async () => {
  const app = project("module", ["main.ts", "thread.ts"]);
  app.write(
    "tasks.ts",
    `import { createElement } from "react";
    import { renderToString } from "react-dom/server";
    ${fileOf("tasks.ts").replace("n * n", `renderToString(createElement("b", null, n * n))`)}`,
  );
  assertEquals(await app.run(commandsOf("esbuild").replace("\n", " && ")), "<b>144</b>");
});

for (const lib of [["esnext"], ["esnext", "dom"]]) {
  Deno.test(`tsc accepts the types, with Node's and ${lib.join(", ")}`, async () => {
    const app = project("module", ["main.ts", "tasks.ts", "thread.ts"]);
    const compilerOptions = {
      lib,
      types: ["node"],
      module: "nodenext",
      strict: true,
      allowImportingTsExtensions: true,
    };
    app.write("tsconfig.json", JSON.stringify({ compilerOptions }));
    app.write(
      "all.ts",
      `export * as remote from "@spindle/executor/remote";
      import { transfer } from "@spindle/executor";
      const { port1 } = new MessageChannel();
      transfer({ port1 }, [port1, new ArrayBuffer(1)]);
      // @ts-expect-error
      transfer({}, [undefined]);`,
    );
    assertEquals(await app.run("tsc --noEmit"), "");
  });
}

for (const kind of ["stoppable", "process"]) {
  Deno.test(`c8 covers a pool that is never closed (${kind})`, async () => {
    const app = project("module", []);
    app.write("tasks.js", fileOf("tasks.js").replace("n * n", "{\nreturn n * n;\n}"));
    app.write(
      "main.js",
      `import { createPool, ThreadFactory } from "@spindle/executor/promises";
      import { tasks } from "./tasks.js";
      await createPool({ factory: ThreadFactory.${kind}() }).run(tasks.square(2));`,
    );
    const report = await app.run(commandsOf("Coverage"));
    assert(/tasks\.js +\| +100 \| +100 \| +100 \| +100/.test(report), report);
  });
}

/** Starts a server, and gives its answer. */
async function ask(command: readonly [string, ...Array<string>]) {
  const server = await root.start(...command);
  try {
    const [origin] = await follow(server.stdout).until(/http:\/\/127\.0\.0\.1:\d+(?=\s[^]*Ready)/);
    return await (await fetch(`${origin}/api`)).text();
  } finally {
    server.kill();
    await Promise.all([server.status, server.stderr.cancel()]);
  }
}

function nextApp(bundler: string) {
  const app = project("module", ["next.config.js", "tasks/squares.js"], "next");
  if (bundler !== "--webpack") app.write("tasks/squares.js", fileOf("tasks.js"));
  return app;
}

/** Builds, and asks the output, away from the project. */
async function standalone(app: ReturnType<typeof project>, bundler: string) {
  using elsewhere = scratch();
  await app.run(`next build ${bundler}`);
  renameSync(`${app.path}/.next/standalone`, `${elsewhere.app}/out`);
  rmSync(app.path, { recursive: true });
  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 }), { port } = listener.addr;
  listener.close();
  return await ask(["sh", "-c", `PORT=${port} exec node ${elsewhere.app}/out/${basename(app.path)}/server.js`]);
}

for (const bundler of ["--turbopack", "--webpack"]) {
  Deno.test(`Next.js serves in development, and as a standalone build (${bundler})`, async () => {
    const app = nextApp(bundler);
    app.write("next.config.js", "export default {};");
    assertEquals(await ask(app.shell(`exec next dev ${bundler} -H 127.0.0.1 -p 0`)), "144 3");
    assertEquals(await standalone(nextApp(bundler), bundler), "144 3");
  });
}

Deno.test("without its recipe, Next.js fails at once with an error that gives it", async () => {
  const bare = nextApp("--turbopack"), emptied = nextApp("--turbopack");
  bare.write("next.config.js", `export default { output: "standalone" };`);
  const answer = await standalone(bare, "");
  for (const word of ["serverExternalPackages", "outputFileTracingIncludes"]) assertStringIncludes(answer, word);
  const { stderr } = await root.attempt(...emptied.shell("next build --webpack"));
  assertStringIncludes(stderr, "defineTasks({ url: import.meta.url }");
});
