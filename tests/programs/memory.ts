// Prints by how many megabytes the heaps grow during one workload. It needs --v8-flags=--expose-gc.
import { delay } from "@std/async";
import { getHeapSpaceStatistics } from "node:v8";
import { Context, Deferred, Effect, Fiber, Layer, Logger, Stream } from "effect";
import {
  type Callback,
  callback,
  defineActor,
  defineTasks,
  Executors,
  type InTask,
  type PoolError,
  share,
  type Shared,
  subtask,
  TaskScheduler,
  ThreadPool,
  WorkQueue,
} from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";

declare const gc: () => void;

async function heap() {
  // Finalizers run between collections, and free more.
  for (let i = 0; i < 3; i++) await delay(1).then(() => gc());
  return Deno.memoryUsage().heapUsed / 1e6;
}

/** Megabytes outside the heap. */
const buffers = () => heap().then(() => Deno.memoryUsage().external / 1e6);

export const tasks = defineTasks(import.meta, {
  heap,
  double: (n: number) => n * 2,
  size: (bytes: Uint8Array) => bytes.length,
  viaEffect: (n: number) => Effect.as(Effect.yieldNow, n),
  /** Gives 50 MB, and measures its thread afterwards, with no further task. */
  large(measure: Float64Array) {
    delay(1).then(buffers).then((size) => measure[0] = size);
    return "x".repeat(50e6);
  },
  /** Its last element is the thread's heap, measured while the handler's fiber is still alive. */
  numbers: (to: number) => Stream.concat(Stream.range(1, to), Stream.fromEffect(Effect.promise(heap))),
  buffers,
  /** It measures its thread before its loop has ever let the event loop turn. */
  progress({ tell, count }: { tell: Callback<[number]>; count: number }) {
    for (let i = 0; i < count; i++) tell(i);
    gc();
    return Deno.memoryUsage().heapUsed / 1e6;
  },
  touch: (shared: Shared<Uint8Array>) => shared.value.length,
  /** A tree of twice `leaves` subtasks. Now and then a leaf measures its thread's heap, and the most is the result. */
  async tree({ from, leaves }: { from: number; leaves: number }, { subtask }): Promise<number> {
    if (leaves === 1) return from % 500_000 === 0 ? await heap() : 0;
    const half = leaves >> 1, halves = [{ from, leaves: half }, { from: from + half, leaves: leaves - half }];
    return Math.max(...await Promise.all(halves.map((it) => subtask(tasks.tree(it)))));
  },
  effectTree({ from, leaves }: { from: number; leaves: number }): Effect.Effect<number, PoolError, InTask> {
    if (leaves === 1) return from % 50_000 === 0 ? Effect.promise(heap) : Effect.succeed(0);
    const half = leaves >> 1, halves = [{ from, leaves: half }, { from: from + half, leaves: leaves - half }];
    const sizes = Effect.forEach(halves, (it) => subtask(tasks.effectTree(it)), { concurrency: 2 });
    return Effect.map(sizes, (sizes) => Math.max(...sizes));
  },
  rows: () => Array.from({ length: 1000 }, (_, i) => ({ id: crypto.randomUUID(), body: "x".repeat(900) + i })),
  *megabytes(count: number) {
    for (let i = 0; i < count; i++) yield new Uint8Array(2 ** 20);
  },
  hold: (gate: Int32Array) => Atomics.wait(gate, 0, 0),
  untilAborted: (_: number, { signal }) => signal.aborted || new Promise((resolve) => signal.onabort = resolve),
});

export const Counters = defineActor(import.meta, "Counters", (_: number) => ({ get: () => 0 }));

function* upTo(count: number) {
  for (let i = 0; i < count; i++) yield i;
}

const heaps = ThreadPool.use((pool) =>
  Effect.all({ threads: pool.broadcast(tasks.heap()), host: Effect.promise(heap) })
);

/** Each call is made from a fiber of its own, as a server's would be. */
const fromShortFibers = (count: number, call: (n: number) => Effect.Effect<unknown, unknown>) =>
  Effect.promise(() => {
    const numbers = upTo(count);
    return Promise.all(Array.from({ length: 256 }, async () => {
      for (let n = numbers.next(); !n.done; n = numbers.next()) await Effect.runPromiseExit(call(n.value));
    }));
  });

