/** One search index per tenant, each in one thread: deno run --allow-read examples/tenant_search/main.ts */
import { Effect } from "effect";
import { Executors, ThreadPool } from "@spindle/executor";
import { Tenant } from "./tasks.ts";

const search = ([tenant, word]: Array<string>) =>
  ThreadPool.use((pool) => Effect.map(pool.run(Tenant(tenant).search(word)), (it) => `${tenant}: ${it.join("; ")}`));

const queries = [["bakery", "order"], ["garage", "order"], ["garage", "repair"], ["bakery", "repair"]];
const program = Effect.forEach(queries, search, { concurrency: "unbounded" });
console.log((await Effect.runPromise(program.pipe(Effect.provide(Executors.fixed(4))))).join("\n"));
