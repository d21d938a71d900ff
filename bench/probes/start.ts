/** The time from making a pool to its first result, and the memory of an idle thread: <pool> */
import { delay } from "@std/async";
import type { Contender } from "../contenders/contender.ts";
import { answer, liveBytes, millisOf } from "../measure.ts";
import { rowsFor } from "../rows.ts";

const THREADS = 8;

const { open }: { open(threads: number): Contender } = await import(`../contenders/${Deno.args[0]}.ts`);
const rows = rowsFor(1);
const firstResult = await millisOf(() => open(2).play(rows.single, 1));

const resident = (): Promise<number> => delay(500).then(liveBytes).then(() => Deno.memoryUsage().rss);
const before = await resident(), pool = open(THREADS);
await pool.play(rows.fibers, THREADS);
answer({ firstResult, threadMegabytes: (await resident() - before) / THREADS / 1e6 });