const workloads = {
  /** The second measure is taken inside the stream, while the consumer's fiber is still alive. */
  map: (pool: ThreadPool) =>
    pool.map(upTo(10_000_001), tasks.double).pipe(
      Stream.mapArrayEffect((chunk) =>
        chunk.at(-1)! < 20_000_000 ? Effect.succeed([undefined]) : Effect.map(heaps, (it) => [it])
      ),
      Stream.runLast,
      Effect.flatMap((last) => Effect.map(Effect.fromOption(last), (it) => it!)),
    ),
  run: (pool: ThreadPool) => Effect.andThen(fromShortFibers(1_000_000, (n) => pool.run(tasks.double(n))), heaps),
  /** Beside a second loop, whose tasks keep the first from getting its results on the spot. */
  loop: Effect.fnUntraced(function* (pool: ThreadPool) {
    const hidden = yield* Effect.forkChild(Effect.forever(pool.run(tasks.double(0))));
    for (let i = 0; i < 1_000_000; i++) yield* pool.run(tasks.double(i));
    return yield* Effect.tap(heaps, Fiber.interrupt(hidden));
  }),
  futures: Effect.fnUntraced(function* (pool: ThreadPool) {
    for (let i = 0; i < 100_000; i++) {
      yield* (yield* pool.submit(tasks.double(i))).await;
      yield* i % 2 ? pool.invokeAll([tasks.double(i)]) : Stream.runDrain(pool.map([i], tasks.double));
    }
    return yield* heaps;
  }),
  stream: (pool: ThreadPool) => {
    let count = 0, after = { host: NaN, threads: [NaN] };
    const measure = (thread: number) => Effect.map(Effect.promise(heap), (host) => after = { host, threads: [thread] });
    return Effect.map(
      Stream.runForEach(pool.stream(tasks.numbers(1_000_000)), (n) => ++count > 1_000_000 ? measure(n) : Effect.void),
      () => after,
    );
  },
  source: (pool: ThreadPool) => {
    const slowly = Stream.mapEffect(Stream.iterate(0, (n) => n + 1), (n) => Effect.as(Effect.yieldNow, n));
    return Effect.flatMap(Stream.toPull(Stream.drop(pool.map(slowly, tasks.double), 100_000)), Effect.andThen(heaps))
      .pipe(
        Effect.scoped,
      );
  },
  signal: Effect.fnUntraced(function* (pool: ThreadPool) {
    const stop = new AbortController(), options = { signal: stop.signal, deadline: "1 hour" } as const;
    yield* Stream.runDrain(pool.map(upTo(2_000_000), tasks.double, options));
    yield* fromShortFibers(500_000, (n) => pool.run(tasks.double(n), options));
    return yield* Effect.tap(heaps, Effect.sync(() => stop.abort()));
  }),
  effects: (pool: ThreadPool) => Effect.andThen(Stream.runDrain(pool.map(upTo(100_000), tasks.viaEffect)), heaps),
  cancelled: (pool: ThreadPool) =>
    Effect.andThen(
      fromShortFibers(200_000, (n) =>
        n % 100 === 0
          ? pool.run(tasks.untilAborted(n), { timeout: 0, queueTimeout: 1 })
          : Effect.flatMap(pool.submit(tasks.untilAborted(n), { timeout: "1 hour" }), (future) =>
            future.cancel())),
      heaps,
    ),
};

const measure = Effect.gen(function* () {
  const pool = yield* ThreadPool;
  yield* pool.prestartAllCoreThreads;
  yield* pool.broadcast(tasks.viaEffect(0));
  const before = yield* heaps, after = yield* workloads[Deno.args[0] as "run"](pool);
  return { host: after.host - before.host, thread: Math.max(...after.threads) - Math.min(...before.threads) };
});

/** Leaves out large objects. Deno's table of asynchronous contexts is one: it settles at 4 or 8 MB, and holds nothing. */
async function smallObjects() {
  const total = await heap(), large = getHeapSpaceStatistics().filter((space) => space.space_name.includes("large"));
  return total - large.reduce((sum, space) => sum + space.space_used_size, 0) / 1e6;
}

const periodic = Effect.gen(function* () {
  const scheduler = yield* TaskScheduler, done = yield* Deferred.make<void>(), marks: Array<number> = [];
  let runs = 0;
  const afterRun = () => {
    if (++runs !== 1000 && runs !== 1_000_000) return Effect.void;
    return Effect.flatMap(
      Effect.promise(smallObjects),
      (size) => marks.push(size) === 2 ? Effect.asVoid(Deferred.succeed(done, undefined)) : Effect.void,
    );
  };
  yield* scheduler.scheduleAtFixedRate(tasks.double(1), { period: "1 micro", afterRun });
  yield* Deferred.await(done);
  return { host: marks[1] - marks[0] };
});

