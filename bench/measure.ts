/** What the measuring processes share. */
import process from "node:process";
import { setTimeout as delay } from "node:timers/promises";
import type { Contender } from "./contenders/contender.ts";
import type { Row } from "./rows.ts";

/** The warm-up is made of short runs, so that it is about as long for a pool that is a little slower. */
const WARM_UP_MILLIS = 450, WARM_UP_RUN_MILLIS = 50;

export async function millisOf(work: () => unknown): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** Tasks per second, on one row. */
export async function rateOf(contender: Contender, row: Row, millis = row.ofBare ? 1200 : 500): Promise<number> {
  return rateOfRuns((count) => contender.play(row, count), millis, await row.prepare?.() || row.step);
}

/** Ever longer runs warm the pool up and find a count, a multiple of `step`, that takes about `millis`. */
export async function rateOfRuns(play: (count: number) => Promise<void>, millis: number, step = 1): Promise<number> {
  const warmAt = performance.now() + WARM_UP_MILLIS;
  let count = step, took;
  // Some pools take seconds over one task of some rows. Warming up would change nothing there.
  if ((took = await millisOf(() => play(count))) > 2 * millis && step === 1) return 1000 / took;
  do {
    if (took < WARM_UP_RUN_MILLIS) count *= 2;
    took = await millisOf(() => play(count));
  } while (performance.now() < warmAt || took < WARM_UP_RUN_MILLIS);
  count = Math.ceil(count * millis / took / step) * step;
  return count / await millisOf(() => play(count)) * 1000;
}

/** The percentage of one core that the process uses during `work`. */
export async function cpuOf(work: () => Promise<unknown>): Promise<number> {
  const before = process.cpuUsage(), millis = await millisOf(work), { user, system } = process.cpuUsage(before);
  return (user + system) / millis / 10;
}

/** Live bytes, in the heap and in buffers. */
export async function liveBytes(): Promise<number> {
  for (let i = 0; i < 2; i++) await delay(5).then(() => (globalThis as unknown as { gc(): void }).gc());
  const { heapUsed, external } = Deno.memoryUsage();
  return heapUsed + external;
}

/** Ends a measuring process, with its figures as the last line of its output. */
export function answer(figures: Record<string, number>): never {
  console.log(JSON.stringify(figures));
  process.exit();
}
