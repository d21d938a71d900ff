// deno task test:browsers. It needs `chromium` and `firefox-esr`. Each recipe is read from docs/browsers.md.
import { assert, assertEquals } from "@std/assert";
import { cpSync, rmSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { installTarball, scratch } from "../install/scratch.ts";
import { follow, pathOf } from "../support/process.ts";
import { buildBehaviour, runBehaviour } from "./behaviour/build.ts";
import { EVERYWHERE, FILES, WITHOUT_ISOLATION } from "./behaviour/exceptions.ts";
import { type Browser, ISOLATED, visit } from "./site.ts";

const GUIDE = Deno.readTextFileSync(pathOf("docs/browsers.md"));
const POLICY = { "content-security-policy": "default-src 'self' 'wasm-unsafe-eval'" };

const app = scratch(), dist = `${app.app}/dist`;
addEventListener("unload", () => app[Symbol.dispose]());
await installTarball(app);

async function build(title: string) {
  const commands = /^```sh\n(.*?)\n```/ms.exec(GUIDE.slice(GUIDE.indexOf(`### ${title}\n`)))![1];
  rmSync(dist, { recursive: true, force: true });
  const { code, stdout, stderr } = await app.attempt("sh", "-ec", commands.replaceAll("npx ", ""));
  const output = `${stdout}\n${stderr}`.replace(/.*deno bundle is experimental.*/, "");
  assert(code === 0 && !/warn|\(!\)|externalized|▲|⚠/i.test(output), output);
}

function writeGuide() {
  for (const [, code, name] of GUIDE.matchAll(/^```\w+\n((?:\/\/|<!--) (\S+\.\w+).*?)^```/gms)) app.write(name, code);
  const tell =
    `new MutationObserver(() => fetch("/done", { method: "POST", body: JSON.stringify(document.body.innerText) }))`;
  app.write(
    "page.js",
    `${Deno.readTextFileSync(`${app.app}/page.js`)}\n${tell}.observe(document.body, { childList: true });`,
  );
}

/** The most gzipped kilobytes that the page and the Worker may load. `deno bundle` does not take the build for browsers. */
const RECIPES = { "Vite": [110, 40], "esbuild": [120, 43], "deno bundle": [145, 55] };

for (const [title, [ofPage, ofWorker]] of Object.entries(RECIPES)) {
  Deno.test(`the recipe for ${title} builds with no warning, runs under a policy, and loads little`, async () => {
    writeGuide();
    await build(title);
    const kilobytes = { page: 0, worker: 0 };
    const handle = ({ url, headers }: Request) => {
      const file = dist + new URL(url).pathname, isOfWorker = headers.get("sec-fetch-dest") === "worker";
      if (file.endsWith(".js")) {
        kilobytes[isOfWorker ? "worker" : "page"] += gzipSync(Deno.readFileSync(file)).length / 1000;
      }
      return undefined;
    };
    assertEquals(
      await visit("chromium", dist, "index.html", { headers: { ...POLICY, "cache-control": "no-store" }, handle }),
      "12² is 144",
    );
    console.log(kilobytes);
    assert(kilobytes.page <= ofPage && kilobytes.worker <= ofWorker && kilobytes.worker > 0, JSON.stringify(kilobytes));
  });
}

Deno.test("Vite's dev server serves the same files", async () => {
  writeGuide();
  const vite = await app.start("vite", "--host", "127.0.0.1"), log = follow(vite.stdout);
  try {
    const [origin] = await log.until(/http:\/\/127\.0\.0\.1:\d+(?=\/)/);
    const handle = ({ url, method, headers }: Request) =>
      method === "GET"
        ? fetch(url.replace(/^http:..[^/]*/, origin), { headers: { accept: headers.get("accept")! } })
        : undefined;
    assertEquals(await visit("chromium", dist, "index.html", { handle }), "12² is 144");
  } finally {
    vite.kill();
    await Promise.all([log.rest(), vite.stderr.cancel(), vite.status]);
  }
});

const PAGE_TESTS = 20;

async function tryPages(browser: Browser, headers: object) {
  const result = await visit(browser, dist, "index.html", { headers: { ...POLICY, ...headers }, seconds: 240 });
  assertEquals(result, { ran: PAGE_TESTS, failures: [] }, `${browser} ${Object.keys(headers)}`);
}

Deno.test("what is particular to browsers works in Chromium and in Firefox, with and without isolation", async () => {
  app.copy("tests/browser/pages");
  await build("esbuild");
  app.copy("tests/browser/pages/public", "dist");
  for (const browser of ["chromium", "firefox"] as const) {
    await Promise.all([{}, ISOLATED].map((it) => tryPages(browser, it)));
  }
});

Deno.test("the fractal's page draws on every core, shows its progress, and can be cancelled", async () => {
  const deno = JSON.parse(Deno.readTextFileSync(pathOf("deno.json"))), example = pathOf("examples/fractal/browser");
  await app.run("sh", "-c", `cd ${pathOf("")} && ${deno.tasks.fractal.replace(/ && deno run .*/, "")}`);
  rmSync(dist, { recursive: true, force: true });
  cpSync(`${example}/dist`, dist, { recursive: true });
  app.copy("tests/browser/fractal.js", "dist/fractal.js");
  app.write(
    "dist/index.html",
    `${Deno.readTextFileSync(`${example}/index.html`)}<script type="module" src="fractal.js"></script>`,
  );
  assertEquals(await visit("chromium", dist, "index.html"), {
    cancelled: { isPartial: true, lastAlpha: 0 },
    drawn: { progress: 1, lastAlpha: 255, usesEveryCore: true },
  });
});

Deno.test("the behavioural tests pass in Chromium, with and without isolation", async () => {
  await buildBehaviour(app);
  const results = await Promise.all([true, false].map((isIsolated) => {
    const exceptions = isIsolated ? EVERYWHERE : [...EVERYWHERE, ...WITHOUT_ISOLATION];
    return runBehaviour(app.app, "chromium", { isIsolated, files: FILES, exceptions });
  }));
  console.log(results.map(({ ran, leftOut }) => `${ran} tests, ${leftOut} left out`).join("; "));
  assertEquals(results.flatMap(({ failures }) => failures), []);
});