/** Keeps 200 futures of 1 MB inputs, which are buffers and so outside the heap. */
const inputs = Effect.gen(function* () {
  const pool = yield* ThreadPool, scheduler = yield* TaskScheduler, kept = [];
  const outside = Effect.promise(buffers), before = yield* outside;
  for (let i = 0; i < 100; i++) {
    const text = "x".repeat(1e6) as never;
    kept.push(yield* Effect.tap(pool.submit(tasks.size(text)), (future) => future.await));
    kept.push(yield* Effect.tap(scheduler.schedule(tasks.size(text), "1000 days"), (future) => future.cancel()));
  }
  return { host: (yield* outside) - before, kept: kept.length };
});

/** Small inputs that wait for long, each between large ones that do not. */
const slabs = Effect.gen(function* () {
  const pool = yield* ThreadPool, scheduler = yield* TaskScheduler, text = "x".repeat(30_000) as never;
  const gate = new Int32Array(new SharedArrayBuffer(4)), held = [];
  for (const queue of [WorkQueue.unbounded(), WorkQueue.priority()]) {
    held.push(Context.get(yield* Layer.build(Executors.single({ queue })), ThreadPool));
    yield* held.at(-1)!.execute(tasks.hold(gate));
  }
  const before = yield* Effect.promise(buffers);
  for (let i = 0; i < 2000; i++) {
    yield* pool.run(tasks.size(text));
    yield* scheduler.schedule(tasks.double(i), "1 hour");
    for (const other of held) yield* other.execute(tasks.double(i));
  }
  const host = (yield* Effect.promise(buffers)) - before;
  yield* scheduler.shutdownNow;
  Atomics.store(gate, 0, 1);
  Atomics.notify(gate, 0);
  return { host };
}).pipe(Effect.scoped);

/** What a thread holds while it idles after a large result. */
const idle = Effect.gen(function* () {
  const pool = Context.get(yield* Layer.build(Executors.single()), ThreadPool);
  const result = new Float64Array(new SharedArrayBuffer(8));
  yield* pool.run(tasks.large(result));
  while (result[0] === 0) yield* Effect.sleep(10);
  return { thread: result[0] };
}).pipe(Effect.scoped);

/** What each side holds for a share of 50 MB: while it is in use, once disposed of, and once dropped. */
const shares = Effect.gen(function* () {
  const pool = yield* ThreadPool, sizes = Effect.all([pool.broadcast(tasks.buffers()), Effect.promise(buffers)]);
  const most = Effect.map(sizes, ([threads, host]) => ({ thread: Math.max(...threads), host }));
  const untilFree = Effect.repeat(most, { until: ({ thread, host }) => thread < 10 && host < 10, times: 50 });
  const use = (shared: Shared<Uint8Array>) => Effect.asVoid(pool.broadcast(tasks.touch(shared)));
  const shared = share(new Uint8Array(50e6));
  yield* use(shared);
  const inUse = Math.min(...(yield* sizes)[0]);
  shared[Symbol.dispose]();
  const disposed = yield* untilFree;
  yield* Effect.suspend(() => use(share(new Uint8Array(50e6))));
  const dropped = yield* untilFree;

  // A shared buffer counts in no thread's figures, so this asks the system.
  const before = Deno.memoryUsage().rss;
  // The allocator may keep a freed block of under 32 MiB, but gives a larger one back.
  for (let i = 0; i < 10; i++) yield* pool.broadcast(tasks.size(new Uint8Array(new SharedArrayBuffer(40e6)).fill(1)));
  const grown = Effect.map(most, () => (Deno.memoryUsage().rss - before) / 1e6);
  return {
    inUse,
    disposedThread: disposed.thread,
    disposedHost: disposed.host,
    droppedThread: dropped.thread,
    droppedHost: dropped.host,
    buffers: yield* Effect.repeat(grown, { until: (size) => size < 100, times: 50 }),
  };
});

