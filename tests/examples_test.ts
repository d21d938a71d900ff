import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { DatabaseSync } from "node:sqlite";
import { inflateSync } from "node:zlib";
import { range } from "./support/harness.ts";
import { SERVER_ARGUMENTS, tryHashServer } from "./support/hash_server.ts";
import { follow, IMPORT_MAP, pathOf, runProgram, spawnDeno, temporaryFolder } from "./support/process.ts";

const demo = (folder: string, flags?: Array<string>) => runProgram("examples/compress/main.ts", [folder], flags);

Deno.test("the demo reports on a folder, and names what it cannot read", async () => {
  using folder = temporaryFolder();
  assertStringIncludes((await demo(folder.path)).stdout, "No files in");
  Deno.mkdirSync(`${folder.path}/inner`);
  for (const name of ["a", "inner/b", "secret"]) Deno.writeTextFileSync(`${folder.path}/${name}`, "x".repeat(1000));
  Deno.writeTextFileSync(`${folder.path}/empty`, "");
  const { code, stdout, stderr } = await demo(folder.path, ["--allow-read", `--deny-read=${folder.path}/secret`]);
  assertEquals(code, 1);
  assert(
    /^Files +3, 2 of them distinct\nSaved +1,9\d\d of 2,000 bytes\nTime .*\nTasks +\d on squeeze-thread-/.test(stdout),
    stdout,
  );
  assertStringIncludes(stderr, `Cannot read ${folder.path}/secret: Requires read access`);
  assertEquals(
    (await demo(`${folder.path}/no`)).stderr,
    `Cannot read the folder ${folder.path}/no: No such file or directory`,
  );
});

Deno.test("the HTTP server sheds load, cancels, keeps a schedule, has metrics, and closes in good order", async () => {
  const permissions = ["--allow-read", "--allow-net=127.0.0.1"];
  await tryHashServer(
    spawnDeno(["run", ...IMPORT_MAP, ...permissions, "examples/hash_server/main.ts", ...SERVER_ARGUMENTS], {
      stdout: "null",
    }),
  );
});

const order = (n: number) => JSON.stringify({ customer: `c${n % 13}`, item: `é${n}`, cents: n });

async function load(text: string, flags: Array<string> = []) {
  using folder = temporaryFolder();
  const [input, output] = [`${folder.path}/in.ndjson`, `${folder.path}/out.db`];
  Deno.writeTextFileSync(input, text);
  const run = await runProgram("examples/load_orders/main.ts", [input, output], [
    "--allow-read",
    "--allow-write",
    ...flags,
  ]);
  const database = new DatabaseSync(output);
  const rows = database.prepare("SELECT customer, item, cents FROM orders ORDER BY customer, id").all().map((row) => ({
    ...row,
  }));
  database.close();
  return { ...run, rows };
}

Deno.test("the pipeline keeps each customer's order, reports bad lines, and ignores how the file was saved", async () => {
  const lines = range(2000).map(order);
  const expected = lines.map((line) => JSON.parse(line)).sort((a, b) =>
    a.customer < b.customer ? -1 : +(a.customer > b.customer)
  );
  lines.splice(4, 0, "{ not json", `{"customer":"c1","item":"x","cents":"5"}`);
  const clean = await load(lines.join("\n"));
  assertEquals([clean.code, clean.rows], [0, expected]);
  assert(
    /^Line 5 is bad: .*\nLine 6 is bad: .*cents.*\nStored 2000 orders; skipped 2 bad lines$/.test(clean.stdout),
    clean.stdout,
  );
  const messy = await load(`\ufeff${lines.join("\r\n\r\n")}\r\n \r\n`);
  assertEquals(messy.rows, expected);
  assertStringIncludes(messy.stdout, "Stored 2000 orders; skipped 2 bad lines");
});

Deno.test("the pipeline's memory stays flat when the file is ten times as large", async () => {
  const flags = ["--v8-flags=--expose-gc", `--preload=${pathOf("tests/programs/watch_heap.ts")}`];
  const padded = (count: number) => range(count).map((n) => order(n) + " ".repeat(300)).join("\n");
  const small = await load(padded(10_000), flags), large = await load(padded(100_000), flags);
  assertEquals(large.rows.length, 100_000);
  assert(
    Number(small.stderr) > 0 && Number(large.stderr) - Number(small.stderr) < 10,
    `${small.stderr} MB, then ${large.stderr} MB`,
  );
});

Deno.test("the service runs both jobs, and lets a run finish on SIGTERM", async () => {
  const child = spawnDeno(["run", ...IMPORT_MAP, "--allow-read", "examples/scheduled_service/main.ts", "* * * * * *"], {
    stderr: "null",
  });
  const output = follow(child.stdout);
  await output.until(/report for [^]*sample started\n/);
  child.kill("SIGTERM");
  const text = await output.rest();
  assertEquals([(await child.status).code, text.endsWith("stopped\n")], [0, true]);
  assertEquals(text.split("sample finished").length, text.split("sample started").length);
});

Deno.test("the merge sort sorts any count of numbers", async () => {
  for (const count of ["0", "1000", "1000003"]) {
    const { stdout, stderr } = await runProgram("examples/merge_sort/main.ts", [count]);
    assert(stdout.startsWith(`${count} numbers are sorted: `), stdout + stderr);
  }
  assertStringIncludes((await runProgram("examples/merge_sort/main.ts", ["many"])).stderr, "must be a whole number");
});

Deno.test("the build tool's output runs, and a missing import is named", async () => {
  using folder = temporaryFolder();
  const build = (entry: string) =>
    runProgram("examples/build_tool/main.ts", [entry, folder.path], ["--allow-read", "--allow-write"]);
  const { stdout, stderr } = await build("lib/runner/main.ts"),
    [, count, entry] = /Built (\d+).* is (.*)/.exec(stdout)!;
  assert(Number(count) > 50 && stderr.endsWith(`] ${count} of ${count}`), stderr);
  assertEquals(typeof (await import(`file://${entry}`)).main, "function");
  Deno.writeTextFileSync(`${folder.path}/broken.ts`, `import "./gone.ts";`);
  const broken = await build(`${folder.path}/broken.ts`);
  assertEquals([broken.code, broken.stderr.includes("gone.ts: ENOENT")], [1, true]);
});

Deno.test("the fractal has every row, and is a mirror image of itself", async () => {
  using folder = temporaryFolder();
  await runProgram("examples/fractal/main.ts", [`${folder.path}/out.png`], ["--allow-read", "--allow-write"]);
  const bytes = inflateSync(Deno.readFileSync(`${folder.path}/out.png`).subarray(41, -16)), size = 1 + 4 * 1200;
  const rows = Array.from({ length: 800 }, (_, y) => bytes.subarray(y * size, (y + 1) * size));
  assert(rows.every((row, y) => row.at(-1) === 255 && (y === 0 || row.equals(rows[800 - y]))));
  assert(!rows[0].equals(rows[400]));
});

Deno.test("the search answers from each tenant's own index", async () => {
  assertEquals((await runProgram("examples/tenant_search/main.ts")).stdout.split("\n"), [
    "bakery: Order rye flour; Order more boxes",
    "garage: Order winter tyres",
    "garage: Repair the lift",
    "bakery: Repair the oven",
  ]);
});
