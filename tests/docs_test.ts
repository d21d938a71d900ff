import { assert, assertEquals } from "@std/assert";
import { finished, IMPORT_MAP, pathOf, sourceFiles, spawnDeno, temporaryFolder } from "./support/process.ts";

// The page on many machines needs BullMQ, so that package's tests check it.
const PAGES = ["README.md", ...sourceFiles("docs", ".md")].filter((page) => page !== "docs/many-machines.md");
const SOURCES = ["mod.ts", ...sourceFiles("lib", ".ts")];

const read = (file: string) => Deno.readTextFileSync(pathOf(file));
const deno = (command: string, ...args: Array<string>) =>
  finished(spawnDeno([command, "--quiet", "--config", pathOf("deno.json"), ...IMPORT_MAP, ...args]));

Deno.test("the code in the docs and doc comments type-checks, runs, and prints what its comments say", async () => {
  using folder = temporaryFolder();
  const programs = [...PAGES, ...SOURCES].flatMap((file) => {
    const text = file.endsWith(".ts") ? read(file).replace(/^ +\* ?/gm, "") : read(file);
    return [...text.matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => {
      // A block that starts with a file name can be imported by the others of its page.
      const path = `${folder.path}/${file}/${/^\/\/ (\w+)\.ts/.exec(code)?.[1] ?? index}.ts`;
      Deno.mkdirSync(`${folder.path}/${file}`, { recursive: true });
      Deno.writeTextFileSync(path, code);
      return { path, prints: [...code.matchAll(/console\.log\(.*\); \/\/ (.*)/g)].map(([, line]) => line) };
    });
  });
  assert(programs.length > 20);
  assertEquals(await deno("check", ...programs.map(({ path }) => path)), { code: 0, stdout: "", stderr: "" });
  for (const { path, prints } of programs) {
    const more = path.includes("processes.md") ? ["--allow-run", "--allow-env"] : [];
    const run = await deno("run", "--allow-read", ...more, path);
    assertEquals(run, { code: 0, stdout: prints.join("\n"), stderr: "" }, path);
  }
});

Deno.test("every link in the docs leads somewhere", () => {
  for (const page of ["README.md", ...sourceFiles("docs", ".md")]) {
    for (const [, link] of read(page).matchAll(/\]\((?!https:)([^)]+)\)/g)) {
      const target = new URL(link, `file://${pathOf(page)}`), path = decodeURIComponent(target.pathname);
      Deno.statSync(path);
      if (target.hash === "") continue;
      const headings = [...Deno.readTextFileSync(path).matchAll(/^#+ (.*)/gm)];
      assert(
        headings.some(([, title]) =>
          `#${title.toLowerCase().replaceAll("'", "").replaceAll(" ", "-")}` === target.hash
        ),
        `${page}: ${link}`,
      );
    }
  }
});