/** By how much the process grows over six gigabytes of inputs, when nothing forces a collection. */
const unforced = Effect.gen(function* () {
  const pool = yield* ThreadPool, before = Deno.memoryUsage().rss;
  for (let i = 0; i < 250; i++) {
    using shared = share(new Uint8Array(4e6).fill(1));
    yield* pool.run(tasks.touch(shared));
    yield* pool.run(tasks.size(new Uint8Array(new SharedArrayBuffer(4e6)).fill(1)));
  }
  for (let i = 0; i < 1000; i++) yield* pool.run(tasks.size(new Uint8Array(4e6).fill(1)));
  return { process: (Deno.memoryUsage().rss - before) / 1e6 };
});

/** By how much the threads' heaps are larger in the middle of a tree than in a small one. */
const treeOf = (task: typeof tasks.tree | typeof tasks.effectTree, leaves: number) =>
  Effect.gen(function* () {
    const pool = yield* ThreadPool, small = yield* pool.run(task({ from: 0, leaves: 1000 }));
    const before = yield* Effect.promise(heap), large = yield* pool.run(task({ from: 0, leaves }));
    return { host: (yield* Effect.promise(heap)) - before, thread: large - small };
  });
const tree = treeOf(tasks.tree, 5_000_001), effectTree = treeOf(tasks.effectTree, 150_000);

/** Drops a failed task's future, and counts the entries logged before the pool ends. */
const unseen = Effect.gen(function* () {
  const pool = yield* ThreadPool;
  let logged = 0;
  yield* Effect.asVoid(pool.submit(tasks.size(null as never))).pipe(
    Effect.provide(Logger.layer([Logger.make(() => logged++)])),
  );
  while (logged === 0) yield* Effect.promise(heap);
  return { logged };
});

/** The bytes that each id holds, of rows that are otherwise dropped. */
const strings = Effect.gen(function* () {
  const pool = yield* ThreadPool, ids: Array<string> = [];
  yield* pool.run(tasks.rows());
  const before = yield* Effect.promise(heap);
  for (let i = 0; i < 30; i++) for (const { id } of yield* pool.run(tasks.rows())) ids.push(id);
  return { each: ((yield* Effect.promise(heap)) - before) * 1e6 / ids.length };
});

/** How many closed pools a share that lives on keeps in memory. */
const terminated = Effect.promise(async () => {
  using shared = share(new Uint8Array(1));
  const useClosed = async () => {
    const afterExecute = () => Effect.void, pool = createPool({ afterExecute });
    await pool.close();
    await pool.run(tasks.touch(shared)).catch(() => {});
    return new WeakRef(afterExecute);
  };
  const pools = [await useClosed(), await useClosed(), await useClosed()];
  await heap();
  // The last may still be on the stack.
  return { kept: pools.slice(0, -1).filter((pool) => pool.deref()).length };
});

/** Each stream takes most of the pool's buffer, and is then dropped. */
const dropped = Effect.promise(async () => {
  await using pool = createPool({ coreSize: 1 });
  let rounds = 0;
  for (; rounds < 3; rounds++) {
    await pool.stream(tasks.megabytes(60))[Symbol.asyncIterator]().next();
    await pool.run(tasks.double(1));
    await heap();
  }
  return { rounds };
});

const progress = ThreadPool.use(Effect.fnUntraced(function* (pool) {
  const before = yield* heaps;
  let host = 0;
  const tell = callback((i: number) => {
    if (i === 2_999_999) host = (gc(), Deno.memoryUsage().heapUsed / 1e6 - before.host);
    return `step ${i}`;
  });
  return { thread: (yield* pool.run(tasks.progress({ tell, count: 3_000_000 }))) - before.threads[0], host };
}));

const actors = ThreadPool.use(Effect.fnUntraced(function* (pool) {
  const before = yield* heaps;
  yield* Stream.runDrain(pool.map(upTo(200_000), (key) => Counters(key).get()));
  yield* Stream.runDrain(pool.map(upTo(200_000), Counters.close));
  const { host, threads } = yield* heaps;
  return { host: host - before.host, thread: Math.max(...threads) - before.threads[0] };
}));

if (import.meta.main) {
  const program: Effect.Effect<object, unknown, ThreadPool | TaskScheduler> = {
    periodic,
    inputs,
    slabs,
    idle,
    shares,
    unforced,
    unseen,
    tree,
    effectTree,
    strings,
    terminated,
    dropped,
    progress,
    actors,
  }[Deno.args[0]] ?? measure;
  console.log(JSON.stringify(await Effect.runPromise(Effect.provide(program, Executors.scheduled(2)))));
}
