import { assertEquals, assertStringIncludes } from "@std/assert";
import { finished, IMPORT_MAP, spawnDeno, temporaryFolder } from "./support/process.ts";

Deno.test("right programs compile, and wrong ones do not", async () => {
  assertEquals(await finished(spawnDeno(["check", "--quiet", ...IMPORT_MAP, "tests/types.ts"])), {
    code: 0,
    stdout: "",
    stderr: "",
  });
});

const START = `import { Context, Effect, Layer } from "effect";
import { defineTasks, type ThreadPool } from "@spindle/executor";
import type { PromisePool } from "@spindle/executor/promises";
declare const pool: ThreadPool, plain: PromisePool;
class Database extends Context.Service<Database, { size: number }>()("Database") {}
class Cache extends Context.Service<Cache, { size: number }>()("Cache") {}
const tasks = defineTasks(import.meta, { one: () => 1, *many() { yield 1; } });
const size = () => Database.useSync(({ size }) => size);
`;

/** Each line has one mistake, for which the compiler must give one error, with these words. */
const MISTAKES = {
  "defineTasks(import.meta, { a: () => Effect.gen(function* () { return yield* Databse; }) });":
    "Cannot find name 'Databse'",
  "defineTasks(import.meta, { b: (n: number) => n.toFixd() });": "Did you mean 'toFixed'?",
  "defineTasks(import.meta, { c: () => Dat.now() }, { classes: [] });": "Cannot find name 'Dat'",
  "defineTasks(import.meta, { size });": 'Provide it in the third argument of defineTasks, as { layer }": Database',
  "defineTasks(import.meta, { size }, { classes: [] });": "Property 'layer' is missing",
  "defineTasks(import.meta, { size }, { layer: Layer.succeed(Cache, { size: 1 }) });": "Layer<Database",
  "pool.run(tasks.many());": "Read it with 'pool.stream'",
  "plain.run(tasks.many());": "Read it with 'pool.stream'",
  "plain.map([1], () => tasks.many());": "Read it with 'pool.stream'",
  "pool.stream(tasks.one());": "Use 'run' for it",
};

Deno.test("a type error names the mistake", async () => {
  using folder = temporaryFolder();
  const file = `${folder.path}/mistakes.ts`;
  Deno.writeTextFileSync(file, START + Object.keys(MISTAKES).join("\n"));
  const { stderr } = await finished(spawnDeno(["check", "--quiet", "--config", "deno.json", ...IMPORT_MAP, file]));
  const errors = stderr.split(/^(?=TS\d+ )/m);
  assertEquals(errors.length, Object.keys(MISTAKES).length, stderr);
  Object.values(MISTAKES).forEach((words, i) => assertStringIncludes(errors[i], words));
});
