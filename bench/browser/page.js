/** Measures one pool on two Workers, with every result checked, and posts its tasks per second. */
import { wrap } from "comlink";
import { Effect } from "effect";
import workerpool from "workerpool";
import { Executors, ThreadFactory, ThreadPool } from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";
import { tasks } from "./tasks.js";

const WARM_UP_MILLIS = 700, MILLIS = 700;

const query = new URLSearchParams(location.search), name = query.get("pool"), script = `./${name}.js`;
const worker = () => new Worker(script, { type: "module" }), factory = () => ThreadFactory.browser({ worker });

const objects = {
  handler: "total",
  input: (id) => ({ id, name: `item ${id}`, price: 2.5, qty: 4, tags: ["a", "b"] }),
  isRight: (result, id) => result.id === id && result.total === 10,
};
const echoed = (value) => ({
  handler: "echo",
  input: () => value,
  isRight: (result) => result.length === value.length && result.at(-1) === value.at(-1),
});
const ROWS = {
  objects: { ...objects, inFlight: 256 },
  map: { ...objects, inFlight: 256, isMap: true },
  fibers: { ...objects, inFlight: 256, isEffect: true },
  timeout: { ...objects, inFlight: 256, options: { timeout: 60_000 } },
  inTurn: { ...objects, inFlight: 1 },
  ascii: { ...echoed("The quick brown fox. ".repeat(5000)), inFlight: 32 },
  wide: { ...echoed("敏捷的棕色狐狸。".repeat(4000)), inFlight: 32 },
  bytes: { ...echoed(new Uint8Array(2 ** 16).fill(7)), inFlight: 32 },
  megabyte: { ...echoed(new Uint8Array(2 ** 20).fill(7)), inFlight: 8 },
};

const POOLS = {
  spindle() {
    const pool = createPool({ coreSize: 2, factory: factory() });
    return { call: (handler, input, options) => pool.run(tasks[handler](input), options), map: pool.map };
  },
  /** It has no pool, so calls go to its Workers in turn. */
  comlink() {
    const workers = [wrap(worker()), wrap(worker())];
    let turn = 0;
    return { call: (handler, input) => workers[turn++ & 1][handler](input) };
  },
  workerpool() {
    const pool = workerpool.pool(script, { maxWorkers: 2, workerOpts: { type: "module" } });
    return { call: (handler, input) => pool.exec(handler, [input]) };
  },
};

async function measure({ call, map }, { handler, input, isRight, inFlight, isMap, isEffect, options }) {
  const from = performance.now() + WARM_UP_MILLIS;
  let next = 0, done = 0, first, last;
  const check = (result, id) => {
    if (!isRight(result, id)) throw new Error(`Wrong result for ${id}`);
    if (++done % 16 !== 0 || last !== undefined) return;
    const time = performance.now();
    if (time > from) first ??= { time, done };
    if (time > first?.time + MILLIS) last = { time, done };
  };
  const ids = function* () {
    while (last === undefined) yield next++;
  };
  if (isMap && map) {
    for await (const result of map(ids(), (id) => tasks[handler](input(id)))) check(result, done);
  } else if (isEffect && map) {
    const loop = ThreadPool.use((pool) =>
      Effect.gen(function* () {
        for (const id of ids()) check(yield* pool.run(tasks[handler](input(id))), id);
      })
    );
    const all = Effect.all(Array(inFlight).fill(loop), { concurrency: "unbounded" });
    await Effect.runPromise(Effect.provide(all, Executors.fixed(2, { factory: factory() })));
  } else {
    await Promise.all(Array.from({ length: inFlight }, async () => {
      for (const id of ids()) check(await call(handler, input(id), options), id);
    }));
  }
  return 1000 * (last.done - first.done) / (last.time - first.time);
}

const figures = {}, pool = POOLS[name]();
try {
  // The browser has work of its own as it starts, and little time left to compile.
  for (let round = 0; round < 3; round++) await measure(pool, ROWS.objects);
  for (const key of query.get("rows")?.split(",") ?? Object.keys(ROWS)) {
    figures[key] = await measure(pool, ROWS[key]);
  }
} catch (error) {
  figures.error = String(error);
}
await fetch("/done", { method: "POST", body: JSON.stringify(figures) });
