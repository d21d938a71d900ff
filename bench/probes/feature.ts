/** A feature's rate, and its share of the rate without it. Runs alternate, in one process: <feature> */
import { ManagedRuntime } from "effect";
import { Executors, ThreadPool } from "@spindle/executor";
import { THREADS } from "../contenders/contender.ts";
import { type Feature, FEATURES, mapping, type Work } from "../features.ts";
import { answer, rateOfRuns } from "../measure.ts";
import { median } from "../statistics.ts";

function measurer(work: Work, pool?: Feature["pool"]): () => Promise<number> {
  const runtime = ManagedRuntime.make(Executors.fixed(THREADS, pool?.()));
  return () =>
    rateOfRuns(async (count) => {
      const sum = await runtime.runPromise(ThreadPool.use((pool) => work(pool, count)));
      if (sum !== count * (count - 1)) throw new Error(`Wrong sum for ${count} tasks: ${sum}`);
    }, 250);
}

const { work, base = mapping(), pool } = FEATURES[Deno.args[0]], own = measurer(work, pool), plain = measurer(base);
const rates: Array<number> = [], shares: Array<number> = [];
for (let round = 0; round < 4; round++) {
  const without = await plain(), rate = await own();
  if (round === 0) continue; // It has started the threads.
  rates.push(rate);
  shares.push(rate / without);
}
answer({ rate: median(rates), share: median(shares) });
