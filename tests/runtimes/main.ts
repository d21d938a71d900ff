// deno task test:runtimes. The files in exceptions.ts run unchanged on the tarball, under Node and Bun at once.
import { assertEquals } from "@std/assert";
import { installTarball, scratch } from "../install/scratch.ts";
import { pathOf } from "../support/process.ts";
import { TRACES } from "./exceptions.ts";

Deno.test("the behavioural tests pass on the tarball under Node 24 and Bun", async () => {
  using app = scratch({ NODE_COMPILE_CACHE: "cache", SPINDLE_TRACES: "traces.jsonl" });
  await installTarball(app);
  app.copy("tests", "tests");
  app.write("traces.jsonl", Deno.readTextFileSync(pathOf("tests/traces/traces.jsonl")).split("\n", TRACES).join("\n"));
  const forward = (file: string, target: string) => {
    Deno.mkdirSync(`${app.app}/${file}/..`.replace(/[^/]*\/\.\.$/, ""), { recursive: true });
    app.write(file, `export * from ${JSON.stringify(`${app.app}/${target}`)};`);
  };
  // Some tests import parts of the source, which the tarball has merged. All import the two packages that only JSR has.
  app.copy("lib", "lib");
  for (const name of ["assert", "async"]) {
    forward(`node_modules/@std/${name}/index.js`, `tests/offline/${name}.ts`);
    app.write(`node_modules/@std/${name}/package.json`, `{ "type": "module", "exports": "./index.js" }`);
  }
  const codes = await Promise.all(["node24", "bun"].map(async (runtime) => {
    const { code, stdout, stderr } = await app.attempt(runtime, "tests/runtimes/suite.ts");
    // The last line is the count, or else the test in which the run ended.
    console.log(`${runtime}: ${stdout.split("\n").at(-1)}`);
    if (code !== 0) {
      console.log(stderr.includes("FAILED") ? stderr.slice(stderr.indexOf("FAILED")) : stderr.slice(-5000));
    }
    return code;
  }));
  assertEquals(codes, [0, 0]);
});
