/** One search index per tenant, each in one thread: deno run --allow-read examples/tenant_search/main.ts */
import { Effect } from "effect";
import { Executors, ThreadPool } from "@spindle/executor";
import { tasks } from "./tasks.ts";

const search = (tenant: string, word: string) =>
  ThreadPool.use((pool) => pool.run(tasks.search({ tenant, word }), { affinity: tenant })).pipe(
    Effect.map(({ notes, wasBuilt }) => `${tenant}, ${word}${wasBuilt ? "" : " (new index)"}: ${notes.join("; ")}`),
  );

const program = Effect.all(
  [search("bakery", "order"), search("garage", "order"), search("garage", "repair"), search("bakery", "repair")],
  { concurrency: "unbounded" },
);
console.log((await Effect.runPromise(program.pipe(Effect.provide(Executors.fixed(4))))).join("\n"));
