/** Callbacks, actors and loops, through promises. <what> [<length of a loop>] */
import { readdirSync, statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import { proxy, wrap } from "comlink";
import { createPool } from "@spindle/executor/promises";
import { callback, sharedArray } from "@spindle/executor/task";
import { nodeEndpoint } from "../contenders/comlink.ts";
import type { exposed } from "../contenders/comlink_worker.ts";
import { IN_FLIGHT, THREADS } from "../contenders/contender.ts";
import { residents, Shop } from "../contenders/resident_tasks.ts";
import { openTree, Trees } from "../contenders/tree_actors.ts";
import { answer, liveBytes, millisOf, rateOfRuns } from "../measure.ts";
import { median } from "../statistics.ts";
import { double, sumOfSteps } from "../work.ts";

const KEYS = 64, MANY_ACTORS = 100_000;
const QUESTIONS = `Identifier Literal CallExpression MemberExpression IfStatement ReturnStatement BinaryExpression
  VariableDeclaration ArrowFunctionExpression ImportDeclaration`.split(/\s+/);

const pool = createPool({ coreSize: THREADS }), add = (a: number, b: number): number => a + b;
const itemOf = (id: number) => ({ id, name: "Spindle whorl", price: 2.5, qty: 4, tags: ["wood", "small"] });

/** Calls per second, one at a time and many at once. */
async function ratesOf(play: (count: number, inFlight: number) => Promise<unknown>): Promise<[number, number]> {
  const rateAt = (inFlight: number): Promise<number> =>
    rateOfRuns(async (count) => void await play(count, inFlight), 500, inFlight);
  return [await rateAt(1), await rateAt(IN_FLIGHT)];
}

function calling(call: (id: number) => Promise<{ id: number }>) {
  return (count: number, inFlight: number): Promise<unknown> => {
    let next = 0;
    return Promise.all(Array.from({ length: inFlight }, async () => {
      for (let id; (id = next++) < count;) if ((await call(id)).id !== id) throw new Error("Wrong result");
    }));
  };
}

/** The median of the later half. */
async function warmed(rounds: number, measure: () => Promise<number>): Promise<number> {
  const figures = [];
  while (figures.length < rounds) figures.push(await measure());
  return median(figures.slice(rounds >> 1));
}

async function gainOf<A>(alone: () => A, together: () => Promise<A>): Promise<number> {
  let expected, result;
  const gain = await millisOf(() => expected = alone()) / await millisOf(async () => result = await together());
  if (result !== expected) throw new Error("Wrong result");
  return gain;
}

const PROBES: Record<string, () => Promise<Record<string, number>>> = {
  async comlink() {
    const url = new URL("../contenders/comlink_worker.ts", import.meta.url);
    const workers = Array.from({ length: THREADS }, () => wrap<typeof exposed>(nodeEndpoint(new Worker(url))));
    const [askOne, askMany] = await ratesOf((...sizes) => workers[0].askMany(proxy(double) as never, ...sizes));
    const [callOne, callMany] = await ratesOf(calling((id) => workers[id % THREADS].price(itemOf(id))));
    return { askOne, askMany, callOne, callMany };
  },

  async calls() {
    const asking = (ask: (n: number) => number | Promise<number>) =>
      ratesOf((count, inFlight) => pool.run(residents.askMany({ ask: callback(ask), count, inFlight })));
    const [askOne, askMany] = await asking(double), [asyncOne, asyncMany] = await asking((n) => Promise.resolve(2 * n));
    const [callOne, callMany] = await ratesOf(calling((id) => pool.run(Shop(id % KEYS).price(itemOf(id)))));
    const [, affinity] = await ratesOf(calling((id) => pool.run(residents.price(itemOf(id)), { affinity: id % KEYS })));
    const tell = callback(() => {});
    const progress = await rateOfRuns((count) => pool.run(residents.progress({ tell, count })), 500);
    return { askOne, askMany, asyncOne, asyncMany, callOne, callMany, affinity, progress };
  },

  async trees() {
    const folder = fileURLToPath(new URL("./", import.meta.resolve("effect")));
    const files = readdirSync(folder).sort().map((name) => folder + name)
      .filter((path) => path.endsWith(".js") && statSync(path).size <= 100_000);
    const alone = (): number => files.flatMap((path) => QUESTIONS.map(openTree(path).count)).reduce(add);
    const askOf = async (path: string): Promise<number> => {
      const counts = Promise.all(QUESTIONS.map((type) => pool.run(Trees(path).count(type))));
      await pool.run(Trees.close(path));
      return (await counts).reduce(add);
    };
    const together = async (): Promise<number> => (await Promise.all(files.map(askOf))).reduce(add);
    return { gain: await warmed(30, () => gainOf(alone, together)) };
  },

  async loops() {
    const length = Number(Deno.args[1]), xs = sharedArray(Float64Array, 1000).fill(1);
    const gainOn = (shape: string): Promise<number> =>
      warmed(41, () =>
        gainOf(
          () => sumOfSteps(0, length, shape),
          () => pool.reduceRange(length, (from, to) => residents.steps({ from, to, shape }), add, 0),
        ));
    const small = (): Promise<number> => pool.reduceRange(1000, (from, to) => residents.sum({ xs, from, to }), add, 0);
    const figures = { even: await gainOn("even"), uneven: await gainOn("uneven") };
    const millis = await millisOf(() => sumOfSteps(0, length, "even"));
    return { ...figures, millis, small: await warmed(2000, () => millisOf(small)) };
  },

  async memory() {
    const keys = Array.from({ length: MANY_ACTORS }, (_, key) => key);
    const bytesAfter = async (toTask: Parameters<typeof pool.map<number, unknown>>[1]): Promise<number> => {
      for await (const _ of pool.map(keys, toTask));
      return (await pool.broadcast(residents.liveBytes())).reduce(add, await liveBytes()) / MANY_ACTORS;
    };
    const before = await bytesAfter((key) => residents.price(itemOf(key)));
    const open = await bytesAfter((key) => Shop(key).price(itemOf(key))) - before;
    return { open, closed: await bytesAfter(Shop.close) - before };
  },
};
answer(await PROBES[Deno.args[0]]());
