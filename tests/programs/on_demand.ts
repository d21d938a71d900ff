// A program on the promise face, whose codec starts out knowing none of Effect's values.
import { ConfigError } from "effect/Config";
import * as Effect from "effect/Effect";
import * as HashMap from "effect/HashMap";
import { createPool, ThreadFactory, WorkQueue } from "@spindle/executor/promises";
import { tasks } from "./on_demand_tasks.ts";

const [kind] = Deno.args, isOnCaller = kind === "callerRuns";
await using pool = createPool({
  coreSize: 1,
  factory: kind === "processes" ? ThreadFactory.process() : undefined,
  ...isOnCaller && { queue: WorkQueue.synchronous(), rejection: "callerRuns" },
});
// Under `callerRuns`, the first task takes the thread.
const [, unset, late, ...tables] = await Promise.all([
  pool.run(tasks.nothing()),
  pool.run(tasks.unset()).catch((error) => error),
  pool.run(tasks.late()).catch((error) => error),
  ...[0, 1, 2].map((n) => pool.run(tasks.table(n), { timeout: "10 seconds" })),
]);
const [streamed] = await Array.fromAsync(pool.stream(tasks.tables()));
console.log(
  unset instanceof ConfigError,
  late._tag === "Late" && Effect.isEffect(late),
  tables.every((table, n) => HashMap.getUnsafe(table, "n") === n),
  HashMap.isHashMap(streamed),
  pool.stats().failed === 2,
);
